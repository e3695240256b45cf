from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import click

from fedvol.api.demo.made_up import write_clinics
from fedvol.api.demo.studies import cheating_rows, private_rows, task_rows
from fedvol.commands._options import FOLDER
from fedvol.render.terminal import print_table, say, working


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
    _cheating()
    _task()
    _privacy()
    say("\nNow try your own tables: fedvol simulate A.csv B.csv")


def _run(studies: Callable[[], Iterable[Sequence[str]]]) -> list[Sequence[str]]:
    with working("running-studies"):
        return list(studies())


def _cheating() -> None:
    say("1. Paying for variety. Five providers have 400 distinct rows each, and two cheat.\n")
    headings = ["provider", "submits", "rows", "plain volume pays", "robust volume pays"]
    print_table(headings, _run(cheating_rows), left=(0, 1))
    say(
        "\nPlain volume rewards the copier. Robust volume pays it like an honest provider.\n"
        "Resold rows count once. East and the reseller split them, as nobody knows who was first."
    )


def _task() -> None:
    say("\n2. Paying for a task. Four clinics help to predict strokes in a registry's sample.\n")
    headings = ["clinic", "has", "rows", "variety pays", "prediction pays"]
    print_table(headings, _run(task_rows), left=(0, 1))
    say("\nVariety cannot see wrong outcomes. Prediction pays for what the rows teach a model.")


def _privacy() -> None:
    say("\n3. Keeping patients private. The clinics add noise to all that they send.\n")
    print_table(["clinic", "no noise", "epsilon = 1", "± noise"], _run(private_rows), left=(0,))
    say("\nThese are shares of variety. The noise is new on every run.")
