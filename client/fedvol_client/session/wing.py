"""What the rest of the client asks of a mode. `wing_of` chooses by a study's terms."""

from typing import ClassVar

from fedvol_client.session.rounds import Rounds
from fedvol_client.session.state import State
from fedvol_client.summary import Table
from fedvol_core.terms import Terms


class Wing:
    """A mode's rounds, and its checks before them. No check sends anything."""

    rounds: ClassVar[type[Rounds]]

    def screened(self, table: Table) -> Table:
        """The rows that the mode uses. The result takes the place of the table given."""
        return table

    def check_without_trust(self, terms: Terms) -> None:
        """Raise InputError if the mode needs the site to say that it trusts the coordinator."""

    def check_terms(self, terms: Terms, accepted_min_group: int | None) -> None:
        """Raise InputError if this client cannot enrol under the terms."""

    def check_table(self, table: Table, name: str) -> None:
        """Raise InputError if the provider of this name cannot enrol with the table."""

    def advice(self, table: Table) -> list[str]:
        """What a provider with this table should hear of the terms before it consents."""
        return []

    def rehearse(self, table: Table, name: str) -> list[str]:
        """The risks that later rounds would warn of. Raises InputError if one would decline."""
        return []

    def check_history(self, table: Table, state: State) -> None:
        """Raise InputError if answers would give rows away beside the folder's earlier ones."""
