"""A whole utility in one file, and a real study with it."""

import numpy as np
import pytest

import fedvol
from fedvol.render.printing import headline
from fedvol_core.terms.terms import TAKES_TARGET
from fedvol_core.utilities import UTILITIES
from fedvol_core.wording.utilities import DESCRIPTIONS, Description
from tests.contracts.spread import Spread
from tests.support import gaussian_tables


def describe(terms):
    return Description("how far each table spreads", "A group is worth its cells' spread.")


def test_a_utility_needs_one_file_and_an_entry_in_three_tables(monkeypatch, tmp_path):
    monkeypatch.setitem(TAKES_TARGET, "spread", False)
    monkeypatch.setitem(UTILITIES, "spread", Spread)
    monkeypatch.setitem(DESCRIPTIONS, "spread", describe)

    tables = gaussian_tables(40, 80, 120, columns=5)
    result = fedvol.simulate(tables, utility="spread")

    pool = np.vstack([*tables.values()])
    squares = [(((rows - pool.mean(0)) / pool.std(0)) ** 2).sum() for rows in tables.values()]
    assert [*result.shares.values()] == pytest.approx(squares / np.sum(squares))
    assert result.choose(pick=1).best.names == ("c",)
    assert "shares of spread" in headline(result)
    result.write_report(tmp_path / "report.html")
    assert "how far each table spreads" in (tmp_path / "report.html").read_text()
