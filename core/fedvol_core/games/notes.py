"""Warnings for everyone and flags for one provider. A warning names no provider."""

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.errors import InputError
from fedvol_core.games.game import Game
from fedvol_core.games.semivalues import semivalue_of
from fedvol_core.notes import Note
from fedvol_core.terms import Terms
from fedvol_core.trusted.ledger import Ledger

# The difference in a share that is worth a warning. It is a judgement, not a measurement.
NEARLY_COLLINEAR_MOVE = 0.02
# Of the mean share.
ROUGH = 0.25
# Under this part of every provider's cells and of the mean share, shared cells need no warning.
SLIGHT = 0.01
# Shares whose sizes add up to more than this rest on a sum that is mostly cancelled.
CANCELLED = 3.0
# Of the grand coalition's worth.
REPLACEABLE = 0.01
# Smaller than this, a negative share is rounding.
NEGATIVE = -1e-12


def share_warnings(game: Game, shares: dict[str, Floats]) -> list[Note]:
    """What the utility finds in the shares, and negative ones."""
    warnings = game.measure.share_warnings(shares)
    if shares[game.utility.name].min() < NEGATIVE:
        warnings.append(Note("some-share-negative"))
    return warnings


def sum_warnings(terms: Terms, values: Floats) -> list[Note]:
    """Values, relative to the grand coalition's worth, whose sum is a poor thing to divide by."""
    if np.abs(values).sum() > CANCELLED * values.sum():
        return [Note("values-cancel", {"value": terms.value})]
    if semivalue_of(terms).last_only and values.sum() < REPLACEABLE:
        return [Note("providers-replaceable", {"value": terms.value, "fraction": REPLACEABLE})]
    return []


def approximation_warnings(merge_error: Floats, ledger: Ledger) -> list[Note]:
    """Warnings for shares that merged blocks may have moved by (M,) `merge_error`."""
    cells = np.array([account.cells for account in ledger.accounts])
    few_shared = (ledger.overlap.shared_cells(len(cells)) < SLIGHT * cells).all()
    if few_shared and merge_error.max() < SLIGHT / len(merge_error):
        return []
    warnings = [Note("approximate-shares")]
    if merge_error.max() > ROUGH / len(merge_error):
        warnings.append(Note("rough-shares", {"fraction": ROUGH}))
    return warnings


def stopped_short_warning(evaluations: int, tolerance: float) -> Note:
    return Note("sampling-stopped", {"evaluations": evaluations, "tolerance": tolerance})


def nothing_to_share(terms: Terms) -> InputError:
    cause = (
        "The others can replace any one provider"
        if semivalue_of(terms).last_only
        else "The coalitions that it weighs are worth next to nothing, or gain nothing"
    )
    return InputError(
        f'With value = "{terms.value}" the providers\' values do not add up to anything positive, '
        f'so they cannot be made into shares. {cause}. Use value = "shapley", which always can.'
    )


def flags(
    ledger: Ledger, game: Game, shares: Floats, errors: Floats, log_alone: Floats
) -> list[list[Note]]:
    """Each provider's flags, given (U, M) `log_alone`. A share may be wrong by its `errors`."""
    found = [game.measure.flags(ledger, i, log_alone[:, i]) for i in range(game.providers)]
    cause = "worse-fit" if game.utility.fits else "shared-cells"
    for own, share, error in zip(found, shares.tolist(), errors, strict=True):
        own += negative_share(share, error, cause)
    return found


def negative_share(share: float, error: float, cause: str) -> list[Note]:
    """The flag for a share below 0, if it is. `cause` applies if `error` cannot explain it."""
    if share >= NEGATIVE:
        return []
    cause = "within-errors" if share + error >= 0 else cause
    return [Note("negative-share", {"share": share, "cause": cause})]
