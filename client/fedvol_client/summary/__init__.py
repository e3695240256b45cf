"""From parsed rows to its moments, cells and blocks. Nothing here leaves the machine."""

from fedvol_client.summary.table import Table
from fedvol_client.trusted.grid import Grid

__all__ = ["Grid", "Table"]
