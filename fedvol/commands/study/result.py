from pathlib import Path

import click

from fedvol.api.operator import Operator
from fedvol.commands._options import coordinator_state
from fedvol.commands._outputs import Outputs, output_options


@click.command()
@click.argument("name")
@coordinator_state
@click.option("--sensitivity", is_flag=True, help="Also vary the utility and the columns.")
@output_options
def result(name: str, state: Path, sensitivity: bool, outputs: Outputs) -> None:
    """Print a finished study's result."""
    outputs.check()
    with Operator(state) as operator:
        found = operator.result(name)
    if sensitivity:
        found = found.with_sensitivity()
    outputs.emit(found)
