"""With a budget and no bounds, no provider's wild values stretch a trusted study's scale."""

import pytest

from fedvol_core.utilities.scale import moments_of, pooled_scale, study_scale
from tests.support import gaussian_tables, terms_of


def scales(tables, **settings):
    moments = [moments_of(rows) for rows in tables.values()]
    return study_scale(moments, terms_of(tables, **settings)), pooled_scale(moments)


@pytest.mark.parametrize("sizes", [(500, 500), (500, 300, 300, 300)])
def test_one_mistyped_value_leaves_the_scale_within_a_factor_of_two(sizes):
    tables = gaussian_tables(*sizes, columns=2)
    clean = scales(tables)[1].deviation
    tables["a"][0, 0] = 1e7
    guarded, plain = scales(tables, budget=100)
    assert guarded.deviation[0] < 2 * clean[0] and plain.deviation[0] > 1000 * clean[0]
    assert guarded.deviation[1] == clean[1]
    assert scales(tables)[0].agrees_with(plain, 0)


def test_like_providers_keep_the_pooled_scale():
    guarded, plain = scales(gaussian_tables(300, 300, 100), budget=100)
    assert guarded.agrees_with(plain, 0)
