"""From a column's values to its features."""
