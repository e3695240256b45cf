"""How far a private study's noise would move the payouts, tried on tables made from a sample.

The noise here protects nobody, so it is seeded, and the same sample gives the same figures.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from fedvol.analysis.private_replay import AddNoise, replayed
from fedvol_client.summary import Table
from fedvol_core.arrays import Floats, Ints
from fedvol_core.games.engine import bare_value, value
from fedvol_core.private.accounting import Noise
from fedvol_core.private.mode import PrivateMode
from fedvol_core.results.payout import part_of, payouts
from fedvol_core.results.split import split_of, starts_from_size
from fedvol_core.terms import Terms
from fedvol_core.utilities import utility_of

RUNS, DEALS = 20, 5  # the rows are dealt to the sites anew so often, since one deal can be lucky
# How far a row that comes again is turned towards another. Less would leave near copies.
TURNS = (np.pi / 8, np.pi / 4)


@dataclass(frozen=True)
class NoiseEffect:
    """What one site could expect. The amounts are None without a budget."""

    name: str
    rows: int
    paid_share: float  # the mean of the runs
    paid_move: float  # noise moved it no further in all runs but one
    payout: Decimal | None
    payout_move: Decimal | None


def noise_effects(
    sample: Table, sizes: Mapping[str, int], terms: Terms, progress: Callable[[float], None]
) -> list[NoiseEffect]:
    """One for each paid site, if every site's rows were like the sample's."""
    random, mode = np.random.default_rng(terms.seed), PrivateMode(terms)

    def paid(tables: Mapping[str, Table], add_noise: AddNoise | None) -> Floats:
        pool = replayed(mode, tables, add_noise)
        return split_of(pool, value(pool) if starts_from_size(terms) else bare_value(pool)).paid

    noisy: list[Floats] = []
    distances = []
    for _ in range(DEALS):
        made = _rows_like(sample, sum(sizes.values()), random)
        dealt = zip(sizes, np.split(made, np.cumsum([*sizes.values()])), strict=False)
        tables = {name: Table.of([rows], terms) for name, rows in dealt}
        exact = paid(tables, None)
        for _ in range(RUNS // DEALS):
            progress(len(noisy) / RUNS)
            noisy.append(paid(tables, seeded_noise(random)))
            distances.append(np.abs(noisy[-1] - exact))
    usual, moves = np.mean(noisy, axis=0).tolist(), np.sort(distances, axis=0)[-2].tolist()
    budget = terms.budget
    amounts = payouts(budget, usual) if budget else [None] * len(usual)
    names = [name for name in sizes if name != utility_of(terms).judge]
    return [
        NoiseEffect(name, sizes[name], share, move, amount, budget and part_of(budget, move))
        for name, share, move, amount in zip(names, usual, moves, amounts, strict=True)
    ]


def seeded_noise(random: np.random.Generator) -> AddNoise:
    """Noise as wide as a client's, for trials only."""

    def add(sums: Ints, noise: Noise) -> Ints:
        return sums + np.rint(random.normal(0, noise.scale, sums.shape)).astype(np.int64)

    return add


def _rows_like(sample: Table, count: int, random: np.random.Generator) -> Floats:
    """The sample's rows in random order. If they run out, they come again, but not as copies.

    The numbers of such a row are mixed with another's, in a way that keeps every covariance.
    """
    rows, counts = sample.in_memory()
    order = random.permutation(np.repeat(np.arange(len(rows)), counts))
    places = np.resize(order, count)
    made, again = rows[places], places[len(order) :]
    filled = np.where(np.isnan(rows), sample.moments.mean, rows)
    is_flag = (np.isin(rows, (0, 1)) | np.isnan(rows)).all(axis=0)
    flags, numbers = np.column_stack([np.ones(len(rows)), filled[:, is_flag]]), filled[:, ~is_flag]
    left = numbers - flags @ np.linalg.lstsq(flags, numbers)[0]
    turn = random.uniform(*TURNS, (len(again), 1))
    other = left[random.integers(len(rows), size=len(again))]
    made[len(order) :, ~is_flag] += (np.cos(turn) - 1) * left[again] + np.sin(turn) * other
    return random.permutation(made)
