import click
import tomlkit

from fedvol.commands._operator import Connect, operator_options


@click.command()
@click.argument("name")
@operator_options()
def terms(name: str, connect: Connect) -> None:
    """Print a study's terms, from which a new study can start."""
    with connect() as operator:
        settings = operator.status(name).terms.to_mapping()
    given = {key: value for key, value in settings.items() if value is not None}
    click.echo(tomlkit.dumps(given), nl=False)
