"""Receipts, and checking them."""
