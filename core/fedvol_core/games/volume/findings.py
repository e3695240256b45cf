"""What a valuation by volume finds beside the shares. A warning names no provider."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.games.pool import Pool
from fedvol_core.games.semivalues import semivalue_of
from fedvol_core.games.solving import Solution, solve
from fedvol_core.games.valuation import CANCELLED, Valuation
from fedvol_core.games.volume.game import VolumeGame, normalised
from fedvol_core.games.work import Work
from fedvol_core.notes import Note
from fedvol_core.utilities.directions import COLLINEAR, NEARLY_COLLINEAR, Directions
from fedvol_core.utilities.volume import SINGULAR

# The differences in a share that are worth a warning. They are judgements, not measurements.
THIN_MOVE, UTILITY_GAP = 0.02, 0.05
REPLACEABLE = 0.01  # of the worth of all providers
# A feature takes a real part in some directions if it has this much of the largest one's weight.
INVOLVED = 0.05


def with_volumes(
    pool: Pool, game: VolumeGame, found: Solution, valuation: Valuation, work: Work
) -> Valuation:
    """`valuation` with both utilities' shares, the volumes, and their warnings and flags."""
    by_utility = dict(zip(game.volumes.names, map(normalised, found.values), strict=True))
    warnings = [*valuation.warnings, *_column_warnings(pool, game, found, work)]
    gap = np.ptp([*by_utility.values()], axis=0).max()
    paid_by = game.volumes.names[game.volumes.paid]
    if paid_by == "volume" and gap > UTILITY_GAP:  # the other is the remedy
        warnings.append(Note("utilities-disagree", {"gap": UTILITY_GAP}))
    values = found.values[game.volumes.paid]
    if np.abs(values).sum() > CANCELLED * values.sum():
        warnings.append(Note("unsteady-shares", {"cause": "cancel", "value": pool.terms.value}))
    elif semivalue_of(pool.terms).last_only and values.sum() < REPLACEABLE:
        facts = {"cause": "replaceable", "value": pool.terms.value}
        warnings.append(Note("unsteady-shares", facts))
    alone = work.part(1, 1).here(lambda: game.log_alone[0])
    return replace(
        valuation,
        shares_by_utility=by_utility,
        log_robust_volume=game.log_robust_volume,
        log_robust_volumes=alone + game.log_robust_volume,
        warnings=warnings,
        flags=work.part(1, 1).here(_flags, pool, game.volumes.directions, alone),
    )


def _column_warnings(pool: Pool, game: VolumeGame, found: Solution, work: Work) -> Iterator[Note]:
    directions = game.volumes.directions
    rank, features = directions.rank(COLLINEAR), len(directions.places)
    if rank < features and rank == game.dimension:
        names = _involved(pool, directions, directions.vectors[:, rank:])
        yield Note("collinear-columns", {"columns": names, "dimension": rank, "features": features})
    if (thick := directions.rank(NEARLY_COLLINEAR)) < game.dimension:
        # Noise may earn a share in the thin directions, so see whether one moves without them.
        other = pool.with_terms(components=thick, method="auto", tolerance=THIN_MOVE / 10)
        again = solve(work.part(0, 0).here(other.game), other.terms, work)
        moves = np.abs(game.shares(again.values) - game.shares(found.values))
        if (moves - np.hypot(found.error, again.error) > THIN_MOVE).any():
            names = _involved(pool, directions, directions.vectors[:, thick : game.dimension])
            facts = {"columns": names, "move": THIN_MOVE, "components": thick}
            yield Note("nearly-collinear-columns", facts)


def _flags(pool: Pool, directions: Directions, log_alone: Floats) -> list[list[Note]]:
    flags: list[list[Note]] = [[] for _ in pool.profiles]
    if not (worthless := np.flatnonzero(log_alone == -np.inf)).size:
        return flags
    whitening, grams = directions.whitening, pool.grams()
    for provider in worthless:
        eigenvalues, vectors = np.linalg.eigh(whitening.T @ grams[provider] @ whitening)
        side, missing = len(eigenvalues), max(1, int((eigenvalues <= SINGULAR).sum()))
        flat = np.linalg.qr(whitening[directions.places] @ vectors[:, :missing])[0]
        facts = {
            "columns": _involved(pool, directions, flat),
            "dimensions_spanned": side - missing,
            "dimension": side,
            "too_few_cells": pool.profiles[provider].cells < side,
        }
        flags[provider].append(Note("worth-zero-alone", facts))
    return flags


def _involved(pool: Pool, directions: Directions, vectors: Floats) -> list[str]:
    """The features that take a real part in the span of orthonormal (n, k) vectors."""
    weight = np.linalg.norm(vectors, axis=1)
    involved = directions.places[weight >= INVOLVED * weight.max()]
    return [pool.terms.features[index] for index in involved]
