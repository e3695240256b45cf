"""The terms that follow from the answers about a new study.

The drafting functions choose the terms, and the terms' own parser judges them. This file says which
answer is which setting. Each answer is judged alone, so that a wrong one gives one error, and the
answers are put together only once each is right.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from werkzeug.datastructures import MultiDict
from wtforms import Field

from fedvol.api.drafting.settings import DraftOptions
from fedvol.console.answers import DATES, PARTS, TEXTS, Answers, suggested
from fedvol.console.sources import Source, Upload
from fedvol_core import limits
from fedvol_core.errors import InputError, quoted
from fedvol_core.feasibility import check_study
from fedvol_core.results.payout import cents_of
from fedvol_core.terms import Terms, parse_terms
from fedvol_core.terms.defaults import DEFAULT_EPSILON
from fedvol_core.terms.terms import PEERS
from fedvol_core.utilities.prediction import FEWEST_PEERS

TOGETHER = "form"  # in `errors`, for what is wrong with no one answer
_DAY_FORMATS = ("%d %B %Y", "%d %b %Y", "%Y-%m-%d")  # none can be read in two ways


class Questions:
    """The form for one source, with the `posted` answers or else those that the source suggests."""

    def __init__(self, source: Source, posted: Mapping[str, list[str]] | None) -> None:
        self.source, self.earlier = source, source.terms
        self.errors: dict[str, str] = {}  # by field
        self.left_out: Mapping[str, str] = {}  # columns that drafting did not take, and why
        self.form = Answers(MultiDict(posted)) if posted else Answers(data=suggested(source))
        self._settings: dict[str, Any] = {}
        self._drafting: dict[str, Any] = {}
        if posted:
            self._read_study()
            self._read_rows()
            self._read_privacy()
            self._read_payment()
            self._read_arrangements()

    def terms(self, sample: Upload | None) -> Terms | None:
        """The terms that the answers make, or None with `errors` filled in."""
        if self.errors:
            return None
        settings, target = self.source.settings, self._drafting.get("target")
        try:
            if self.source.columns:
                draft = self.source.draft(DraftOptions(**self._drafting), sample)
                settings, self.left_out = draft.settings, draft.left_out
        except InputError as error:
            is_target = target and quoted(target) in str(error)
            self.errors["target" if is_target else "columns"] = str(error)
            return None
        try:
            check_study(terms := parse_terms(settings | self._settings))
        except InputError as error:
            self.errors[TOGETHER] = str(error)
            return None
        return terms

    def _read_study(self) -> None:
        form = self.form
        if name := self._required(form.name, "Give the study a name."):
            self._set(form.name, name)
        names = [line.strip() for line in _text(form.providers).splitlines() if line.strip()]
        if len(names) > 1:
            self._set(form.providers, names)
        else:
            self.errors["providers"] = "Name at least two providers, one on each line."
        if not (self.earlier.target if self.earlier else self._chosen(form.use) == "prediction"):
            return
        self._settings["judge"] = (judge := _text(form.judge)) or PEERS
        if "providers" in self.errors:
            return
        if judge and judge not in names:
            self.errors["judge"] = f"{quoted(judge)} is not among the providers that you listed."
        elif not judge and not FEWEST_PEERS <= len(names) <= limits.MAX_PEERS:
            self.errors["judge"] = (
                f"Providers can judge one another only if there are {FEWEST_PEERS} to "
                f"{limits.MAX_PEERS}. Name a judge, or change the providers."
            )

    def _read_rows(self) -> None:
        form, columns = self.form, {column.name: column for column in self.source.columns}
        if not columns:
            return
        person = target = kind = None
        if self._chosen(form.several) == "yes":
            person = self._required(form.person, "Choose the column.")
        if form.use.data == "prediction":
            target = self._required(form.target, "Choose the column to predict.")
            if target in columns and columns[target].may_be_classes:
                kind = self._chosen(form.target_kind)
            if target and target == person:
                self.errors["target"] = "That column identifies people. Choose another."
        ticked = {*(form.columns.data or ())}.intersection(columns) - {person, target}
        if not ticked:
            self.errors["columns"] = "Tick at least one column, besides any that you chose above."
        self._drafting |= {
            "person": person,
            "target": target,
            "target_kind": kind,
            "include": [name for name in ticked if columns[name].left_out],
            "leave_out": [name for name in columns if name not in ticked],
        }

    def _read_privacy(self) -> None:
        form = self.form
        if self.earlier:
            trusts, epsilon = self.earlier.trust_coordinator, self.earlier.epsilon
        else:
            trusts, epsilon = self._chosen(form.privacy) == "trusted", None
            self._drafting["trust_coordinator"] = trusts
            if form.privacy.data == "other" and self._required(form.epsilon, "Give a number."):
                self._set(form.epsilon, _number(form.epsilon, float))
                epsilon = self._settings.get("epsilon")
        if trusts and not form.accept_trust.data:
            self.errors["accept_trust"] = "Tick this to go on, or make the study private."
        if epsilon and epsilon > DEFAULT_EPSILON and not form.accept_weak.data:
            self.errors["accept_weak"] = (
                f"An epsilon of {epsilon:g} protects less than the recommended "
                f"{DEFAULT_EPSILON:g}. Tick this to go on with it."
            )

    def _read_payment(self) -> None:
        form = self.form
        self._settings |= dict.fromkeys(("budget", "currency", *PARTS))
        self._drafting["for_payment"] = paid = self._chosen(form.paid) == "yes"
        if not paid:
            return
        if amount := self._required(form.budget, "Give the amount, such as 10000."):
            try:
                cents_of(amount, "The amount")  # stricter than the terms, for which 10.000 is ten
                self._set(form.budget, amount)
            except InputError as error:
                self.errors["budget"] = str(error)
        if currency := self._required(form.currency, "Give the currency, such as EUR."):
            self._set(form.currency, currency.upper())
        left = Decimal(100)
        for key in PARTS:
            text = _text(form[key]).removesuffix("%").strip() or "0"
            if re.fullmatch(r"[0-9]{1,3}(\.[0-9]{1,10})?", text) and Decimal(text) <= left:
                self._settings[key], left = float(Decimal(text) / 100), left - Decimal(text)
            else:
                rest = ", which is what the base leaves" * (left < 100)
                self.errors[key] = f"Write a percentage from 0 to {left}{rest}."

    def _read_arrangements(self) -> None:
        form = self.form
        self._settings["review"] = form.review.data
        self._settings["publish"] = "all" if form.publish.data else "own"
        first, last = days = [self._day(form[key]) for key in DATES]
        for key, day in zip(DATES, days, strict=True):
            earlier: datetime | None = getattr(self.earlier, key, None)
            self._settings[key] = earlier if earlier and earlier.date() == day else day  # its hour
        if first and last and self._settings["enrol_by"] is first and first >= last:
            self.errors["enrol_by"] = "Choose a day before the last day of the study."
        for key in TEXTS:
            self._set(form[key], _text(form[key]) or None)
        kept = _number(form.retention_days, int)
        self._set(form.retention_days, False if str(kept).lower() == "never" else kept)

    def _set(self, field: Field, value: object) -> None:
        """Make the setting of the field's name, if terms that have nothing else could have it."""
        try:
            parse_terms({"name": "study", "columns": ["x"], field.name: value}, "the list")
            self._settings[field.name] = value
        except InputError as error:
            self.errors[field.name] = str(error).replace(f"In the list, {field.name}", "This")

    def _required(self, field: Field, request: str) -> str:
        if not (text := _text(field)):
            self.errors[field.name] = request
        return text

    def _chosen(self, field: Field) -> str:
        return self._required(field, "Choose an answer.")

    def _day(self, field: Field) -> date | None:
        if not (text := _text(field)):
            return None
        self.errors[field.name] = (
            f"Write a real day with its month and year, such as 30 June 2030, not {quoted(text)}."
        )
        for spelling in _DAY_FORMATS:
            with suppress(ValueError):
                day = datetime.strptime(text, spelling).replace(tzinfo=UTC).date()
                if day >= datetime.now(UTC).date():
                    del self.errors[field.name]
                    return day
                self.errors[field.name] = "That day has passed. Choose a later one, or none."
        return None


def _text(field: Field) -> str:
    return str(field.data or "").strip()


def _number(field: Field, read: Callable[[str], float]) -> float | str | None:
    """Anything else stays text, for the terms' parser to refuse."""
    try:
        return read(_text(field))
    except ValueError:
        return _text(field) or None
