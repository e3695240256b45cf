"""From rows to cells, and from everyone's cells to blocks."""
