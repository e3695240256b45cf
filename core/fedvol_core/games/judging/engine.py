"""A judged study's valuation, from start to finish."""

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.games import cost, notes
from fedvol_core.games.findings import Scoring, Valuation
from fedvol_core.games.judging import pots, values
from fedvol_core.games.judging.game import LEAST_SCORE, JudgedGame
from fedvol_core.games.judging.overlap import merge_error
from fedvol_core.games.judging.resampling import data_error
from fedvol_core.games.judging.solving import solve
from fedvol_core.games.work import Work
from fedvol_core.notes import Note
from fedvol_core.trusted.ledger import Ledger


def value_judged(ledger: Ledger, work: Work) -> Valuation:
    """The shares of a study whose coalitions are scored by judges, with their errors."""
    terms, game = ledger.terms, work.part(0, 0.02).here(JudgedGame, ledger)
    found = solve(game, terms, work.part(0.02, 0.8))
    parts, by_account = pots.pots(found.values, game.peers), game.by_account

    shares, sampling_error = by_account(parts.mean(axis=0)), by_account(found.error)
    alone, added = work.part(0.8, 0.85).here(_scores, game)
    of_data = work.part(0.85, 1).here(data_error, game, terms)
    errors = by_account(merge_error(ledger, game.players, of_data))

    warnings = [*game.measure.column_warnings(ledger), *_judge_warnings(game, found.values)]
    if shares.min() < notes.NEGATIVE:
        warnings.append(Note("some-share-negative"))
    if found.error.max() > (tolerance := cost.tolerance_of(terms, game.providers)):
        warnings.append(notes.stopped_short_warning(found.evaluations, tolerance))
    if errors.any():
        warnings += notes.approximation_warnings(errors, ledger)
    flags = [
        notes.negative_share(share, error, "worse-for-judge")
        for share, error in zip(shares.tolist(), sampling_error + errors, strict=True)
    ]
    return Valuation(
        shares=shares,
        shares_by_utility={game.measure.utility.name: shares},
        sampling_error=sampling_error,
        merge_error=errors,
        approximate=bool(errors.any()),
        method=found.method,
        evaluations=found.evaluations,
        dimension=game.dimension,
        log_robust_volume=-np.inf,
        log_robust_volumes=np.full(len(shares), -np.inf),
        warnings=warnings,
        flags=flags,
        scoring=Scoring(
            score=game.score,
            alone=by_account(alone),
            added=by_account(added),
            data_error=by_account(of_data),
            pots=parts if game.peers else None,
        ),
    )


def _scores(game: JudgedGame) -> tuple[Floats, Floats]:
    """(P,) each player's R² alone, and what it adds last: means over the judges but itself."""
    judges = game.judges - game.peers
    return values.first_values(game).sum(0) / judges, values.last_values(game).sum(0) / judges


def _judge_warnings(game: JudgedGame, found: Floats) -> list[Note]:
    warnings = [Note("peers-as-judges")] if game.peers else []
    if unhelped := int(pots.unhelped(found).sum()):
        warnings.append(Note("judges-unhelped", {"judges": unhelped, "of": game.judges}))
    if unhelped == game.judges:
        return warnings
    if game.score <= LEAST_SCORE:
        warnings.append(Note("pool-predicts-nothing"))
    elif not game.peers and np.abs(found).sum() > notes.CANCELLED * found.sum():
        warnings.append(Note("scores-cancel"))
    return warnings


def judged_shares(ledger: Ledger) -> tuple[Floats, Floats]:
    """(M,) shares and their sampling errors, without the cost of the rest of a valuation."""
    game = JudgedGame(ledger)
    found = solve(game, ledger.terms, Work(lambda done: None))
    return game.by_account(pots.shares_of(found.values, game.peers)), game.by_account(found.error)
