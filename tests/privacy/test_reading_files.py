"""A private study reads a file as any other study does, and refuses it before anything is sent."""

import numpy as np
import pytest

import fedvol
from fedvol_client.loaded import load
from fedvol_client.reading import ReadOptions, ReadReport, read_table
from fedvol_client.reading.snapshot import Snapshot
from fedvol_core.terms import parse_terms
from tests.privacy.parts import moves, private_mode

BOUNDS = {"age": {"min": 0, "max": 100}, "dose": {"min": 0, "max": 50}}
TERMS = {"columns": [*BOUNDS], "column": BOUNDS, "epsilon": 3}
ROWS = [[20 + n, n + 0.5] for n in range(30)]
LINES = [f"p{n};{n};{20 + n};{n},5;ok\n" for n in range(30)]


def written(folder, lines):
    path = folder / "visits.csv"
    path.write_text("".join(["name;id;age;dose;note\n", *lines]))
    return path


def rows_of(path, **more):
    terms = parse_terms({"name": "test", **TERMS, **more})
    return read_table([path], terms, ReadOptions(), ReadReport())


def test_decimal_commas_are_read(tmp_path):
    assert rows_of(written(tmp_path, LINES)).tolist() == ROWS


@pytest.mark.parametrize("place", [0, 15, 30])
def test_a_note_that_names_the_columns_does_not_become_the_header(tmp_path, place):
    note = "x;99;50;1;Recorded at intake: name, id, age, dose, note\n"
    path = written(tmp_path, [*LINES[:place], note, *LINES[place:]])
    assert rows_of(path).tolist() == [*ROWS[:place], [50, 1], *ROWS[place:]]


def test_visits_with_notes_of_two_lines_are_one_person(tmp_path):
    visits = [f'x;99;50;{n % 40};"seen again\nvisit {n}"\n' for n in range(100)]
    rows = rows_of(written(tmp_path, LINES + visits), person="id")
    assert (len(rows), len(np.unique(rows[:, 2:], axis=0))) == (130, 31)


def test_notes_whose_second_lines_look_like_other_people_are_refused(tmp_path):
    visits = [f'x;99;50;1;"seen again\ny;{100 + n};60;2;ok"\n' for n in range(100)]
    with pytest.raises(fedvol.InputError, match="line 32: a quoted value runs over"):
        rows_of(written(tmp_path, LINES + visits), person="id")


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([], "has no rows"),
        (["p;1;;;\n"] * 30, "lose 30 of its 30"),
        (["p;1;2;x;\n"], "not a number"),
    ],
)
def test_check_refuses_a_table_with_no_usable_row(tmp_path, lines, cause):
    with pytest.raises(fedvol.InputError, match=cause):
        fedvol.check(written(tmp_path, lines), **TERMS)


def test_a_refused_table_sends_nothing_and_an_accepted_one_keeps_its_format(
    fedvol_federation, tmp_path
):
    invitations = fedvol_federation.create_study(name="s", providers=["a", "b"], **TERMS)
    invitation, state = invitations["a"], tmp_path / "state"
    for exchange in (None, tmp_path / "carried"):
        with pytest.raises(fedvol.InputError, match="not a number"):
            path = written(tmp_path, [*LINES, "p;1;2;x;\n"])
            fedvol.join(invitation, path, state=state, wait=False, exchange=exchange)
    assert not [*state.rglob("audit.jsonl"), *tmp_path.glob("carried/*")]

    fedvol.join(invitation, written(tmp_path, LINES), state=state, wait=False)
    assert [*state.rglob("audit.jsonl")]
    (saved,) = state.rglob("reading-*.txt")
    assert "semicolons" in saved.read_text() and "decimal commas" in saved.read_text()


NAMES_ALONE = [f"Ann {chr(65 + n)};;;;\n" for n in range(20)]
EMPTY_RECORDS = ['{"age": 30, "dose": 1}\n'] * 9 + ['{"age": null}\n'] * 20
# Rows with no value, which one more row turns from skipped into dropped or the reverse.
BLANKS = {
    "notes.csv": (["name;id;age;dose;note\n", *LINES, *NAMES_ALONE], LINES[0]),
    "forms.jsonl": (EMPTY_RECORDS, '{"age": 31, "dose": 2, "redcap_event_name": "a"}\n'),
}


@pytest.mark.parametrize("name", BLANKS)
@pytest.mark.parametrize("is_copied", [False, True])
def test_one_row_does_not_change_how_many_others_are_tallied_as_dropped(tmp_path, name, is_copied):
    mode, (lines, added) = private_mode(2, **TERMS, max_dropped=1), BLANKS[name]

    def table_of(lines):
        (path := tmp_path / name).write_text("".join(lines))
        copy = Snapshot(tmp_path / str(len(lines))) if is_copied else None
        if copy:
            load([path], mode.terms, ReadOptions(), "a", snapshot=copy)
            copy.keep()
        return load([path], mode.terms, ReadOptions(), "a", snapshot=copy).table

    tables, sums = (table_of(lines), table_of([*lines, added])), mode.admit()[0].sums
    assert {table.dropped for table in tables} == {0, 20}
    assert moves(mode, {"moments": sums}, *tables)["moments"] <= 1


def test_a_last_row_with_an_empty_embedding_is_read_as_it_would_be_among_others(tmp_path):
    column = {"ward": {"categories": ["north", "south"]}, "scan": {"dimensions": 2}}
    lines = ["name;id;ward;scan\n", *(f"p;{n};north;[{n}, 1]\n" for n in range(9))]
    lines += ["\n", "Ann;;south;[]\n"]

    def count(lines):
        (path := tmp_path / "scans.csv").write_text("".join(lines))
        return len(rows_of(path, columns=[*column], column=column, missing="mean"))

    assert count([*lines, lines[1]]) == count(lines) + 1
