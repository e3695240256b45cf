import click

from fedvol.commands._operator import Connect, operator_options
from fedvol.commands._outputs import Outputs, output_options


@click.command()
@click.argument("name")
@operator_options()
@click.option("--sensitivity", is_flag=True, help="Also vary the utility and the columns.")
@output_options
def result(name: str, connect: Connect, sensitivity: bool, outputs: Outputs) -> None:
    """Print a finished study's result."""
    outputs.check()
    with connect() as operator:
        found = operator.result(name)
    if sensitivity:
        found = found.with_sensitivity()
    outputs.emit(found)
