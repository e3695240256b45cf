"""Signatures, the study secret and cell tokens, built on the `cryptography` library."""
