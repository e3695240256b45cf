"""The recipe for a utility is the one that a test runs."""

import re

from tests.conftest import ROOT


def test_the_recipe_shows_the_toy_utility_as_it_is_tested():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    recipe = re.search(r"<!-- example: utility -->\n```python\n(.*?)```", page, re.DOTALL)[1]
    assert recipe == (ROOT / "tests/contracts/spread.py").read_text(encoding="utf-8")
