"""Linear prediction beside pyDVL, which needs an older NumPy and so another environment."""
