"""The warnings and flags of a result."""
