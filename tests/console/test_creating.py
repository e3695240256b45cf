"""From a file or an earlier study, through the questions, to a study."""

import io
import tempfile
import tomllib
from decimal import Decimal

import polars as pl
import pytest

from fedvol.console import drafts
from fedvol_client.session.state import default_root
from fedvol_client.transport.interface import Unreachable
from fedvol_core.terms import parse_terms
from tests.console.parts import DICTIONARY, PLAIN, Visitor, console_of, technical_words
from tests.support import gaussian_tables, write_csv

PAID = {"paid": "yes", "budget": "2500.50", "currency": "eur"}
PEOPLE = {"several": "yes", "person": "patient"}
TRUSTED = {"privacy": "trusted", "accept_trust": "y"}
OTHER = {"privacy": "other"}
PREDICTS = {"use": "prediction", "target": "ward"}


def created(manager, world, questions, **answers):
    """The terms that the coordinator gets, which are those that were offered for download."""
    before = len(world.operator.studies())
    shown = manager.submit(questions, **answers)
    assert not shown.errors()
    offered = manager.open(shown.link("Download the terms")).text
    assert len(world.operator.studies()) == before
    assert "The study is created" in manager.submit(shown).text
    terms = world.operator.status(answers["name"]).terms
    assert terms == parse_terms(tomllib.loads(offered))
    return terms


@pytest.fixture
def questions(manager):
    return manager.upload("dictionary.csv", DICTIONARY)


def test_plain_answers_make_a_reviewed_study_of_the_dictionarys_columns(manager, world, questions):
    # What was typed under an answer that is no longer chosen counts for nothing.
    hidden = {"budget": "oops", "target": "age", "person": "patient", "epsilon": "50"}
    terms = created(manager, world, questions, **PLAIN, **hidden, columns=["age", "weight", "ward"])
    assert terms.providers == ("north", "south", "east") and terms.review
    assert [column.max for column in terms.columns] == [110, 400, None]
    assert (terms.budget, terms.target, terms.person, terms.epsilon) == (None, None, None, 3)


@pytest.mark.parametrize("trust", [TRUSTED, {}], ids=["trusted", "private"])
@pytest.mark.parametrize("use", [{}, PREDICTS], ids=["variety", "prediction"])
def test_the_answers_choose_terms_that_are_safe_to_pay_by(manager, world, questions, trust, use):
    parts = {"equal_part": "12.5 %", "rows_part": "30"}
    terms = created(manager, world, questions, **PLAIN | PAID | PEOPLE | trust | use | parts)
    assert (terms.budget, terms.currency) == (Decimal("2500.50"), "EUR")
    assert (terms.equal_part, terms.rows_part) == (0.125, 0.3)
    assert (terms.trust_coordinator, terms.person) == (bool(trust), "patient")
    assert terms.target_name == use.get("target", "")
    assert bool(terms.merge_radius) == bool(trust and not use)
    assert use or (terms.utility, terms.max_influence, terms.floor) == ("per-dimension", 0.25, 0.5)


def test_privacy_is_preselected_but_not_identifiers_or_whether_people_repeat(manager):
    questions = manager.upload("d.csv", DICTIONARY + "patient_id,number,,,\n")
    answers = questions.answers()
    assert answers["privacy"] == ["private"] and "several" not in answers
    assert answers["columns"] == ["age", "pressure", "weight", "ward"]
    ticked = manager.submit(questions, **PLAIN, columns=["age", "patient_id"])
    assert "patient_id (a number)" in ticked.text


@pytest.mark.parametrize(
    ("answers", "label", "words"),
    [
        (OTHER | {"epsilon": "0.5"}, "Private", "epsilon 0.5"),
        (OTHER | {"epsilon": "9", "accept_weak": "y"}, "Private, but less", "promises little"),
        (TRUSTED, "Not private", "can work out some rows"),
    ],
)
def test_what_leaves_each_site_is_said_before_and_after(manager, questions, answers, label, words):
    shown = manager.submit(questions, **PLAIN | answers)
    for page in (shown, manager.submit(shown)):
        assert label in page.texts("#leaves .label")[0] and words in page.texts("#leaves")[0]


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ('column.a.aliases = ["Alter"]', 'under the heading "Alter"'),
        ("column.a.missing_values = [-9]", "missing where it is -9"),
        ("column.a.real_values = [99]", "a true value where it is 99"),
        ('column.a.below_limit = "half"', "<2.5 is read as half"),
        ('column.a.transform = "log"', "logarithm"),
        ("column.a.min = 18", "clipped to at least 18"),
        ('column.a = {categories = ["x", "y"], other = "rest"}', 'anything else counts as "rest"'),
        (f"column.a.categories = {[*'abcdefghijklmnop']}", '"p"; anything else counts as missing'),
        ('names = ["a", "b", "c"]', "no headings"),
        ('person = "id"', "only one of a person's rows"),
        ('missing = "mean"', "taken as the pooled mean"),
        ("max_dropped = 0.35", "up to 35%"),
        ("trust_coordinator = true\nmin_group = 50", "at least 50 distinct rows"),
    ],
)
def test_the_terms_show_every_rule_that_changes_the_data(manager, setting, words):
    questions = manager.upload("terms.toml", f'columns = ["a", "b", "c"]\n{setting}')
    shown = manager.submit(questions, name="pilot", providers="a\nb", accept_trust="y")
    assert words in shown.texts("#terms")[0]


def test_a_judge_dates_and_a_contact_reach_the_terms_and_the_note(manager, world, questions):
    more = {"judge": "east", "enrol_by": "31 January 2099", "deadline": "2099-03-01"}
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
    typed = PLAIN | PAID | PREDICTS | PEOPLE
    typed |= {"judge": "nobody", "budget": "10.000", "currency": "euros", "columns": ["age"]}
    typed |= {"enrol_by": "2099-02-01", "deadline": "2099-01-01", "retention_days": "a year"}
    typed |= {"purpose": 'Quotes " and <b>'}
    page = manager.submit(questions, **typed)
    assert {*page.errors()} == {"name", "judge", "budget", "currency", "enrol_by", "retention_days"}
    kept = page.form()
    assert {key: kept.getlist(key) if key == "columns" else kept[key] for key in typed} == typed


@pytest.mark.parametrize(
    ("answers", "field", "words"),
    [
        ({"providers": "north"}, "providers", "at least two"),
        ({"providers": "north\nNorth"}, "providers", "twice"),
        ({"name": "n" * 101}, "name", "1 to 100 characters"),
        ({"columns": []}, "columns", "at least one"),
        ({"columns": ["ward"]}, "form", "Add columns of numbers"),
        ({"use": []}, "use", "Choose an answer"),
        ({"several": []}, "several", "Choose an answer"),
        ({"several": "yes"}, "person", "Choose the column"),
        ({"privacy": "trusted"}, "accept_trust", "Tick this"),
        (OTHER | {"epsilon": "3.5"}, "accept_weak", "protects less"),
        (OTHER | {"epsilon": ""}, "epsilon", "Give a number"),
        (OTHER | {"epsilon": "0,5"}, "epsilon", '"0,5"'),
        (OTHER | {"epsilon": "nan"}, "epsilon", "0.01 to 100"),
        ({"use": "prediction"}, "target", "Choose the column"),
        (PREDICTS | {"providers": "a\nb"}, "judge", "3 to "),
        (PAID | {"currency": ""}, "currency", "Give the currency"),
        (PAID | {"equal_part": "a fifth"}, "equal_part", "0 to 100"),
        (PAID | {"equal_part": "60", "rows_part": "50"}, "rows_part", "0 to 40"),
        ({"deadline": "2001-01-01"}, "deadline", "has passed"),
        ({"deadline": "03/04/2099"}, "deadline", "such as 30 June"),
        ({"deadline": "1 May 2099", "enrol_by": "1 May 2099"}, "enrol_by", "before the last day"),
        ({"retention_days": "0"}, "retention_days", "This must be a whole number"),
    ],
)
def test_one_wrong_answer_gives_one_error(manager, questions, answers, field, words):
    page = manager.submit(questions, **PLAIN | answers)
    assert [*page.errors()] == [field] and words in page.errors()[field]
    assert technical_words(page.response.data) == []


def test_a_prediction_may_have_too_few_columns_for_variety(manager, world):
    questions = manager.upload("d.csv", "name,kind\nsmoker,yes/no\ndied,yes/no\n")
    assert created(manager, world, questions, **PLAIN | PREDICTS | {"target": "died"}).target


def test_answers_outlast_a_change_of_mind_and_a_coordinator_that_is_down(manager, world, questions):
    shown = manager.submit(questions, **PLAIN | PAID)

    def down(rpc, request, send):
        raise Unreachable("Cannot reach the coordinator.")

    world.around = down
    page = manager.submit(shown)
    assert "did not answer" in page.text and page.texts("#terms") == shown.texts("#terms")
    assert PAID.items() <= manager.get(page.link("Change the answers")).form().to_dict().items()
    world.around = None
    assert "The study is created" in manager.submit(page).text


def test_only_the_terms_that_were_shown_are_created(manager, world, questions):
    shown = manager.submit(questions, **PLAIN)
    manager.submit(questions, **PLAIN | TRUSTED)
    page = manager.submit(shown)
    assert "another tab" in page.text and "Not private" in page.text
    assert world.operator.studies() == []


def test_a_draft_from_a_sample_outlasts_the_console_but_its_rows_do_not(manager, world):
    sample = "a,b\n" + "".join(f"{n * 7 % 101}.25,{n * 3 % 89}.125\n" for n in range(99))
    manager.submit(manager.upload("rows.csv", sample), **PLAIN)
    (file,) = default_root().glob("console-drafts/*")
    assert ".125" not in file.read_text() and file.stat().st_mode & 0o777 == 0o600
    again = Visitor(console_of(world)).log_in()
    asking = again.submit(again.get(again.get("/").link("pilot")))
    assert "Choose the sample again" in asking.text
    assert created(again, world, again.upload("rows.csv", sample, asking), name="pilot").columns
    assert again.get("/").texts("#drafts tr") == []


def test_another_file_keeps_the_answers_and_brings_its_new_columns(manager, questions):
    manager.submit(questions, **PLAIN, columns=["age", "weight"])
    choosing = manager.get(questions.link("choose another file"))
    answers = manager.upload("d.csv", DICTIONARY + "pulse,number,,,\n", choosing).answers()
    assert (answers["name"], answers["columns"]) == (["pilot"], ["age", "weight", "pulse"])


def test_a_draft_can_be_discarded_and_old_ones_make_room(manager, questions, monkeypatch):
    monkeypatch.setattr(drafts, "MOST_DRAFTS", 1)
    newer = manager.upload("newer.csv", DICTIONARY)
    assert (manager.get(questions.path).code, manager.get(newer.path).code) == (410, 200)
    manager.open(f"{newer.path}/discard", "POST", data=manager.get("/").form())
    assert manager.get(newer.path).code == 410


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
    text = 'columns = ["a", "b"]\nomega = 0.3\nbudget = "5.00"\ndeadline = 2099-01-01T09:30:00Z'
    questions = manager.upload("Terms.TOML", text)
    answers = {"name": "pilot", "providers": "a\nb", "currency": "EUR"}
    terms = created(manager, world, questions, **answers)
    assert (terms.omega, terms.budget, terms.deadline.hour, terms.review) == (0.3, 5, 9, True)


def test_a_terms_file_may_name_a_judge_and_leave_the_providers_to_the_form(manager, world):
    text = 'columns = ["x"]\nutility = "prediction"\ntarget = "y"\njudge = "registry"'
    questions = manager.upload("terms.toml", text)
    assert [*manager.submit(questions, name="pilot", providers="a\nb").errors()] == ["judge"]
    terms = created(manager, world, questions, name="pilot", providers="a\nb\nregistry")
    assert terms.judge == "registry"


def test_last_years_study_needs_only_a_new_name_and_a_new_say_on_trust(manager, world):
    settings = {"merge_radius": 0.4, "budget": "9.00", "currency": "CHF", "publish": "all"}
    earlier = world.study(**settings, review=True).terms
    questions = manager.submit(manager.get("/new"), 1)
    assert [*manager.submit(questions).errors()] == ["name", "accept_trust"]
    terms = created(manager, world, questions, name="again", accept_trust="y")
    assert terms.to_mapping() == earlier.to_mapping() | {"name": "again"}


def test_a_copied_study_can_change_its_judge(manager, world):
    world.study(target="x5", judge="a")
    for name, judge in (("by b", "b"), ("by all", "")):
        questions = manager.submit(manager.get("/new"), 1)
        terms = created(manager, world, questions, name=name, judge=judge, accept_trust="y")
        assert terms.judge == (judge or "peers")


def test_money_that_is_added_to_a_copied_study_brings_its_protections(manager, world):
    world.study()
    questions = manager.submit(manager.get("/new"), 1)
    terms = created(manager, world, questions, name="paid", accept_trust="y", **PAID)
    assert (terms.utility, terms.merge_radius, terms.review) == ("per-dimension", 0.4, True)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("d.csv", "name,kind,min\nage,number,low\n", '"d.csv", line 2: the min of "age"'),
        ("t.toml", "omega = ", "is not valid TOML"),
        ("t.toml", 'columns = ["a"]\nomga = 1', 'Did you mean "omega"'),
        ("empty.csv", "", "empty.csv"),
        ("book.xlsx", b"PK\x03\x04 cut short", "book.xlsx"),
        ("", "", "Choose a file"),
    ],
)
def test_a_bad_file_is_explained_by_its_own_name(manager, name, text, words):
    error = manager.upload(name, text).texts(".refusal")[0]
    assert words in error and tempfile.gettempdir() not in error


def test_an_option_that_a_message_names_has_a_field(manager):
    sample = "a,seen\n" + "".join(
        f"{n * 3 % 17},0{n % 9 + 1}/0{n % 7 + 1}/2020\n" for n in range(40)
    )
    page = manager.upload("rows.csv", sample)
    assert [*page.answers()] == ["date_order"] and technical_words(page.response.data) == []
    page = manager.submit(page, date_order="dmy")
    assert "seen" in page.form().getlist("columns")
