"""A provider in a private study: exact sums of whole numbers, which leave only with noise."""
