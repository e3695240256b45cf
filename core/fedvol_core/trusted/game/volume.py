"""The volume game in which a cell that several members occupy counts once."""

from functools import cached_property

import numpy as np

from fedvol_core.arrays import Floats, Ints, strides
from fedvol_core.games import cost
from fedvol_core.games.volume.game import VolumeGame
from fedvol_core.trusted.game.cube import MOST_PROVIDERS, Cube
from fedvol_core.trusted.game.means import Means
from fedvol_core.trusted.game.parts import WORKSPACE, block_parts, grand_weights
from fedvol_core.trusted.game.precedence import Claims
from fedvol_core.trusted.game.rho import Rho
from fedvol_core.trusted.ledger import Ledger
from fedvol_core.utilities import packed
from fedvol_core.utilities.volume import Volumes


class TrustedVolumeGame(VolumeGame):
    """A provider's *own* cells count whenever it is in. The `shared` ones depend on who else is."""

    def __init__(self, ledger: Ledger) -> None:
        blocks, overlap, providers = ledger.blocks, ledger.overlap, len(ledger.profiles)
        parts = self.parts = block_parts(ledger)
        # A block never weighs less in any coalition than in that of everyone.
        weights = grand_weights(ledger, parts)
        grand = np.tensordot(weights, blocks.gram, 1)
        volumes = Volumes(ledger.terms, ledger.scale, grand, ledger.whitening)
        grams = volumes.whitened(blocks.gram)
        rho = self.rho = Rho.of(ledger.terms.alpha, min(one.cells for one in ledger.profiles))

        holders, rows = overlap.pattern_holders, overlap.pattern_rows
        own_part = ledger.is_own(parts.set, parts.owner)
        own_entry = ledger.is_own(overlap.pattern_set[overlap.entry_pattern], holders)
        own = np.bincount(parts.block, parts.fraction * own_part).astype(np.float64)
        self._grams = _by_owner(blocks.owner, grams, own)
        self._tallies = rho.tallies(holders, overlap.entry_cells * own_entry, rows, providers)
        self._alone = (
            _by_owner(blocks.owner, grams, np.ones(len(own))),
            rho.tallies(holders, overlap.entry_cells, rows, providers),
        )
        super().__init__(volumes, _by_owner(blocks.owner, grams, weights), self._tallies[0])

        self.shared: Means | Claims | None = None
        self._cube: Cube | None = None
        if not own_part.all():
            kind = Claims if ledger.largest_holder_counts else Means
            self.shared = kind(ledger, parts.where(~own_part), grams, rho)
            if isinstance(self.shared, Means) and providers <= MOST_PROVIDERS:
                cube = Cube(self.shared, self._tallies, self.work)
                self._cube = cube if cube.work < self.work + self.shared.work else None
            self.work += self.shared.work
            self.steps_work += self.shared.steps_work

    def held(self, members: Floats) -> tuple[Floats, Floats]:
        grams, tallies = packed.weighted(self._grams, members), self._tallies @ members
        if self.shared:
            for some in strides(members.shape[1], self.shared.height, WORKSPACE):
                grams[:, some] += self.shared.grams(members[:, some])
                tallies[:, some] += self.shared.tallies(members[:, some])
        return grams, tallies

    def steps(self, order: Ints) -> tuple[Floats, Floats]:
        if not self.shared:
            return self._grams, self._tallies
        grams, tallies = self.shared.steps(np.argsort(order))
        return self._grams + grams, self._tallies + tallies

    def log_rho(self, tallies: Floats) -> Floats:
        return self.rho.log_product(tallies)

    def cell_values(self, first: Floats) -> Floats:
        return self._cells + self.shared.cell_values(first) if self.shared else self._cells

    @cached_property
    def log_alone(self) -> Floats:
        return self.logs_of(*self._alone, self.spanning)

    @property
    def exact_work(self) -> float:
        return cost.coalition_count(self.players) * (self._cube or self).work

    @property
    def cube_bits(self) -> int:
        return self._cube.bits if self._cube else super().cube_bits

    def cube_values(self, start: int, members: Floats) -> Floats:
        if not self._cube:
            return self.values(members)
        grams = self._grams @ members + self._cube.grams(start)
        tallies = self._cube.tallies(start, members)
        return np.exp(self.logs_of(grams, tallies, self.spanning @ members))


def _by_owner(owner: Ints, grams: Floats, weights: Floats) -> Floats:
    """(E, M) each provider's weighted sum of the (E, B) blocks. It may be `grams` itself."""
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    if len(starts) == len(owner) and (weights == 1).all():
        return grams
    sums = np.empty((len(grams), len(starts)))
    for some in strides(len(grams), len(owner), WORKSPACE):
        sums[some] = np.add.reduceat(grams[some] * weights, starts, axis=1)
    return sums
