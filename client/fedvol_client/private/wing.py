"""A provider's checks before a private study."""

from fedvol_client.private.rounds import PrivateRounds
from fedvol_client.session.wing import Wing
from fedvol_client.summary import Table
from fedvol_client.summary.copies import check_not_padded
from fedvol_core.errors import InputError, quoted
from fedvol_core.private.mode import PrivateMode
from fedvol_core.private.scaling.stage import too_wide
from fedvol_core.utilities import utility_of
from fedvol_core.utilities.scale import pooled_scale


class PrivateWing(Wing):
    rounds = PrivateRounds

    def check_table(self, table: Table, name: str) -> None:
        """Refuse what would spoil a study only once everyone's privacy is spent."""
        if name == utility_of(table.terms).judge and _has_one_target(table):
            raise InputError(
                f"The judge {quoted(name)} has one value of {quoted(table.terms.target_name)} "
                "throughout, so it cannot tell a good fit from a bad one. Give it a larger sample. "
                "Nothing was sent."
            )
        check_not_padded(table, name)
        PrivateMode(table.terms).script.check_rows(table.distinct_rows, name)

    def rehearse(self, table: Table, name: str) -> list[str]:
        self.check_table(table, name)
        return self.advice(table)

    def advice(self, table: Table) -> list[str]:
        """A site knows only its own size, so it cannot refuse terms that are too wide for it."""
        (first,), providers = PrivateMode(table.terms).admit(), max(len(table.terms.providers), 2)
        if wide := too_wide(first, providers * table.rows, providers):
            fate = "the study will end early, or give only rough shares"
            return [f"If the other tables are like yours, {fate}. {wide}"]
        if _has_one_target(table):
            return [
                f"Your table has one value of {quoted(table.terms.target_name)} throughout. If the "
                "other tables do too, the shares will be only noise. Check how the column is read."
            ]
        return []


def _has_one_target(table: Table) -> bool:
    if not (table.terms.target and table.rows):
        return False
    return not pooled_scale([table.moments]).deviation[table.terms.grid_width :].any()
