"""The coordinator's log and metrics."""
