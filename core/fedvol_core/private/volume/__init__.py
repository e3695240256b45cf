"""A private study of variety: what is asked, and what the coordinator makes of the answers."""
