"""Warnings and flags are codes with facts, and docs/reference/codes.md lists them all."""

import ast
import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import fedvol
from fedvol_core.results.result import Outcome
from fedvol_core.wording import words
from fedvol_core.wording.table import WORDINGS
from tests.support import gaussian_tables

ROOT = Path(__file__).parents[2]
SECTIONS = {"Warnings": "results.warnings", "Flags": "results.flags", "Findings in rows": "rows"}


def documented(heading):
    """Each code under a heading, with the names of its facts."""
    page = (ROOT / "docs/reference/codes.md").read_text(encoding="utf-8")
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("| `")]
    assert all(meaning.strip() and advice.strip() for _, meaning, advice, _ in rows)
    return {code.strip(" `"): set(re.findall(r"`(\w+)`", facts)) for code, _, _, facts in rows}


def listed_codes():
    return {code: facts for heading in SECTIONS for code, facts in documented(heading).items()}


def test_each_code_on_the_page_has_the_facts_that_its_wording_takes():
    for code, facts in listed_codes().items():
        assert facts == set(inspect.signature(WORDINGS[code]).parameters), code


def test_the_page_lists_every_code_that_the_core_makes_or_words_for_a_result():
    made = {
        node.args[0].value
        for path in (ROOT / "core/fedvol_core").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call)
        and ast.unparse(node.func) in ("Note", "overview.comparison", "_flag")
        and isinstance(node.args[0], ast.Constant)
    }
    modules = [f"fedvol_core.wording.{module}" for module in SECTIONS.values()]
    worded = {code for code, wording in WORDINGS.items() if wording.__module__ in modules}
    assert {"heavy-copying", "unit-slip", "rough-shares"} <= made
    assert (made | worded) - set(listed_codes()) == set()


@pytest.fixture(scope="module")
def result():
    """With a constant column named like a warning, collinear columns, and a provider's copies."""
    tables = gaussian_tables(200, 200, 200, columns=2)
    tables = {name: np.c_[t, t.sum(axis=1), np.ones(len(t))] for name, t in tables.items()}
    tables["a"] = np.tile(tables["a"], (3, 1))
    columns = ["x", "y", "z", "At least one share is negative"]
    return fedvol.simulate(tables, columns=columns, budget="100", match_cells=False)


def test_a_result_keeps_its_codes_and_facts_through_json(result):
    again = Outcome.from_json(result.to_json())
    assert {"constant-columns", "collinear-columns"} <= {note.code for note in again.notes}
    assert tuple(map(words, again.notes)) == result.warnings
    assert again.providers[0].flags[0].facts == {"rows": 600, "distinct_rows": 200}
