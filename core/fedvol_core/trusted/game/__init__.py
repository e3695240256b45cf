"""What a coalition holds when its members share cells, and how well that is known."""
