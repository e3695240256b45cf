"""Small versions of `benchmarks.privacy`, with seeded noise and no messages."""

import numpy as np

from benchmarks.privacy import CASES


def test_a_table_that_is_resold_counts_once():
    case = CASES["The same with 1,000 rows"]
    errors, _ = case.errors(range(3))
    assert np.median(errors.max(axis=1)) <= case.limit
