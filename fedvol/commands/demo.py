from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import click

from fedvol.api.demo.made_up import write_clinics
from fedvol.api.demo.studies import cheating_rows, clinic_rows
from fedvol.commands._options import FOLDER
from fedvol.render.terminal import print_table, say, working
from fedvol_core.terms.defaults import DEFAULT_EPSILON


@click.command("demo")
@click.option(
    "--write",
    "folder",
    type=FOLDER,
    metavar="DIR",
    help="Only save the clinics' made-up tables in DIR, for the tutorial.",
)
def command(folder: Path | None) -> None:
    """Run three studies on made-up tables."""
    if folder:
        say(f"Wrote {', '.join(path.name for path in write_clinics(folder))} in {folder}.")
        return
    _clinics()
    _cheating()
    say("\nFor the paper's value of your own tables: fedvol simulate A.csv B.csv")
    say("To rehearse a private study: fedvol study init A.csv, and then add --study study.toml")


def _run(studies: Callable[[], Iterable[Sequence[str]]]) -> list[Sequence[str]]:
    with working("Running the studies"):
        return list(studies())


def _clinics() -> None:
    say(
        "1. Two private studies, as you get by default. Four clinics add noise to all that they\n"
        f"send (epsilon = {DEFAULT_EPSILON:g}), so the shares differ a little on every run.\n"
    )
    headings = ["clinic", "has", "variety", "predicting strokes", "flags"]
    print_table(headings, _run(clinic_rows), left=(0, 1, 4))
    say("\nVariety cannot see wrong outcomes. Prediction can, even through the noise.")


def _cheating() -> None:
    say("\n2. The paper's value, with no noise. Five providers have 400 distinct rows each.\n")
    headings = ["provider", "submits", "rows", "plain volume pays", "robust volume pays"]
    print_table(headings, _run(cheating_rows), left=(0, 1))
    say(
        "\nPlain volume rewards the copier. Robust volume pays it like an honest provider.\n"
        "Resold rows count once. East and the reseller split them, as nobody knows who was first."
    )
