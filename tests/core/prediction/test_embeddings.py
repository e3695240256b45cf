"""Embeddings are projected as they are read, and a table may be given as (X, y)."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fedvol
from fedvol_core.terms import parse_terms, terms_from_json
from fedvol_core.utilities.projection import projected
from tests.core.prediction.tasks import tables_of

CLASSES = np.array(["cats", "cars", "food", "law"])


def clients(count, rows=300):
    """Unit vectors of 384 dimensions about four centres. The first client's labels are random."""
    random = np.random.default_rng(0)
    centres, found = random.normal(0, 0.25, (4, 384)), {}
    for number in range(count):
        labels = random.integers(4, size=rows)
        x = centres[labels] + random.normal(size=(rows, 384))
        y = CLASSES[labels if number else random.permutation(labels)]
        found[f"c{number}"] = x / np.linalg.norm(x, axis=1, keepdims=True), y
    return found


@pytest.mark.parametrize("mode", [{}, {"trust_coordinator": True}])
def test_of_ten_clients_with_300_embeddings_one_with_random_labels_gets_little(mode):
    result = fedvol.simulate(clients(10), **mode)
    cheat, *honest = result.shares.values()
    assert cheat < min(honest) / 4
    assert (result.dimension, result.rows) == (64, 3000)
    flagged = [entry.name for entry in result.providers if entry.flags]
    assert flagged == ["c0"]


def test_the_projection_never_changes_and_ignores_the_batch():
    assert projected(np.eye(7), 3).argmax(axis=1).tolist() == [0, 0, 2, 1, 1, 2, 0]
    rows = np.random.default_rng(0).uniform(-1, 1, (50, 384))
    whole = projected(rows, 20)
    assert (whole == np.vstack([projected(row[None], 20) for row in rows])).all()
    assert (projected(np.ones((1, 384)), 20) == 1).all()


@pytest.mark.parametrize(
    ("settings", "widths"),
    [
        ({"trust_coordinator": True}, [64, 32]),
        ({"epsilon": 3}, [16, 16]),
        ({"trust_coordinator": True, "components": 384}, [384, 32]),
    ],
)
def test_the_components_fit_the_mode_and_are_stored(settings, widths):
    column = {name: {"dimensions": d, "min": -1, "max": 1} for name, d in (("a", 384), ("b", 32))}
    task = {"target": "y", "utility": "prediction", "column": column | {"y": {"kind": "boolean"}}}
    terms = parse_terms({"name": "n", "columns": ["a", "b"]} | task | settings)
    assert [one.width for one in terms.columns] == widths
    assert terms_from_json(terms.to_json()) == terms


@pytest.mark.parametrize(
    "pair",
    [
        lambda rows: (rows[:, :3], rows[:, 3]),
        lambda rows: (pd.DataFrame(rows[:, :3]), rows[:, 3].tolist()),
        lambda rows: (pd.DataFrame(rows[:, :3], columns=[*"abc"]), pd.Series(rows[:, 3], name="t")),
        lambda rows: (pl.DataFrame(rows[:, :3], [*"abc"]), pl.Series(rows[:, 3])),
    ],
)
def test_x_and_y_are_valued_as_their_table_is(pair):
    tables = tables_of(150, 200, 250)
    found = fedvol.simulate({name: pair(rows) for name, rows in tables.items()})
    assert found.shares == pytest.approx(fedvol.simulate(tables, target="x4").shares)


def test_classes_in_y_are_asked_about_and_their_numbers_move_no_share():
    def pairs(numbers):
        tables = tables_of(150, 200, 250).items()
        return {n: (t[:, :3], np.array(numbers)[np.digitize(t[:, 3], [0, 1])]) for n, t in tables}

    with pytest.raises(fedvol.InputError, match="target_kind"):
        fedvol.simulate(pairs([0, 1, 2]))
    one, other = (fedvol.simulate(pairs(n), target_kind="category") for n in ([0, 1, 2], [7, 3, 5]))
    assert one.shares == pytest.approx(other.shares)


def test_x_and_y_take_the_names_in_the_terms_and_must_be_equally_long():
    (rows,) = tables_of(150).values()
    terms = {"columns": ["age", "bmi", "dose"], "target": "stay", "utility": "prediction"}
    assert fedvol.check((rows[:, :3], rows[:, 3]), trust_coordinator=True, **terms)
    with pytest.raises(fedvol.InputError, match="150 rows in X"):
        fedvol.check((rows[:, :3], rows[1:, 3]), trust_coordinator=True, **terms)
