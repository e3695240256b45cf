"""Prediction under noise. Only `sums.py` bears on privacy: the rest works on what has left."""
