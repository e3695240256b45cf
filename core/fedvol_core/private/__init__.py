"""The private release: three noisy summaries of fixed size."""
