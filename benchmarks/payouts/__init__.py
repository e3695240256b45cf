"""How steady and how fair the payouts are: the tables of docs/evaluation/payouts.md."""
