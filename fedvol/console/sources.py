"""What a new study starts from: a table to draft terms from, or terms that exist."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from wtforms import BooleanField, Form, IntegerField, SelectChoice, SelectField, StringField
from wtforms.validators import Optional

from fedvol.api.drafting.settings import Draft, DraftOptions, draft_terms
from fedvol.api.study_file import settings_from
from fedvol_client.reading import ReadOptions
from fedvol_client.reading.dictionary.table import read_dictionary
from fedvol_client.reading.profile import Candidate
from fedvol_core.errors import InputError, quoted
from fedvol_core.terms import Terms, parse_terms
from fedvol_io.files import file_name
from fedvol_io.scratch import scratch_folder

# What a budget changes by default in a trusted study, so that cheating pays less.
_PROTECTIONS = ("utility", "max_influence", "floor", "merge_radius")


def _choice(label: str, **labels: str) -> SelectField:
    choices = [SelectChoice(*pair) for pair in ({"": "Find out from the file"} | labels).items()]
    return SelectField(label, choices=choices)


class Reading(Form):
    """The `ReadOptions` that a message about an uploaded table may ask for, by their names."""

    sheet = StringField("Which sheet holds it?")
    encoding = StringField("What is its encoding, such as cp1250 or gbk?")
    decimal = _choice("How is one and a half written?", point="1.5", comma="1,5")
    date_order = _choice("What comes first in a date?", dmy="The day", mdy="The month")
    percent = _choice("What does 12% stand for?", number="12", fraction="0.12")
    skip_top = IntegerField("How many rows stand above the headings?", [Optional()])
    header_rows = IntegerField("How many rows of headings are there?", [Optional()])
    skip_bottom = IntegerField("How many rows at the end are not data?", [Optional()])
    short_rows = BooleanField("Rows leave off empty values at their end")

    def options(self) -> ReadOptions:
        given = self.data.items()
        return ReadOptions(**{k: value for k, value in given if value != "" and value is not False})

    def asked_for(self, message: str) -> list[str]:
        """The fields that a message names as options, and those that are filled in."""
        return [
            one.name
            for one in self
            if f"--{one.name.replace('_', '-')}" in message or any(one.raw_data or ())
        ]


@dataclass(frozen=True)
class Upload:
    """A file from the browser. It is on disk only while it is being read."""

    name: str
    data: bytes = field(repr=False)
    reading: ReadOptions = field(default_factory=ReadOptions)

    @property
    def is_terms(self) -> bool:
        return self.name.lower().endswith(".toml")

    @contextmanager
    def as_file(self) -> Iterator[Path]:
        with scratch_folder() as folder:
            # The end of the name tells the format, and `file_name` cuts the end off a long one.
            path = Path(folder, f"upload-{file_name(self.name[-16:])}")
            path.write_bytes(self.data)
            try:
                yield path
            except InputError as error:
                # The user knows the file by its name alone.
                error.args = (str(error).replace(str(path), quoted(self.name)),)
                raise


@dataclass(frozen=True)
class Source:
    """Either the `settings` of terms that exist, or the `columns` of a dictionary or a sample."""

    label: str
    settings: dict[str, Any] = field(default_factory=dict)
    columns: list[Candidate] = field(default_factory=list)
    is_sample: bool = False
    repeating: str = ""  # a sample's column that looks like an identifier, and repeats

    @property
    def terms(self) -> Terms | None:
        return parse_terms({"name": "study"} | self.settings) if self.settings else None

    def draft(self, asked: DraftOptions, sample: Upload | None) -> Draft:
        """A sample is read again, since what it may name depends on who counts as a person."""
        if not sample:
            return draft_terms([], ReadOptions(), asked, self.columns)
        with sample.as_file() as path:
            return draft_terms([path], sample.reading, asked)


def source_from_upload(upload: Upload) -> Source:
    with upload.as_file() as path:
        if upload.is_terms:
            settings = settings_from(path, {})
            parse_terms({"name": "study"} | settings, quoted(upload.name))
            return Source(f"the terms in {upload.name}", settings)
        if declared := read_dictionary([path], upload.reading):
            return Source(f"the data dictionary {upload.name}", columns=declared)
        draft = draft_terms([path], upload.reading, DraftOptions(dictionary=False))
    return Source(
        f"the sample {upload.name}",
        columns=[replace(column, levels=()) for column in draft.profiles],
        is_sample=True,
        repeating=draft.values.get("person", ""),
    )


def source_from_study(terms: Terms) -> Source:
    settings = terms.to_mapping()
    if terms.trust_coordinator and not terms.budget:
        # What it left unset stays unset, so that a budget that is added now brings its defaults.
        settings |= {k: None for k in _PROTECTIONS if getattr(terms, k) == getattr(Terms, k)}
    parse_terms(settings, "that study's terms")
    return Source(f"the study {quoted(terms.name)}", settings)
