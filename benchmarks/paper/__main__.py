"""Run the experiments, and redraw the tables and figures of docs/evaluation/paper.md."""

import time
from pathlib import Path

import click

try:
    from benchmarks.paper import agreement, copying, page, performance, theory
except ModuleNotFoundError as error:
    raise SystemExit(f'The experiments need {error.name}. Run: pip install ".[paper]"') from None

ROOT = Path(__file__).resolve().parents[2]
EXPERIMENTS = {
    "performance": performance,
    "agreement": agreement,
    "copying": copying,
    "theory": theory,
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(EXPERIMENTS)))
@click.option(
    "--data",
    type=click.Path(path_type=Path),
    default=ROOT.parent / "shared" / "data",
    envvar="FEDVOL_TEST_DATA",
    help="The folder of public data sets.  [default: ../shared/data]",
)
def main(names: tuple[str, ...], data: Path) -> None:
    """Run the named experiments, or all four, and redraw their parts of the page."""
    if not (data / "expected.json").exists():
        raise click.UsageError(f"{data} does not hold the data sets. Pass --data FOLDER.")
    path = ROOT / "docs" / "evaluation" / "paper.md"
    for name in names or EXPERIMENTS:
        start = time.process_time()
        experiment = EXPERIMENTS[name]
        tables = experiment.report(experiment.measure(data), ROOT / "docs" / "figures")
        path.write_text(page.fill(path.read_text("utf-8"), tables), "utf-8")
        click.echo(f"{name}: {time.process_time() - start:.0f} s of CPU time")


if __name__ == "__main__":
    main()
