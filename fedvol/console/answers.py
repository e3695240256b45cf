"""The form for a new study, and the answers that it starts with."""

from datetime import UTC, datetime
from typing import Any

from wtforms import (
    BooleanField,
    Form,
    RadioField,
    SelectChoice,
    SelectMultipleField,
    StringField,
    TextAreaField,
)

from fedvol.console.sources import Source
from fedvol.render.figures import day
from fedvol_core.terms.defaults import RETENTION_DAYS
from fedvol_core.utilities import utility_of

DATES = ("enrol_by", "deadline")
TEXTS = ("operator", "purpose")
PARTS = ("equal_part", "rows_part")


def _either(label: str, **answers: str) -> RadioField:
    choices = [SelectChoice(*pair) for pair in answers.items()]
    return RadioField(label, choices=choices, validate_choice=False)


class Answers(Form):
    """Every field holds text as it was typed, so that a page with errors can give it back."""

    name = StringField("What is the study called?")
    providers = TextAreaField("Who provides data?")
    use = _either(
        "What should a share reward?",
        variety="The variety that each table adds to the pool",
        prediction="How much each table helps to predict one column",
    )
    target = StringField("Which column is predicted?")
    target_kind = _either(
        "That column holds a few whole numbers. What are they?",
        category="Codes for classes, such as kinds of stroke",
        number="A quantity, such as a count",
    )
    judge = StringField("Which provider holds a trusted sample to judge by?")
    several = _either(
        "Can one person have several rows?",
        no="No: each has one row, or the rows are not about people",
        yes="Yes, such as one for each visit",
    )
    person = StringField("Which column identifies a person?")
    columns = SelectMultipleField("Which columns count?", validate_choice=False)
    privacy = _either(
        "How are the rows protected?",
        private="Private (recommended)",
        other="Private, with more or less noise",
        trusted="Not private: the sites trust the operator",
    )
    epsilon = StringField("Which epsilon?")
    accept_weak = BooleanField("If it is larger than is recommended, I accept the weaker privacy")
    accept_trust = BooleanField("I accept that rows can be worked out from what the sites send")
    paid = _either("Is money paid?", no="No", yes="Yes")
    budget = StringField("How much is divided?")
    currency = StringField("In which currency?")
    equal_part = StringField("What percentage is a base, the same for every provider?")
    rows_part = StringField("What percentage is paid by the row?")
    review = BooleanField("I check the result before the providers get it")
    publish = BooleanField("Each provider sees everyone's share, and not only its own")
    enrol_by = StringField("Last day to enrol")
    deadline = StringField("Last day of the study")
    operator = StringField("Who runs the study, and how can a site reach them?")
    purpose = StringField("What is its purpose?")
    retention_days = StringField("For how many days is what the sites sent kept?")


def suggested(source: Source) -> dict[str, Any]:
    """A question that only the user can answer is left open."""
    if not (terms := source.terms):
        return dict.fromkeys(PARTS, "0") | {
            "columns": [column.name for column in source.columns if not column.left_out],
            "privacy": "private",
            "review": True,
            "retention_days": RETENTION_DAYS,
        }
    dates = {key: when for key in DATES if (when := getattr(terms, key))}
    return (
        {key: getattr(terms, key) for key in ("budget", "currency", *TEXTS)}
        | {key: f"{100 * getattr(terms, key):.12g}" for key in PARTS}
        | {k: day(when.timestamp()) for k, when in dates.items() if when > datetime.now(UTC)}
        | {
            "name": source.settings.get("name"),
            "providers": "\n".join(terms.providers),
            "judge": utility_of(terms).judge,
            "paid": "yes" if terms.budget else "no",
            "review": terms.review or not terms.budget,  # money may be added now
            "retention_days": terms.retention_days or "never",
            "publish": terms.publish == "all",
        }
    )
