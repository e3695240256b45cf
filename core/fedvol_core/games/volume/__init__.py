"""The game of the two volume utilities, and its own way of being sampled."""
