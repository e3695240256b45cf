"""The questions about a new study, and the terms that follow from the answers.

The drafting functions choose the terms, and the terms' own parser judges them. This file only says
which answer is which setting, and so beside which field an error belongs.
"""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, date, datetime
from typing import Any

from werkzeug.datastructures import MultiDict
from wtforms import (
    BooleanField,
    Field,
    Form,
    RadioField,
    SelectChoice,
    SelectField,
    SelectMultipleField,
    StringField,
    TextAreaField,
)

from fedvol.api.drafting.settings import DRAFTED_EPSILON, Draft, DraftOptions
from fedvol.console.sources import TermsSource
from fedvol_core.errors import InputError
from fedvol_core.feasibility import check_study
from fedvol_core.results.payout import cents_of
from fedvol_core.terms import Terms, parse_terms
from fedvol_core.utilities import utility_of

Settings = dict[str, Any]

_DATES = ("enrol_by", "deadline")
_TEXTS = ("operator", "purpose")
_DRAFTED = {field.name for field in dataclasses.fields(DraftOptions)}
# They stand in for providers that are missing or wrong, so that the other answers can be judged.
_ANYONE = ["first provider", "second provider", "third provider"]
_UNANSWERED = "Choose an answer."


def _either(label: str, **answers: str) -> RadioField:
    choices = [SelectChoice(*pair) for pair in answers.items()]
    return RadioField(label, choices=choices, validate_choice=False)


class Answers(Form):
    """Every field holds text as it was typed, so that a page with errors can give it back."""

    name = StringField("What is the study called?")
    providers = TextAreaField("Who provides data?")
    use = _either(
        "What are the shares for?",
        variety="For the variety that each table adds to the pool",
        prediction="For how much each table helps to predict one column",
    )
    target = SelectField("Which column is predicted?", validate_choice=False)
    target_kind = SelectField(
        "If it is a few whole numbers, what are they?",
        choices=[
            SelectChoice("", "It is not"),
            SelectChoice("category", "Classes, such as kinds of stroke"),
            SelectChoice("number", "A quantity, such as a count"),
        ],
        validate_choice=False,
    )
    judge = StringField("Which provider holds a trusted sample to judge by?")
    columns = SelectMultipleField("Which columns count?", validate_choice=False)
    people = _either("Are the rows about people?", no="No", yes="Yes")
    person = SelectField("Which column identifies a person?", validate_choice=False)
    private = _either(
        "How are they protected?",
        no="With exact summaries, and rules against singling out a row",
        yes="With noise, by differential privacy",
    )
    epsilon = StringField("Which epsilon?")
    paid = _either("Is money paid?", no="No", yes="Yes")
    budget = StringField("How much is divided?")
    currency = StringField("In which currency?")
    review = BooleanField("I check the result before the providers get it")
    publish = BooleanField("Each provider sees everyone's share, and not only its own")
    enrol_by = StringField("Last day to enrol")
    deadline = StringField("Last day of the study")
    operator = StringField("Who runs the study, and how can a site reach them?")
    purpose = StringField("What is its purpose?")
    retention_days = StringField("For how many days are submissions kept?")


class Questions:
    """The form for one source, with `posted` answers or else those that the source suggests."""

    def __init__(self, source: TermsSource, posted: "MultiDict[str, str] | None" = None) -> None:
        self.source = source
        self.errors: dict[str, str] = {}  # by field
        self.left_out: Mapping[str, str] = {}  # columns that drafting did not take, and why
        self._drafts: dict[str, Draft] = {}
        self._valued = [column.name for column in source.terms.read_columns]
        self.form = form = Answers(posted, data=None if posted else self._suggested())
        form.columns.choices = valued = [SelectChoice(name) for name in self._valued]
        form.target.choices = [SelectChoice("", "Choose a column"), *valued]
        nobody = SelectChoice("", "None: each person has one row")
        form.person.choices = [nobody, *map(SelectChoice, source.left_out), *valued]

    def terms(self) -> Terms | None:
        """The terms that the answers make, or None with `errors` filled in.

        Answers are added one at a time, and an error belongs to the one that brought it.
        """
        judge = utility_of(self.source.terms).judge
        anyone = [*_ANYONE, judge] if judge else _ANYONE
        accepted: Settings = {"providers": anyone} | dict.fromkeys(_DATES)
        terms = None
        for field, settings in self._answers():
            try:
                terms = self._build(accepted | settings)
                accepted |= settings
            except InputError as error:
                self.errors.setdefault(field.name, str(error))
        return None if self.errors else terms

    def _suggested(self) -> Settings:
        if self.source.table:
            return {"columns": self._valued, "review": True, "epsilon": str(DRAFTED_EPSILON)}
        terms = self.source.terms
        settings = terms.to_mapping()
        plain = ("name", "budget", "currency", *_TEXTS)
        coming = {key: when for key in _DATES if (when := getattr(terms, key))}
        return (
            {key: settings.get(key) for key in plain}
            | {key: str(when.date()) for key, when in coming.items() if when > datetime.now(UTC)}
            | {
                "providers": "\n".join(terms.providers),
                "paid": "yes" if terms.budget else "no",
                "review": terms.review,
                "retention_days": terms.retention_days or "never",
                "publish": terms.publish == "all",
            }
        )

    def _answers(self) -> Iterator[tuple[Field, Settings]]:
        form = self.form
        yield form.name, {"name": self._required(form.name, "Give the study a name.") or "study"}
        names = [line.strip() for line in _text(form.providers).splitlines() if line.strip()]
        if len(names) > 1:
            yield form.providers, {"providers": names}
        else:
            self.errors["providers"] = "Name at least two providers, one on each line."
        paid = self._required(form.paid, _UNANSWERED) == "yes"
        if self.source.table:
            yield form.paid, {"for_payment": paid}
            yield from self._drafting_answers()
        yield form.budget, {"budget": self._amount(form.budget) if paid else None}
        yield form.currency, {"currency": _text(form.currency).upper() or None if paid else None}
        yield form.review, {"review": form.review.data}
        yield form.publish, {"publish": "all" if form.publish.data else "own"}
        for key in reversed(_DATES):
            yield form[key], {key: self._day(form[key])}
        for key in _TEXTS:
            yield form[key], {key: _text(form[key]) or None}
        days = _number(form.retention_days, int)
        yield form.retention_days, {"retention_days": False if days == "never" else days}

    def _drafting_answers(self) -> Iterator[tuple[Field, Settings]]:
        form = self.form
        yield form.columns, {"leave_out": [n for n in self._valued if n not in self._wanted()]}
        about_people = self._required(form.people, _UNANSWERED) == "yes"
        if about_people:
            yield form.person, {"person": form.person.data or None}
        predicts = self._required(form.use, _UNANSWERED) == "prediction"
        if predicts and self._required(form.target, "Choose the column to predict."):
            # Together, since a study may have enough providers for a named judge but not for peers.
            judge = _text(form.judge) or None
            task = {"target": form.target.data, "target_kind": form.target_kind.data or None}
            yield form.judge if judge else form.target, task | {"judge": judge}
        if about_people:
            private = self._required(form.private, _UNANSWERED) == "yes"
            yield form.private, {"trust_coordinator": form.private.data == "no"}
            if private and "private" not in self.errors:
                self._required(form.epsilon, f"Give a number, such as {DRAFTED_EPSILON}.")
                yield form.epsilon, {"epsilon": _number(form.epsilon, float)}

    def _wanted(self) -> set[str]:
        """The columns that are ticked, or that another answer names."""
        form = self.form
        wanted = set(form.columns.data or ())
        if form.use.data == "prediction":
            wanted.add(form.target.data)
        if form.people.data == "yes":
            wanted.add(form.person.data)
        return wanted

    def _build(self, answers: Settings) -> Terms:
        settings = self.source.terms.to_mapping()
        if table := self.source.table:
            asked = {key: value for key, value in answers.items() if key in _DRAFTED}
            answers = {key: value for key, value in answers.items() if key not in _DRAFTED}
            if (key := repr(asked)) not in self._drafts:
                self._drafts[key] = table.draft(DraftOptions(**asked))
            settings, self.left_out = self._drafts[key].settings, self._drafts[key].left_out
        terms = parse_terms(settings | answers, "the terms")
        check_study(terms)
        return terms

    def _required(self, field: Field, request: str) -> str:
        if not (text := _text(field)):
            self.errors[field.name] = request
        return text

    def _amount(self, field: Field) -> str | None:
        """Stricter than the terms, for which 10.000 is ten."""
        if not (text := self._required(field, "Give the amount, such as 10000.")):
            return None
        try:
            cents_of(text, "The amount")
        except InputError as error:
            self.errors[field.name] = str(error)
            return None
        return text

    def _day(self, field: Field) -> date | None:
        if not (text := _text(field)):
            return None
        try:
            day = date.fromisoformat(text)
        except ValueError:
            self.errors[field.name] = "Write a date such as 2030-06-30."
            return None
        if day < datetime.now(UTC).date():
            self.errors[field.name] = "That day has passed. Choose a later one, or none."
            return None
        earlier: datetime | None = getattr(self.source.terms, field.name)
        return earlier if earlier and earlier.date() == day else day  # which keeps its time of day


def _text(field: Field) -> str:
    return str(field.data or "").strip()


def _number(field: Field, read: Callable[[str], float]) -> float | str | None:
    """Anything else stays text, for the terms' parser to refuse."""
    try:
        return read(_text(field))
    except ValueError:
        return _text(field) or None
