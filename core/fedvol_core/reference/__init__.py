"""The yardstick: shares computed from everyone's rows in one place."""
