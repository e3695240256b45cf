"""The one place in the client that knows both wings."""

from fedvol_client.private.wing import PrivateWing
from fedvol_client.retired import RetiredWing
from fedvol_client.session.wing import Wing
from fedvol_client.trusted.wing import TrustedWing
from fedvol_core.modes import mode_of
from fedvol_core.terms import Terms

_WINGS = {"private": PrivateWing(), "trusted": TrustedWing(), "retired": RetiredWing()}


def wing_of(terms: Terms) -> Wing:
    return _WINGS[mode_of(terms).name]
