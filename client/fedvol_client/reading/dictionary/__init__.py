"""A data dictionary: a table with one row for each column of a study, and no rows of data."""
