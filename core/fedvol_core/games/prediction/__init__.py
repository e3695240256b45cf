"""The game of prediction: a row of values for each judge, and pots that the judges divide."""
