from pathlib import Path
from typing import Any

import click

from fedvol.api.drafting.settings import DraftOptions, draft_terms
from fedvol.api.drafting.template import write_terms
from fedvol.commands._help import HeadedCommand, option_under
from fedvol.commands._options import FILE, finer_option, target_kind_option
from fedvol.commands._reading import SOURCE, reading_options
from fedvol.render.terminal import say, working
from fedvol_client.reading import ReadOptions
from fedvol_core.errors import InputError
from fedvol_io.files import write_file

_privacy = option_under("What leaves a site")


@click.command(cls=HeadedCommand)
@click.argument(
    "sample",
    nargs=-1,
    required=True,
    metavar="SAMPLE-OR-DICTIONARY...",
    type=SOURCE,
)
@click.option("--name", default="study", help="The study's name.")
@click.option("--providers", metavar="A,B", default="", help="The providers' names.")
@click.option("--person", metavar="COLUMN", help="Count and protect each person in this column.")
@click.option("--target", metavar="COLUMN", help="Value the tables for predicting this column.")
@click.option(
    "--judge", metavar="NAME", help="The provider that scores the predictions. Default: the peers."
)
@click.option(
    "--output", "-o", type=FILE, default="study.toml", show_default=True, help="Where to write."
)
@_privacy("--private", is_flag=True, help="Add noise to all that providers send. The default.")
@_privacy("--trust-coordinator", is_flag=True, help="Have providers send exact summaries.")
@target_kind_option
@finer_option(
    "--include", multiple=True, metavar="COLUMN", help="Value a column that would be left out."
)
@finer_option("--text", multiple=True, metavar="COLUMN", help="Embed this column of text.")
@finer_option("--for-payment", is_flag=True, help="Write out the protections of a budget.")
@reading_options
def init(
    sample: tuple[Path | str, ...],
    output: Path,
    providers: str,
    reading: ReadOptions,
    **options: Any,
) -> None:
    """Write commented terms from a sample or a data dictionary.

    A dictionary is a spreadsheet with one row for each column, under the headings name, kind, min,
    max and categories, or the one that REDCap exports.
    """
    if output.exists():
        raise InputError(f"{output} already exists. Move it, or pass another --output.")
    names = [provider.strip() for provider in providers.split(",") if provider.strip()]
    asked = DraftOptions(providers=names, **options)
    with working("Reading the files"):
        draft = draft_terms(sample, reading, asked)
    write_file(output, write_terms(draft).encode())
    source = "a data dictionary" if draft.from_dictionary else "a sample of rows"
    say(f"Wrote {output} from {source}. Read and edit it, then pass it to `fedvol study create`.")
    if draft.advice:
        say(draft.advice, style="yellow")
