"""A provider's part in one study: its rounds, its state and its audit log."""
