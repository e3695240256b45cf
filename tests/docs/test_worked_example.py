"""The numbers of the worked example are those that a study gives."""

import json
import re

import numpy as np
import pytest

from tests.conftest import ROOT
from tests.support import ledger_of

PAGE = (ROOT / "docs/trusted/worked-example.md").read_text(encoding="utf-8")


def test_the_worked_examples_blocks_values_and_shares_are_a_real_studys():
    names = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], names)
    result, tables = names["result"], {name: names[name] for name in ("north", "south")}
    north, south, shared, *_ = (json.loads(text) for text in re.findall(r"`(\[\[.*?]])`", PAGE))
    ledger = ledger_of(tables, omega=1, min_group=1)

    assert ledger.blocks.gram == pytest.approx(np.array([north, shared, south, shared]))

    volumes = [float(text) for text in re.findall(r"\| (\d\.\d{3}) \|$", PAGE, re.MULTILINE)]
    logs = [entry.log_robust_volume for entry in (*result.providers, result)]
    assert np.exp(logs) == pytest.approx(volumes, abs=5e-4)
    shares = [float(text) for text in re.findall(r"\*\*(0\.\d+)\*\*", PAGE)]
    assert [*result.shares.values()] == pytest.approx(shares, abs=5e-4)
