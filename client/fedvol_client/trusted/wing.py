"""A provider's checks before a trusted study."""

from fedvol_client.session.rounds import file_of
from fedvol_client.session.state import State
from fedvol_client.session.wing import Wing
from fedvol_client.summary import Table
from fedvol_client.summary.copies import check_not_padded
from fedvol_client.trusted import outbox
from fedvol_client.trusted.placing import own_grid
from fedvol_client.trusted.repeats import check_no_repeat
from fedvol_client.trusted.rounds import TrustedRounds
from fedvol_client.trusted.withholding import withheld_from
from fedvol_core.errors import InputError, quoted
from fedvol_core.terms import Terms
from fedvol_core.utilities.scale import pooled_scale


class TrustedWing(Wing):
    rounds = TrustedRounds

    def screened(self, table: Table) -> Table:
        return withheld_from(table)

    def check_without_trust(self, terms: Terms) -> None:
        raise InputError(
            f"The study {quoted(terms.name)} is not private: it asks for exact summaries, from "
            "which its operator could work out some of your rows. Nothing was sent. --dry-run "
            "shows what would leave. If your site accepts that, pass --trust-coordinator (in "
            "Python, trust_coordinator=True). Otherwise ask the operator for a private study."
        )

    def check_terms(self, terms: Terms, accepted_min_group: int | None) -> None:
        outbox.check_terms(terms, accepted_min_group)

    def check_table(self, table: Table, name: str) -> None:
        outbox.check_size(table.distinct_rows, "distinct rows", table, name)
        check_not_padded(table, name)

    def rehearse(self, table: Table, name: str) -> list[str]:
        grid = own_grid(table) if table.rows else None
        outbox.check_size(len(grid) if grid else 0, "cells", table, name)
        check_not_padded(table, name)
        return outbox.table_risks(table, grid, pooled_scale([table.moments])) if grid else []

    def check_history(self, table: Table, state: State) -> None:
        if not (state.is_enrolled or state.has(file_of("blocks"))):  # or no new rows can leave
            check_no_repeat(state, table)
