"""A provider's checks before a private study."""

from fedvol_client.private.noise import check_installed
from fedvol_client.private.rounds import PrivateRounds
from fedvol_client.session.wing import Wing
from fedvol_core.terms import Terms


class PrivateWing(Wing):
    rounds = PrivateRounds

    def check_terms(self, terms: Terms, accepted_min_group: int | None) -> None:
        check_installed()
