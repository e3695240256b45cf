"""Under `person`, one row stands for each person."""

import numpy as np
import polars as pl
import pytest

import fedvol
from fedvol.api.drafting.settings import DraftOptions, draft_terms
from fedvol_client.loaded import load
from tests.client.summary.samples import awkward_frame, sent, terms_with
from tests.support import trusted_terms


def loaded(*sources, **settings):
    given = {"name": "test", "columns": ["x"], "person": "id", "min_group": 1} | settings
    return load(sources, trusted_terms(given), fedvol.ReadOptions(), "site")


def kept(*sources):
    rows, counts = loaded(*sources).table.in_memory()
    return sorted(np.repeat(rows[:, 0], counts).tolist())


def visits(people=300, each=4):
    """Person p has the values p, p + 0.1, p + 0.2, ..."""
    who, visit = np.divmod(np.arange(people * each), each)
    return pl.DataFrame({"id": who, "x": who + visit / 10})


def test_each_person_gives_one_of_their_own_rows():
    assert [int(x) for x in kept(visits())] == [*range(300)]
    assert "900 left out as further rows of a person" in loaded(visits()).sentence()


def test_the_choice_depends_on_nothing_but_that_persons_rows(tmp_path):
    frame, chosen = visits(), kept(visits())
    assert kept(frame.reverse(), frame[:500]) == chosen
    assert kept(frame.filter(pl.col("id") != 7)) == chosen[:7] + chosen[8:]
    frame.write_csv(tmp_path / "visits.csv")
    assert kept(tmp_path / "visits.csv") == chosen


def test_the_choice_favours_no_value():
    frame = pl.DataFrame({"id": np.arange(4_000) // 2, "x": np.arange(4_000) % 2})
    assert np.mean(kept(frame)) == pytest.approx(0.5, abs=0.05)


def test_spellings_of_one_identifier_are_one_person_and_long_numbers_stay_apart(tmp_path):
    ids = ["17", " 017", "17.0", "ab-1", "AB-1 ", "9007199254740993", "9007199254740992"]
    (path := tmp_path / "ids.csv").write_text("id,x\n" + "".join(f"{one},1\n" for one in ids))
    assert loaded(path, pl.DataFrame({"id": [17.0], "x": [2]})).table.rows == 4


def test_a_row_with_no_person_is_dropped_even_where_gaps_are_filled():
    frame = pl.DataFrame({"id": [*"abcdefghi", None], "x": range(10)})
    assert '1 dropped for lack of "id"' in loaded(frame, missing="mean").sentence()


def test_a_spilled_table_gives_the_same_people(request, tmp_path):
    frame = awkward_frame().with_columns(who=pl.int_range(pl.len()) % 1_900)
    terms, options = terms_with(person="who"), fedvol.ReadOptions()
    request.getfixturevalue("small_parts")
    expected = sent(load([frame], terms, options, "a").table)
    request.getfixturevalue("little_memory")
    with load([*frame.reverse().iter_slices(700)], terms, options, "a", spill=tmp_path) as spilled:
        assert spilled.table.workspace.spilled
        assert sent(spilled.table) == expected


def test_the_person_column_is_never_valued():
    frame = visits().with_columns(y=pl.col("x").sin())
    result = fedvol.simulate({"a": frame[:800], "b": frame[800:]}, person="ID", check=True)
    assert result.terms["columns"] == ["x", "y"]
    assert [provider.rows for provider in result.providers] == [200, 100]
    assert result.shares == pytest.approx(result.pooled_shares)

    drafted = draft_terms([frame], fedvol.ReadOptions(), DraftOptions(person="ID")).settings
    assert (drafted["person"], drafted["columns"]) == ("id", ["x", "y"])
    with pytest.raises(fedvol.InputError, match="neither valued nor sent"):
        trusted_terms({"name": "test", "columns": ["x", "Id"], "person": "id"})
