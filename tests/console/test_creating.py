"""From a file or an earlier study, through the questions, to a study."""

import io
import tempfile
import tomllib
from decimal import Decimal

import polars as pl
import pytest

from fedvol_client.transport.interface import Unreachable
from fedvol_core.terms import parse_terms
from tests.console.parts import DICTIONARY
from tests.support import gaussian_tables, write_csv

PLAIN = {"name": "pilot", "providers": "north\r\n south \r\n\r\neast"}
PLAIN |= {"use": "variety", "people": "no", "paid": "no"}
PAID = {"paid": "yes", "budget": "2500.50", "currency": "eur"}
PRIVATE = {"people": "yes", "person": "patient", "private": "yes"}
PREDICTS = {"use": "prediction", "target": "ward"}


def created(manager, world, questions, **answers):
    """The terms that the coordinator gets, which are those that were offered for download."""
    before = len(world.operator.studies())
    shown = manager.submit(questions, **answers)
    assert shown.code == 200, shown.errors()
    offered = manager.submit(shown, step="download").response.text
    assert len(world.operator.studies()) == before
    assert "The study is created" in manager.submit(shown, step="create").text
    terms = world.operator.status(answers["name"]).terms
    assert terms == parse_terms(tomllib.loads(offered))
    return terms


@pytest.fixture
def questions(manager):
    return manager.upload("dictionary.csv", DICTIONARY)


def test_plain_answers_make_a_reviewed_study_of_the_dictionarys_columns(manager, world, questions):
    # What was typed under an answer that is no longer chosen counts for nothing.
    hidden = {"budget": "oops", "target": "age", "person": "patient", "private": "yes"}
    terms = created(manager, world, questions, **PLAIN, **hidden, columns=["age", "ward"])
    assert terms.providers == ("north", "south", "east") and terms.review
    assert [(column.name, column.max) for column in terms.columns] == [("age", 110), ("ward", None)]
    assert (terms.budget, terms.target, terms.person, terms.epsilon) == (None, None, None, 3)


@pytest.mark.parametrize(
    "private", [PRIVATE | {"private": "no"}, PRIVATE], ids=["trusted", "private"]
)
@pytest.mark.parametrize("use", [{}, PREDICTS], ids=["variety", "prediction"])
def test_the_answers_choose_terms_that_are_safe_to_pay_by(manager, world, questions, private, use):
    terms = created(manager, world, questions, **PLAIN | PAID | private | use)
    assert (terms.budget, terms.currency) == (Decimal("2500.50"), "EUR")
    assert (terms.trust_coordinator, terms.person) == (private["private"] == "no", "patient")
    assert terms.target_name == use.get("target", "")
    assert bool(terms.merge_radius) == (not private and not use)
    assert use or (terms.utility, terms.max_influence, terms.floor) == ("per-dimension", 0.25, 0.5)


@pytest.mark.parametrize("use", [{}, PREDICTS], ids=["variety", "prediction"])
def test_private_terms_promise_only_what_holds(manager, questions, use):
    shown = manager.submit(questions, **PLAIN | PRIVATE | use | {"person": ""}).text
    assert ("copies do not pay" in shown) == (not use) and "may lose up to" not in shown


def test_the_manager_chooses_epsilon(manager, world, questions):
    assert created(manager, world, questions, **PLAIN | PRIVATE, epsilon="0.5").epsilon == 0.5


def test_a_judge_dates_and_a_contact_reach_the_terms_and_the_note(manager, world, questions):
    more = {"judge": "east", "enrol_by": "2099-01-31", "deadline": "2099-03-01"}
    more |= {"operator": "Fund, a@example.org", "purpose": "The 2099 fund", "retention_days": "90"}
    terms = created(manager, world, questions, **PLAIN | PREDICTS | more)
    assert (terms.judge, terms.retention_days, terms.enrol_by.day) == ("east", 90, 31)
    study = manager.get(manager.get("/").link("pilot"))
    note = manager.get(study.link("Invitation and covering note")).texts("pre")[0]
    for words in ("Fund, a@example.org", "The 2099 fund", "31 Jan 2099"):
        assert words in note and words in study.text
    assert "works once, until 31 Jan 2099" in note and '"east", which judges' in note
    assert "east judge" in study.texts("#providers th")


def test_each_error_stands_beside_its_field_and_nothing_typed_is_lost(manager, world, questions):
    world.study(name="pilot")
    typed = PLAIN | PAID | PREDICTS | PRIVATE
    typed |= {"judge": "nobody", "budget": "10.000", "currency": "euros", "columns": ["age"]}
    typed |= {"enrol_by": "2099-02-01", "deadline": "2099-01-01", "retention_days": "a year"}
    typed |= {"purpose": 'Quotes " and <b>'}
    page = manager.submit(questions, **typed)
    assert page.code == 400
    assert {*page.errors()} == {"name", "judge", "budget", "currency", "enrol_by", "retention_days"}
    kept = page.form()
    assert {key: kept.getlist(key) if key == "columns" else kept[key] for key in typed} == typed


@pytest.mark.parametrize(
    ("answers", "field", "words"),
    [
        ({"providers": "north"}, "providers", "at least two"),
        ({"providers": "north\nNorth"}, "providers", "twice"),
        ({"name": "n" * 101}, "name", "1 to 100 characters"),
        ({"columns": []}, "columns", "no column"),
        ({"use": []}, "use", "Choose an answer"),
        ({"people": "yes"}, "private", "Choose an answer"),
        (PRIVATE | {"epsilon": ""}, "epsilon", "Give a number"),
        (PRIVATE | {"epsilon": "0,5"}, "epsilon", '"0,5"'),
        (PRIVATE | {"epsilon": "nan"}, "epsilon", "0.01 to 100"),
        ({"use": "prediction"}, "target", "Choose the column"),
        (PREDICTS | {"providers": "a\nb"}, "target", "3 to "),
        ({"deadline": "2001-01-01"}, "deadline", "has passed"),
        ({"enrol_by": "soon"}, "enrol_by", "Write a date"),
    ],
)
def test_one_wrong_answer_gives_one_error(manager, world, questions, answers, field, words):
    errors = manager.submit(questions, **PLAIN | answers, step="create").errors()
    assert [*errors] == [field] and words in errors[field]
    assert world.operator.studies() == []


def test_answers_outlast_a_change_of_mind_and_a_coordinator_that_is_down(manager, world, questions):
    shown = manager.submit(questions, **PLAIN | PAID)
    assert manager.submit(shown, step="change").answers() == shown.answers()

    def down(rpc, request, send):
        raise Unreachable("Cannot reach the coordinator.")

    world.around = down
    page = manager.submit(shown, step="create")
    assert "Cannot reach the coordinator" in page.text and page.answers() == shown.answers()


def test_a_sample_is_drafted_from_and_left_nowhere(manager, world, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    sample = write_csv(tmp_path / "rows.csv", gaussian_tables(200)["a"]).read_text()
    questions = manager.upload("rows.csv", sample)
    assert "come from the sample" in manager.submit(questions, **PLAIN | PAID).text
    terms = created(manager, world, questions, **PLAIN | PAID)
    assert [column.min for column in terms.columns] == [None] * 3
    assert [*scratch.iterdir()] == []


def test_the_example_dictionary_serves_also_as_a_workbook(manager):
    example = manager.open(manager.get("/new").link("Download an example")).data
    pl.read_csv(example).write_excel(workbook := io.BytesIO())
    page = manager.upload("Wörterbuch für die Studie " * 9 + ".xlsx", workbook.getvalue())
    assert "the data dictionary" in page.text and "smoker" in page.form().getlist("columns")


def test_a_terms_file_keeps_what_the_form_does_not_ask(manager, world):
    text = 'columns = ["a"]\nomega = 0.3\nbudget = "5.00"\ndeadline = 2099-01-01T09:30:00Z'
    questions = manager.upload("Terms.TOML", text)
    answers = {"name": "pilot", "providers": "a\nb"}
    assert "merge_radius" in manager.submit(questions, **answers).texts(".caution")[0]
    terms = created(manager, world, questions, **answers)
    assert (terms.omega, terms.budget, terms.deadline.hour, terms.review) == (0.3, 5, 9, False)


def test_a_terms_file_may_name_a_judge_and_leave_the_providers_to_the_form(manager, world):
    text = 'columns = ["x"]\nutility = "prediction"\ntarget = "y"\njudge = "registry"'
    questions = manager.upload("terms.toml", text)
    assert [*manager.submit(questions, name="pilot", providers="a\nb").errors()] == ["providers"]
    terms = created(manager, world, questions, name="pilot", providers="a\nb\nregistry")
    assert terms.judge == "registry"


def test_last_years_study_needs_only_a_new_name(manager, world):
    settings = {"merge_radius": 0.4, "budget": "9.00", "currency": "CHF", "publish": "all"}
    earlier = world.study(**settings, review=True).terms
    questions = manager.submit(manager.get("/new"), 1)
    assert [*manager.submit(questions).errors()] == ["name"]
    terms = created(manager, world, questions, name="again")
    assert terms.to_mapping() == earlier.to_mapping() | {"name": "again"}


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("d.csv", "name,kind,min\nage,number,low\n", 'd.csv, line 2: the min of "age"'),
        ("t.toml", "omega = ", "t.toml is not valid TOML"),
        ("t.toml", 'columns = ["a"]\nomga = 1', 'Did you mean "omega"'),
        ("empty.csv", "", "empty.csv"),
        ("book.xlsx", b"PK\x03\x04 cut short", "book.xlsx"),
        ("", "", "Choose a file"),
    ],
)
def test_a_bad_file_is_explained_by_its_own_name(manager, name, text, words):
    error = manager.upload(name, text).errors()["file"]
    assert words in error and tempfile.gettempdir() not in error


def test_an_option_that_a_message_names_has_a_field(manager):
    sample = "a,seen\n" + "".join(
        f"{n * 3 % 17},0{n % 9 + 1}/0{n % 7 + 1}/2020\n" for n in range(40)
    )
    page = manager.upload("rows.csv", sample)
    assert "--date-order" in page.errors()["file"] and "--date-order" in page.texts("label code")
    page = manager.upload("rows.csv", sample, date_order="dmy", skip_bottom="0")
    assert "seen" in page.form().getlist("columns")
