"""A provider's checks before a private study."""

from fedvol_client.private.rounds import PrivateRounds
from fedvol_client.session.wing import Wing


class PrivateWing(Wing):
    rounds = PrivateRounds
