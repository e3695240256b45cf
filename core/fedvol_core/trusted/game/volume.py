"""The volume game in which a cell that several members occupy counts once."""

from functools import cached_property

import numpy as np

from fedvol_core.arrays import Floats, Ints
from fedvol_core.errors import InputError
from fedvol_core.games import cost
from fedvol_core.games.volume.game import VolumeGame
from fedvol_core.trusted.game.chains import Chains, chain_work
from fedvol_core.trusted.game.cube import Cube, cube_plan
from fedvol_core.trusted.game.holdings import Holdings, by_owner
from fedvol_core.trusted.game.parts import block_parts, grand_weights
from fedvol_core.trusted.ledger import Ledger
from fedvol_core.utilities.volume import Volumes


class TrustedVolumeGame(VolumeGame):
    """It has two faster routes: subset transforms for a cube, and chains for an order."""

    def __init__(self, ledger: Ledger) -> None:
        blocks = ledger.blocks
        if not len(blocks.owner):
            raise InputError("There is nothing to value: no provider has any rows.")
        self.parts = block_parts(ledger)
        weights = grand_weights(ledger, self.parts)
        grand = np.tensordot(weights, blocks.gram, 1)
        volumes = Volumes(ledger.terms, ledger.scale, grand, ledger.whitening)
        whitened = volumes.whitened(blocks.gram)
        holdings = self.holdings = Holdings(ledger, self.parts, whitened)
        # A block never weighs less in any coalition than in that of everyone.
        portions = by_owner(blocks.owner, whitened, weights, holdings.providers)
        super().__init__(volumes, portions, holdings.own_tallies[0])

        bits, cube_work = cube_plan(holdings, self.work)
        self.work += holdings.work
        self.steps_work += chain_work(holdings)
        self._cube = Cube(holdings, bits) if cube_work < self.work else None
        self._cube_work = min(cube_work, self.work)

    def held(self, members: Floats) -> tuple[Floats, Floats]:
        return self.holdings.grams(members), self.holdings.tallies(members)

    def log_rho(self, tallies: Floats) -> Floats:
        return self.holdings.rho.log_product(tallies)

    def cell_values(self, first: Floats) -> Floats:
        holdings = self.holdings
        holders = np.bincount(holdings.entry_pattern)
        shared = (holdings.pattern_cells * first[holders - 1])[holdings.entry_pattern]
        cells: Floats = holdings.own_tallies[0]
        cells = cells + np.bincount(holdings.entry_holder, shared, self.players)
        return cells + holdings.claims.cell_values(first) if holdings.claims else cells

    @property
    def exact_work(self) -> float:
        return cost.coalition_count(self.players) * self._cube_work

    @property
    def cube_bits(self) -> int:
        return self._cube.bits if self._cube else super().cube_bits

    def cube_values(self, start: int, members: Floats) -> Floats:
        if not self._cube:
            return self.values(members)
        grams, tallies = self._cube.grams(start, members), self._cube.tallies(start, members)
        return np.exp(self.logs_of(grams, tallies, self.spanning @ members))

    @cached_property
    def _chains(self) -> Chains:
        return Chains(self.holdings)

    def steps(self, order: Ints) -> tuple[Floats, Floats]:
        return self._chains.steps(order)

    @cached_property
    def log_alone(self) -> Floats:
        if self.holdings.claims or not self.takes_steps:
            return self.logs(np.eye(self.players))
        return self.logs_of(*self._chains.alone(), self.spanning)

    def log_without(self) -> Floats:
        if self.holdings.claims or not self.takes_steps:
            return super().log_without()
        (grams, tallies), (lost, fewer) = self.held(np.ones((self.players, 1))), self._chains.last()
        spanning = self.spanning.sum() - self.spanning
        return np.hstack(
            [
                self.logs_of(grams - lost[:, batch], tallies - fewer[:, batch], spanning[batch])
                for batch in self.batches(self.players)
            ]
        )
