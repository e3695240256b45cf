"""What any coalition is worth under the two volumes, as a part of what everyone is."""

from functools import cached_property

import numpy as np

from fedvol_core.arrays import Floats, Ints
from fedvol_core.errors import FedvolError
from fedvol_core.games import cost
from fedvol_core.games.game import Game, Sampler
from fedvol_core.games.semivalues import Semivalue
from fedvol_core.games.volume.controls import Controls
from fedvol_core.games.volume.orders import Orders, OrderSampler
from fedvol_core.utilities import packed
from fedvol_core.utilities.cells import default_alpha
from fedvol_core.utilities.volume import SINGULAR, Volumes

# The numbers in one batch of coalitions' matrices: under half a MiB, which fits a core's own cache.
BATCH_NUMBERS = 60_000
ROUNDING = 1e-11  # relative differences this small are rounding
CONTROL_WORK = 200  # of the control variates, for each arrival


class VolumeGame(Game):
    """Every member's matrix and cells count in full. A mode that finds overlap subclasses this.

    A coalition *holds* a packed, whitened Gram matrix and some *tallies*, of which the first counts
    its cells. A subclass replaces `held`, and either replaces `steps` or sets `steps_work` to
    infinity.
    """

    def __init__(self, volumes: Volumes, portions: Floats, cells: Floats) -> None:
        """(E, P) `portions` sum to the identity. A member adds at least its own to a coalition."""
        self.volumes, self.portions, self._cells = volumes, portions, cells
        self.players, self.rows, self.dimension = len(cells), len(volumes.names), volumes.dimension
        self.work = self.dimension**2 + self.players
        self.steps_work: float = 8 * cost.CALL
        # Whether a player is enough, alone, to keep a coalition above 0.
        self.spanning = packed.exceeds(portions, self.dimension, 2 * SINGULAR).astype(np.float64)

    def held(self, members: Floats) -> tuple[Floats, Floats]:
        """(E, K) matrices and (T, K) tallies."""
        return packed.weighted(self.portions, members), self._cells[None] @ members

    def steps(self, order: Ints) -> tuple[Floats, Floats]:
        """(E, P) and (T, P): what each player adds to `held`, if they arrive in this order."""
        return self.portions, self._cells[None]

    def log_rho(self, tallies: Floats) -> Floats:
        """(K,) the logarithm of Π ρ. Here each cell is taken to have one row."""
        result: Floats = tallies[0] * np.log1p(default_alpha(1) / np.maximum(tallies[0], 1))
        return result

    def cell_values(self, first: Floats) -> Floats:
        """(P,) semivalues of the game that counts cells.

        `first[k]` is the weight of the coalitions that have none of k given other players.
        """
        return self._cells

    def values(self, members: Floats) -> Floats:
        return np.exp(self.logs(members))

    def log_worth(self, members: Floats) -> Floats:
        result: Floats = self.logs(members)[self.volumes.paid]
        return result

    def shares(self, semivalues: Floats) -> Floats:
        return normalised(semivalues[self.volumes.paid])

    def logs(self, members: Floats) -> Floats:
        """(R, K) the logarithms of `values`, which do not underflow; minus infinity for 0."""
        result = np.empty((self.rows, members.shape[1]))
        for batch in self.batches(members.shape[1]):
            inside = members[:, batch]
            result[:, batch] = self.logs_of(*self.held(inside), self.spanning @ inside)
        return result

    def logs_of(self, grams: Floats, tallies: Floats, spanning: Floats) -> Floats:
        """`logs` from what coalitions hold, and (K,) how many `spanning` members each has."""
        logs = np.empty((self.rows, len(spanning)))
        for batch in self.batches(len(spanning)):
            logs[:, batch] = self._unscaled(grams[:, batch], tallies[:, batch], spanning[batch])
        result: Floats = logs - self._everyone
        return result

    def _unscaled(self, grams: Floats, tallies: Floats, spanning: Floats) -> Floats:
        return self.volumes.log_values(grams, self.log_rho(tallies), tallies[0] > 0.5, spanning > 0)

    @cached_property
    def _everyone(self) -> Floats:
        members = np.ones((self.players, 1))
        return self._unscaled(*self.held(members), self.spanning @ members)

    @property
    def log_robust_volume(self) -> float:
        """Of all players, in standardised units."""
        return float(self._everyone[0, 0] + self.volumes.log_unit)

    @cached_property
    def log_alone(self) -> Floats:
        """(R, P) `logs` of each player alone."""
        return self.logs(np.eye(self.players))

    def log_without(self) -> Floats:
        """(R, P) `logs` of all players but each."""
        return self.logs(1 - np.eye(self.players))

    def last_values(self) -> tuple[Floats, int]:
        lost = -np.expm1(self.log_without())
        return np.where(np.abs(lost) < ROUNDING, 0.0, lost), self.players + 1

    def batches(self, count: int) -> list[slice]:
        """Runs of coalitions short enough that their matrices stay in the processor's cache."""
        fewest = 256 if self.dimension < packed.LAPACK_SIDE else 1 + 2048 // self.dimension
        # An odd length: rows a power of two apart would compete for the same lines of the cache.
        step = max(BATCH_NUMBERS // len(self.portions), fewest) | 1
        return [slice(start, start + step) for start in range(0, count, step)]

    @property
    def takes_steps(self) -> bool:
        """Whether an order of arrival is less work by `steps` than by `held`."""
        return self.steps_work < self.players * (self.work - self.dimension**2)

    @property
    def sample_work(self) -> float:
        summing = min(self.steps_work, self.players * (self.work - self.dimension**2))
        return 2 * (summing + self.players * (self.dimension**2 + CONTROL_WORK))

    def sampler(self, semivalue: Semivalue) -> Sampler:
        alone, without = np.exp(self.log_alone), np.exp(self.log_without())
        controls = Controls(
            self.portions, self.dimension, self.cell_values, semivalue, alone, without
        )
        orders = Orders(self.portions, without[self.volumes.paid])
        return OrderSampler(self.walk, orders, controls, semivalue.size_weights(self.players))

    def walk(self, orders: Ints) -> tuple[Floats, Floats]:
        """For (n, P) orders: (R, n, P) values after each arrival, and (n, P) cells occupied."""
        if self.takes_steps:
            walks = [self._follow(order) for order in orders]
            logs = np.stack([logs for logs, _ in walks], axis=1)
            return np.exp(logs), np.array([cells for _, cells in walks])
        ranks = np.argsort(orders, axis=1)
        which, step = np.divmod(np.arange(orders.size), self.players)
        logs, cells = np.empty((self.rows, orders.size)), np.empty(orders.size)
        for batch in self.batches(orders.size):
            members = (ranks[which[batch]] <= step[batch, None]).T.astype(np.float64, order="C")
            grams, tallies = self.held(members)
            logs[:, batch] = self.logs_of(grams, tallies, self.spanning @ members)
            cells[batch] = tallies[0]
        return np.exp(logs).reshape(-1, *orders.shape), cells.reshape(orders.shape)

    def _follow(self, order: Ints) -> tuple[Floats, Floats]:
        grams, tallies = self.steps(order)
        tallies, spanning = tallies[:, order].cumsum(axis=1), self.spanning[order].cumsum()
        logs, before = [], np.zeros((len(grams), 1))
        for batch in self.batches(len(order)):
            sums = grams[:, order[batch]]
            np.cumsum(sums, axis=1, out=sums)
            sums += before
            logs.append(self.logs_of(sums, tallies[:, batch], spanning[batch]))
            before = sums[:, -1:].copy()
        return np.hstack(logs), tallies[0]


def normalised(values: Floats) -> Floats:
    """Values over their sum, or zeros if that is not clearly positive."""
    total = values.sum()
    if not np.isfinite(total):
        raise FedvolError(
            "Some coalition has no finite value, so the matrices cannot all be Gram matrices of "
            "real tables. Have the providers check their clients, and run the study again."
        )
    return values / total if total > ROUNDING * np.abs(values).sum() else np.zeros(len(values))
