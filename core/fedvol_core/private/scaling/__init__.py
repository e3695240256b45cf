"""The first stage of every private study: each column's range, its moments, and the scale."""
