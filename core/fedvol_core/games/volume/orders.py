"""Random orders of arrival, tilted so that the rare ones that matter are seen.

Among a hundred providers, the orders in which three giants all come early are one in a thousand,
yet they can carry most of a value. A sample without them is wrong, and its spread does not show it.
So half of the draws move outstanding providers towards the front, and each order is weighted by how
much more rarely it would have come by chance.
"""

from collections.abc import Callable

import numpy as np

from fedvol_core.arrays import Floats, Ints
from fedvol_core.games.game import Sampler, Samples
from fedvol_core.games.volume.controls import Controls

# A provider stands out with this many times the mean influence.
OUTSTANDING = 6.0
# Among fewer providers, even a short sample has everyone near both ends.
FEWEST_PROVIDERS = 20
# In a tilted draw, its chance to move is this many times its influence, and at most this. Any
# choice is unbiased, because the weights undo it.
MOVE_PER_INFLUENCE, MOST_MOVE = 3, 0.8


class Orders:
    def __init__(self, portions: Floats, without: Floats) -> None:
        """`without` is (M,): the value of all providers but each, under the terms' utility."""
        providers = self._providers = len(without)
        squares = np.array([np.einsum("em,em->m", portions, portions), (1 - without) ** 2])
        influence = (squares / np.maximum(squares.sum(axis=1, keepdims=True), 1e-20)).max(axis=0)
        outstanding = (influence * providers > OUTSTANDING) & (providers >= FEWEST_PROVIDERS)
        self._movers = np.flatnonzero(outstanding)
        self._chances = np.minimum(MOVE_PER_INFLUENCE * influence[outstanding], MOST_MOVE)
        # The first half of an order, its first quarter, and so on down to its first two places.
        self._fronts = 0.5 ** np.arange(1, np.log2(providers))

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Ints, Floats]:
        """(n, M) orders, and the (n,) weight of each together with its reverse: at most 2."""
        times = rng.random((count, self._providers))
        if not len(self._movers):
            return np.argsort(times, axis=1), np.ones(count)
        tilted = rng.random((count, 1)) < 0.5
        moved = tilted & (rng.random((count, len(self._movers))) < self._chances)
        times[:, self._movers] *= np.where(moved, rng.choice(self._fronts, (count, 1)), 1.0)
        theirs = times[:, self._movers]
        density = (self._density(theirs) + self._density(1 - theirs)) / 2
        return np.argsort(times, axis=1), 2 / (1 + density)

    def _density(self, times: Floats) -> Floats:
        """(n,) of the tilted draws at the movers' (n, k) times of arrival; chance alone gives 1."""
        fronts = self._fronts[:, None, None]
        each = 1 - self._chances + self._chances * (times < fronts) / fronts
        result: Floats = each.prod(axis=2).mean(axis=0)
        return result


class OrderSampler(Sampler):
    """A sample is what each provider adds along an order of arrival, and along its reverse."""

    def __init__(
        self,
        walk: Callable[[Ints], tuple[Floats, Floats]],
        orders: Orders,
        controls: Controls,
        size_weights: Floats,
    ) -> None:
        providers = len(size_weights)
        self._walk, self._orders, self._controls = walk, orders, controls
        self._weights = providers * size_weights
        self.first_evaluations, self.evaluations = 1 + 2 * providers, 2 * (providers - 1)

    def draw(self, random: np.random.Generator, count: int) -> Samples:
        forward, weights = self._orders.draw(random, count)
        orders, ranks = np.vstack([forward, forward[:, ::-1]]), np.argsort(forward, axis=1)
        values, cells = self._walk(orders)
        controls = self._by_provider(self._controls.steps(orders, cells), ranks)
        added = self._by_provider(np.diff(values, prepend=0), ranks)
        return Samples(added, controls - self._controls.known, weights)

    def _by_provider(self, steps: Floats, ranks: Ints) -> Floats:
        weighted = steps * self._weights
        paired = (weighted[:, : len(ranks)] + weighted[:, len(ranks) :, ::-1]) / 2
        return np.take_along_axis(paired, ranks[None], axis=2).swapaxes(0, 1)
