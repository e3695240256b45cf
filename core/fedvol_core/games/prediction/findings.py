"""What a valuation by prediction finds beside the shares. A warning names no provider."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.games.pool import Pool
from fedvol_core.games.prediction.game import PredictionGame, unhelped
from fedvol_core.games.solving import Solution
from fedvol_core.games.valuation import CANCELLED, Scoring, Valuation
from fedvol_core.games.work import Work
from fedvol_core.notes import Note

# On n rows, a fit that knows nothing scores over this / n less than one time in twenty.
CHANCE = 3.0


def with_scores(
    pool: Pool, game: PredictionGame, found: Solution, valuation: Valuation, work: Work
) -> Valuation:
    """`valuation` with the scores, and their warnings. The pool adds the errors and draws."""
    scoring = work.here(_scoring, pool, game, found.values)
    warnings = [*_model_warnings(pool, game), *_judge_warnings(pool, game, found.values)]
    return replace(valuation, scoring=scoring, warnings=[*valuation.warnings, *warnings])


def _scoring(pool: Pool, game: PredictionGame, semivalues: Floats) -> Scoring:
    judges = game.rows - game.among_peers  # of each player
    return Scoring(
        score=game.score,
        alone=pool.by_provider(game.values(np.eye(game.players)).sum(axis=0) / judges),
        added=pool.by_provider(game.last_values()[0].sum(axis=0) / judges),
        data_error=np.zeros(len(pool.profiles)),
        pots=game.pots(semivalues) if game.among_peers else None,
        values=semivalues,
        redrawn=semivalues[None],
    )


def _model_warnings(pool: Pool, game: PredictionGame) -> Iterator[Note]:
    utility, features = game.scores.utility, game.scores.features
    if features != utility.features:
        facts = {
            "features": game.dimension,
            "wanted": game.dimension + utility.width - features.width,
            "rows": utility.least_rows(utility.features),
            "linear": not features.can_flatten,
        }
        yield Note("model-shrunk", facts)


def _judge_warnings(pool: Pool, game: PredictionGame, semivalues: Floats) -> Iterator[Note]:
    if game.among_peers:
        yield Note("peers-as-judges")
    if judges := int(unhelped(semivalues).sum()):
        yield Note("judges-unhelped", {"judges": judges, "of": game.rows})
    if judges == game.rows:
        return
    if game.score <= np.mean(CHANCE / game.scores.tables[game.scores.judges, 0, 0]):
        yield Note("unsteady-shares", {"cause": "predicts-nothing", "value": pool.terms.value})
    elif not game.among_peers and np.abs(semivalues).sum() > CANCELLED * semivalues.sum():
        yield Note("unsteady-shares", {"cause": "cancel", "value": pool.terms.value})
