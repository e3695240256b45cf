"""From parsed rows to a table of distinct rows. Nothing here leaves the machine."""

from fedvol_client.summary.table import Table

__all__ = ["Table"]
