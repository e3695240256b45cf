"""The coordinator's state folder."""
