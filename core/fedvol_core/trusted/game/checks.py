"""Whether exact Gram matrices can have come from the table that their sender described."""

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.errors import ProtocolError
from fedvol_core.terms import Terms
from fedvol_core.utilities import utility_of
from fedvol_core.utilities.influence import fills_gaps
from fedvol_core.utilities.ramps import LIMIT
from fedvol_core.utilities.scale import Moments, Profile, Scale

# Relative to the largest eigenvalue: what rounding can take from the smallest.
EIGENVALUE_ROUNDING = 1e-9
# How far a sum of squares may exceed its bound through rounding.
SPREAD_SLACK = 1.001


def check_grams(terms: Terms, grams: Floats, sender: Profile, scale: Scale) -> None:
    """Raise ProtocolError unless they can. `grams` is (B, w, w): all of one provider's blocks."""
    utility = utility_of(terms)
    features, squares = utility.features_of(grams.shape[1]), np.diagonal(grams.sum(axis=0))
    distinct = sender.moments.count.max()
    if utility.is_judged and not distinct - 0.5 < squares[0] < sender.rows + 0.5:
        raise ProtocolError("The Gram matrix counts other rows than the provider sent.")
    has_copies = utility.is_judged and sender.rows > distinct

    spectra = np.linalg.eigvalsh(grams)
    if not (spectra[:, 0] >= -EIGENVALUE_ROUNDING * np.abs(spectra[:, -1])).all():
        raise ProtocolError("A Gram matrix is not positive semi-definite.")

    # The moments bound neither the copies of rows nor the values that fill gaps.
    bound, places = SPREAD_SLACK * _most_squares(sender.moments, scale) + 1e-9, features.places
    if not (has_copies or fills_gaps(terms) or (squares[places] <= bound)[places >= 0].all()):
        raise ProtocolError(
            "The Gram matrices hold more spread than the moments that the provider enrolled with."
        )
    ramps = np.setdiff1d(np.arange(1, features.width), places)
    if not (squares[ramps] <= SPREAD_SLACK * LIMIT**2 * squares[0]).all():
        raise ProtocolError("The Gram matrices hold more spread than ramps can have.")


def _most_squares(moments: Moments, scale: Scale) -> Floats:
    """(d,) the largest sum of z² over a table's cells.

    A cell's mean is no farther out than its farthest row, so the rows' moments bound the sum. The
    spacing covers the rounding of a mean that is large beside its deviation.
    """
    unit = np.where(scale.deviation > 0, scale.deviation, np.inf)
    apart = (np.abs(moments.mean - scale.mean) + 4 * np.spacing(np.abs(scale.mean))) / unit
    with np.errstate(over="ignore"):
        between = np.where(moments.count > 0, apart, 0) ** 2 * moments.count
        bound: Floats = moments.squares / unit / unit + between
    return bound
