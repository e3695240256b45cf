"""A provider in a trusted study: its cells, its blocks and the disclosure rules."""
