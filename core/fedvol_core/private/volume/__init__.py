"""The shape and the Gram matrix: what is asked, and what the coordinator makes of the answers."""
