"""Warnings for everyone and flags for one provider. A warning names no provider."""

import numpy as np

from fedvol_core.arrays import Floats, Ints
from fedvol_core.cells.ledger import Ledger
from fedvol_core.errors import InputError, listed
from fedvol_core.results.result import Flag
from fedvol_core.terms import Terms
from fedvol_core.valuation.frame import COLLINEAR, NEARLY_COLLINEAR
from fedvol_core.valuation.game import SINGULAR, Game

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

APPROXIMATION = (
    "Providers share cells, and their blocks do not say exactly what lies in each, so the shares "
    "approximate those of the pooled rows. Each provider's merge_error estimates by how much."
)


def column_warnings(ledger: Ledger, game: Game) -> list[str]:
    """Constant columns, collinear columns and a fixed α that is too large."""
    terms, frame, warnings = ledger.terms, game.frame, []
    constant = np.flatnonzero(ledger.scale.deviation[: terms.grid_width] == 0)
    if len(constant):
        names = listed([terms.features[index] for index in constant])
        warnings.append(f"Left out for being constant across all providers: {names}.")
    rank = frame.rank(COLLINEAR)
    if rank < len(frame.features) and rank == game.dimension:
        names = listed(_involved(ledger, frame.features, frame.directions[:, rank:]))
        warnings.append(
            f"The columns {names} are collinear: some follow from the others. The tables are "
            f"valued in {rank} dimensions instead of {len(frame.features)}."
        )
    cells = int(ledger.overlap.set_cells.sum())
    if terms.alpha and terms.alpha * cells > 1:
        warnings.append(
            f"alpha = {terms.alpha:g} is more than 1 over the number of occupied cells, so the "
            "product of ρ drowns the volume and the shares mostly count cells. Leave alpha out "
            "to get the default."
        )
    return warnings


def nearly_collinear_warning(ledger: Ledger, game: Game) -> str:
    frame = game.frame
    thin = frame.directions[:, frame.rank(NEARLY_COLLINEAR) : game.dimension]
    return (
        f"The columns {listed(_involved(ledger, frame.features, thin))} are nearly collinear, and "
        f"a share moves by more than {NEARLY_COLLINEAR_MOVE} without the thin directions between "
        "them. Noise or coarser rounding in those columns may be earning the extra share. Leave "
        f"one of them out, or set components = {frame.rank(NEARLY_COLLINEAR)}."
    )


def share_warnings(terms: Terms, shares: dict[str, Floats]) -> list[str]:
    """Utilities that disagree, and negative shares."""
    warnings = []
    gap = np.abs(shares["volume"] - shares["per-dimension"]).max()
    if gap > UTILITY_GAP and not terms.target:
        warnings.append(
            f"The volume and per-dimension utilities give shares that differ by more than "
            f'{UTILITY_GAP}. "volume" is the published measure and fits a few columns; with many '
            'it pays everyone nearly alike. "per-dimension" grows in step with the number of '
            "distinct rows, and fits wide tables or very unequal providers."
        )
    if shares[terms.utility].min() < NEGATIVE:
        warnings.append(
            "At least one share is negative. It is reported as it is; payouts count it as 0 and "
            "scale the others to the budget."
        )
    return warnings


def sum_warnings(terms: Terms, values: Floats) -> list[str]:
    """Values, relative to the grand coalition's worth, whose sum is a poor thing to divide by."""
    advice = "" if terms.value == "shapley" else ' Use value = "shapley" for steadier ones.'
    if np.abs(values).sum() > CANCELLED * values.sum():
        cause = "Positive and negative values mostly cancel"
    elif terms.value == "leave-one-out" and values.sum() < REPLACEABLE:
        cause = f"What each provider adds last sums to under {REPLACEABLE:.0%} of the whole"
    else:
        return []
    return [f"{cause}, so small differences decide the shares.{advice}"]


def approximation_warnings(merge_error: Floats) -> list[str]:
    if merge_error.max() <= ROUGH / len(merge_error):
        return [APPROXIMATION]
    return [
        APPROXIMATION,
        f"Some merge_error exceeds {ROUGH:.0%} of the mean share, so these shares are rough. If "
        "different rows fall into the same cells, a smaller omega or more columns would part them. "
        "If providers hold copies of the same rows, a smaller min_group would help.",
    ]


def stopped_short_warning(evaluations: int, tolerance: float) -> str:
    return (
        f"Sampling stopped after {evaluations:,} evaluations with some sampling_error above the "
        f"tolerance of {tolerance:.2g}. Set a higher max_evaluations for closer shares."
    )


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
) -> list[list[Flag]]:
    """Each provider's flags. `errors` is how far each share may be from the true one."""
    return [
        _provider_flags(ledger, game, provider, float(share), error, log_alone)
        for provider, (share, error, log_alone) in enumerate(
            zip(shares, errors, log_volumes, strict=True)
        )
    ]


def _provider_flags(
    ledger: Ledger, game: Game, provider: int, share: float, error: float, log_alone: float
) -> list[Flag]:
    flags = []
    if log_alone == -np.inf:
        flags.append(_worth_zero(ledger, game, provider))
    elif not game.ridge and (columns := _unvaried(ledger, game, provider)):
        message = (
            f"Its rows all have the same value in {listed(columns)}. Alone, it has no spread "
            "there: only that value's distance from the pooled mean keeps its volume above 0."
        )
        flags.append(Flag("constant-alone", message, {"columns": columns}))
    if share < NEGATIVE:
        message = f"Its share is negative{_why_negative(game, share + error)}. It is paid nothing."
        flags.append(Flag("negative-share", message, {"share": share}))
    return flags


def _why_negative(game: Game, highest: float) -> str:
    if highest >= 0:
        return (
            ", but by less than its sampling_error and merge_error together, so its true share "
            "may well be positive"
        )
    if game.utility == "regression":
        return ": on average, its rows make the fit to all providers' cells worse"
    return (
        ": on average, its rows pull the means of shared cells together, which a smaller omega "
        "lessens"
    )


def _worth_zero(ledger: Ledger, game: Game, provider: int) -> Flag:
    frame, side = game.frame, game.dimension
    gram = ledger.blocks.gram[ledger.blocks.owner == provider].sum(axis=0)
    eigenvalues, vectors = np.linalg.eigh(frame.whitening.T @ gram @ frame.whitening)
    missing = max(1, int((eigenvalues <= SINGULAR).sum()))
    flat = frame.directions[:, :side] / np.sqrt(frame.eigenvalues[:side]) @ vectors[:, :missing]
    columns = _involved(ledger, frame.features, np.linalg.qr(flat)[0])
    cause = (
        f"it has fewer cells than the {side} dimensions of {listed(columns)}"
        if game.holdings.provider_cells[provider] < side
        else f"its rows are constant or collinear in {listed(columns)}"
    )
    return Flag(
        "worth-zero-alone",
        f"Alone, its volume is 0: {cause}. It still earns a share for what it adds to others. "
        "A small ridge in the terms would give it a volume of its own.",
        {"columns": columns, "dimensions_spanned": side - missing},
    )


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
