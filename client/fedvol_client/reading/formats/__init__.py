"""Each file format, opened as named columns."""
