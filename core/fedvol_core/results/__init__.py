"""A study's result: its fields, its payouts and the evidence behind it."""
