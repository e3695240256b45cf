"""Warnings for everyone and flags for one provider. A warning names no provider."""

import numpy as np

from fedvol_core.arrays import Floats, Ints
from fedvol_core.cells.ledger import Ledger
from fedvol_core.errors import InputError
from fedvol_core.notes import Note
from fedvol_core.terms import Terms
from fedvol_core.valuation.frame import COLLINEAR, NEARLY_COLLINEAR
from fedvol_core.valuation.game import SINGULAR, Game

# Differences in a share that are worth a warning. Both are a judgement, not a measurement.
UTILITY_GAP = 0.05
NEARLY_COLLINEAR_MOVE = 0.02
# Of the mean share.
ROUGH = 0.25
# Shares whose sizes add up to more than this rest on a sum that is mostly cancelled.
CANCELLED = 3.0
# Of the grand coalition's worth.
REPLACEABLE = 0.01
# Smaller than this, a negative share is rounding.
NEGATIVE = -1e-12


def column_warnings(ledger: Ledger, game: Game) -> list[Note]:
    """Constant columns, collinear columns and a fixed α that is too large."""
    terms, frame, warnings = ledger.terms, game.frame, []
    constant = np.flatnonzero(ledger.scale.deviation[: terms.grid_width] == 0)
    if len(constant):
        names = [terms.features[index] for index in constant]
        warnings.append(Note("constant-columns", {"columns": names}))
    rank = frame.rank(COLLINEAR)
    if rank < len(frame.features) and rank == game.dimension:
        names = _involved(ledger, frame.features, frame.directions[:, rank:])
        facts = {"columns": names, "dimension": rank, "features": len(frame.features)}
        warnings.append(Note("collinear-columns", facts))
    cells = int(ledger.overlap.set_cells.sum())
    if terms.alpha and terms.alpha * cells > 1:
        warnings.append(Note("alpha-too-large", {"alpha": terms.alpha}))
    return warnings


def nearly_collinear_warning(ledger: Ledger, game: Game) -> Note:
    frame, thick = game.frame, game.frame.rank(NEARLY_COLLINEAR)
    names = _involved(ledger, frame.features, frame.directions[:, thick : game.dimension])
    facts = {"columns": names, "move": NEARLY_COLLINEAR_MOVE, "components": thick}
    return Note("nearly-collinear-columns", facts)


def share_warnings(terms: Terms, shares: dict[str, Floats]) -> list[Note]:
    """Utilities that disagree, and negative shares."""
    warnings = []
    gap = np.abs(shares["volume"] - shares["per-dimension"]).max()
    if gap > UTILITY_GAP and not terms.target:
        warnings.append(Note("utilities-disagree", {"gap": UTILITY_GAP}))
    if shares[terms.utility].min() < NEGATIVE:
        warnings.append(Note("some-share-negative"))
    return warnings


def sum_warnings(terms: Terms, values: Floats) -> list[Note]:
    """Values, relative to the grand coalition's worth, whose sum is a poor thing to divide by."""
    if np.abs(values).sum() > CANCELLED * values.sum():
        return [Note("values-cancel", {"value": terms.value})]
    if terms.value == "leave-one-out" and values.sum() < REPLACEABLE:
        return [Note("providers-replaceable", {"value": terms.value, "fraction": REPLACEABLE})]
    return []


def approximation_warnings(merge_error: Floats) -> list[Note]:
    warnings = [Note("approximate-shares")]
    if merge_error.max() > ROUGH / len(merge_error):
        warnings.append(Note("rough-shares", {"fraction": ROUGH}))
    return warnings


def stopped_short_warning(evaluations: int, tolerance: float) -> Note:
    return Note("sampling-stopped", {"evaluations": evaluations, "tolerance": tolerance})


def nothing_to_share(terms: Terms) -> InputError:
    cause = (
        "The others can replace any one provider"
        if terms.value == "leave-one-out"
        else "The coalitions that it weighs are worth next to nothing, or gain nothing"
    )
    return InputError(
        f'With value = "{terms.value}" the providers\' values do not add up to anything positive, '
        f'so they cannot be made into shares. {cause}. Use value = "shapley", which always can.'
    )


def flags(
    ledger: Ledger, game: Game, shares: Floats, errors: Floats, log_volumes: Floats
) -> list[list[Note]]:
    """Each provider's flags. `errors` is how far each share may be from the true one."""
    return [
        _provider_flags(ledger, game, provider, float(share), error, log_alone)
        for provider, (share, error, log_alone) in enumerate(
            zip(shares, errors, log_volumes, strict=True)
        )
    ]


def _provider_flags(
    ledger: Ledger, game: Game, provider: int, share: float, error: float, log_alone: float
) -> list[Note]:
    flags = []
    if log_alone == -np.inf:
        flags.append(_worth_zero(ledger, game, provider))
    elif not game.ridge and (columns := _unvaried(ledger, game, provider)):
        flags.append(Note("constant-alone", {"columns": columns}))
    if share < NEGATIVE:
        cause = _why_negative(game, share + error)
        flags.append(Note("negative-share", {"share": share, "cause": cause}))
    return flags


def _why_negative(game: Game, highest: float) -> str:
    if highest >= 0:
        return "within-errors"
    return "worse-fit" if game.utility == "regression" else "shared-cells"


def _worth_zero(ledger: Ledger, game: Game, provider: int) -> Note:
    frame, side = game.frame, game.dimension
    gram = ledger.blocks.gram[ledger.blocks.owner == provider].sum(axis=0)
    eigenvalues, vectors = np.linalg.eigh(frame.whitening.T @ gram @ frame.whitening)
    missing = max(1, int((eigenvalues <= SINGULAR).sum()))
    flat = frame.directions[:, :side] / np.sqrt(frame.eigenvalues[:side]) @ vectors[:, :missing]
    columns = _involved(ledger, frame.features, np.linalg.qr(flat)[0])
    facts = {
        "columns": columns,
        "dimensions_spanned": side - missing,
        "dimension": side,
        "too_few_cells": bool(game.holdings.provider_cells[provider] < side),
    }
    return Note("worth-zero-alone", facts)


def _unvaried(ledger: Ledger, game: Game, provider: int) -> list[str]:
    """The features that vary in the study but not in this provider's table."""
    moments, features = ledger.accounts[provider].moments, game.frame.features
    spread = np.sqrt(moments.squares[features] / np.maximum(moments.count[features], 1))
    flat = spread <= SINGULAR * ledger.scale.deviation[features]
    return [ledger.terms.features[index] for index in features[flat]]


def _involved(ledger: Ledger, features: Ints, directions: Floats) -> list[str]:
    """The features that take a real part in the span of orthonormal (n, k) directions."""
    weight = np.linalg.norm(directions, axis=1)
    return [ledger.terms.features[index] for index in features[weight >= 0.05 * weight.max()]]
