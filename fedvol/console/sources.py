"""What a new study starts from: a table to draft terms from, or terms that exist."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from wtforms import BooleanField, Form, IntegerField, SelectChoice, SelectField, StringField
from wtforms.validators import Optional

from fedvol.api.drafting.settings import Draft, DraftOptions, draft_terms
from fedvol.api.study_file import settings_from
from fedvol_client.reading import ReadOptions
from fedvol_core.errors import InputError
from fedvol_core.terms import Terms, parse_terms
from fedvol_io.files import file_name
from fedvol_io.scratch import scratch_folder


def _choices(**labels: str) -> list[SelectChoice]:
    return [SelectChoice(*pair) for pair in ({"": "Find out from the file"} | labels).items()]


class Reading(Form):
    """The `ReadOptions` that a message about an uploaded table may ask for, by their names."""

    sheet = StringField("Sheet of the workbook")
    encoding = StringField("Encoding, such as gbk")
    decimal = SelectField("Decimal mark", choices=_choices(point="1.5", comma="1,5"))
    date_order = SelectField("Dates", choices=_choices(dmy="Day first", mdy="Month first"))
    percent = SelectField("12% means", choices=_choices(number="12", fraction="0.12"))
    header_rows = IntegerField("Rows of headings", [Optional()])
    skip_bottom = IntegerField("Rows to skip at the end", [Optional()])
    short_rows = BooleanField("Rows may end early")

    def options(self) -> ReadOptions:
        given = self.data.items()
        return ReadOptions(**{k: value for k, value in given if value != "" and value is not False})


@dataclass(frozen=True)
class Upload:
    """A file from the browser. It is on disk only while it is being read."""

    name: str
    data: bytes = field(repr=False)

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
                error.args = (str(error).replace(str(path), self.name),)
                raise


@dataclass(frozen=True)
class TableSource:
    """A data dictionary or a sample."""

    upload: Upload
    reading: ReadOptions
    is_sample: bool = False

    def draft(self, asked: DraftOptions) -> Draft:
        with self.upload.as_file() as path:
            return draft_terms([path], self.reading, asked)


@dataclass(frozen=True)
class TermsSource:
    """`terms` fill the form in at first. With a `table`, the answers draft them anew."""

    label: str
    terms: Terms
    table: TableSource | None = None
    left_out: tuple[str, ...] = ()  # the table's columns that cannot be valued


def source_from_upload(upload: Upload, reading: ReadOptions) -> TermsSource:
    if upload.name.lower().endswith(".toml"):
        with upload.as_file() as path:
            terms = parse_terms({"name": "study"} | settings_from(path, {}), upload.name)
        return TermsSource(f"the terms in {upload.name}", terms)
    draft = TableSource(upload, reading).draft(DraftOptions())
    table = TableSource(upload, reading, is_sample=not draft.from_dictionary)
    kind = "sample" if table.is_sample else "data dictionary"
    terms = parse_terms(draft.settings)
    return TermsSource(f"the {kind} {upload.name}", terms, table, tuple(draft.left_out))
