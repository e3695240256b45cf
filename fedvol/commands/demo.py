import click

from fedvol.api.demo import demo_rows
from fedvol.render.terminal import print_table, say


@click.command("demo")
def command() -> None:
    """Value five made-up providers, two of which cheat."""
    say("Five providers, each with 400 distinct rows, and a coordinator, over loopback TLS.\n")
    headings = ["provider", "submits", "rows", "plain volume pays", "robust volume pays"]
    print_table(headings, demo_rows(), left=(0, 1))
    say(
        "\nPlain volume rewards the copier. Robust volume pays it like an honest provider.\n"
        "Resold rows count once, and east and the reseller split them: who was first is unknown.\n"
        "The coordinator saw no row. Now try your own tables: fedvol simulate A.csv B.csv"
    )
