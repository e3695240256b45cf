"""The one place in the client that knows both wings."""

from fedvol_client.private.rounds import PrivateRounds
from fedvol_client.retired import RetiredRounds
from fedvol_client.session.rounds import Rounds
from fedvol_client.summary import Table
from fedvol_client.trusted.rounds import TrustedRounds
from fedvol_client.trusted.withholding import withheld_from
from fedvol_core.modes import mode_of

# By the mode's name.
ROUNDS: dict[str, type[Rounds]] = {
    "private": PrivateRounds,
    "trusted": TrustedRounds,
    "retired": RetiredRounds,
}


def screened(table: Table) -> Table:
    """The rows that the table's mode uses. Only a trusted study needs any withheld."""
    return withheld_from(table) if mode_of(table.terms).name == "trusted" else table
