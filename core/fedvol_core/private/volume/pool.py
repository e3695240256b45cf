"""The pool of denoised Gram matrices and their overlap. Nothing here bears on privacy."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np

from fedvol_core.arrays import Floats, Ints
from fedvol_core.games import Game, Valuation
from fedvol_core.games.flagging import LARGE_OVERLAP, MOST_NAMED
from fedvol_core.games.solving import rough_shares
from fedvol_core.notes import Note
from fedvol_core.private.grams import LENGTH
from fedvol_core.private.pool import PrivatePool
from fedvol_core.private.scaling.flags import tail_flags
from fedvol_core.private.volume import sketch
from fedvol_core.private.volume.denoising import denoised, traces_of
from fedvol_core.private.volume.game import OverlapGame, rivalries
from fedvol_core.private.volume.noise_error import replays
from fedvol_core.private.volume.overlap import Crowding, EstimatedOverlap
from fedvol_core.private.volume.received import Received
from fedvol_core.private.volume.refusals import is_discrete
from fedvol_core.utilities.volume import Volumes

# Pairs do not tell which cells three providers hold. So a provider's weight may be off by this
# much of the part that its rivals take from it, not counting the greatest.
UNSEEN = 0.15
# The chance that a table's equal rows met by chance, as whole numbers do, and were not copied.
COPIES_BY_CHANCE = 0.4


@dataclass(frozen=True)
class GramPool(PrivatePool):
    received: Received
    denoised: Floats  # (M, w, w)
    whitening: Floats
    overlap: EstimatedOverlap
    parts: Floats  # (M, M) the part of each provider that each other one holds

    @classmethod
    def of(cls, names: Sequence[str], received: Received) -> Self:
        layout, sums, noise = received.last.layout, received.grams, received.gram_noise
        overlap = _overlap(received)
        return cls(
            received.mechanism.terms,
            tuple(map(received.profile, range(len(names)), names)),
            received.last.scale,
            received,
            denoised(layout, sums, noise, received.mechanism.terms.floor),
            layout.whitening,
            overlap,
            overlap.common() / overlap.sizes[:, None],
        )

    def grams(self) -> Floats:
        return self.denoised

    def game(self) -> Game:
        rivalry = rivalries(self.parts)
        grand = np.tensordot(1 / (1 + rivalry.sum(axis=1)), self.denoised, 1)
        volumes = Volumes(self.terms, self.scale, grand, self.whitening)
        return OverlapGame(volumes, self.denoised, self.received.cells, rivalry)

    @property
    def repeats_error(self) -> float:
        return self.received.moments.tally_error

    def common_cells(self) -> Floats:
        common = self.parts * self.received.cells[:, None]
        return np.minimum(common, common.T)

    def shared_cells(self) -> Ints:
        shared: Floats = (1 - np.prod(1 - self.parts, axis=1)) * self.received.cells
        return np.rint(shared).astype(np.int64)

    def other_games(self, progress: Callable[[float], None] = lambda done: None) -> Iterator[Game]:
        """The games of other noise, each under another overlap that the sketches allow."""
        random = np.random.default_rng(self.terms.seed)
        for grams, whitening in replays(self.received, self.denoised, random, progress):
            parts = self.overlap.common(random) / self.overlap.sizes[:, None]
            yield replace(self, denoised=grams, whitening=whitening, parts=parts).game()

    def noise_errors(self, progress: Callable[[float], None] = lambda done: None) -> Floats:
        centre = rough_shares(self.game(), self.terms)
        moves = [rough_shares(game, self.terms) - centre for game in self.other_games(progress)]
        by_noise = np.quantile(np.abs(moves), 0.95, axis=0, method="weibull")
        errors: Floats = np.hypot(by_noise, self._unseen(centre))
        return errors

    def _unseen(self, shares: Floats) -> Floats:
        """(M,) the error that even exact pairs would leave."""
        rivalry = rivalries(self.parts)
        total = rivalry.sum(axis=1)
        squares = (UNSEEN * shares * (total - rivalry.max(axis=1)) / (1 + total)) ** 2
        # Shares sum to 1, so each feels the others' errors too.
        errors: Floats = np.sqrt(
            (1 - shares) ** 2 * squares + shares**2 * (squares.sum() - squares)
        )
        return errors

    def notes(self, valuation: Valuation) -> tuple[list[Note], list[list[Note]]]:
        warnings, flags = super().notes(valuation)
        every = zip(flags, self.table_flags(), self.overlap_flags(), strict=True)
        return warnings, [[*chain(*own)] for own in every]

    def table_flags(self) -> list[list[Note]]:
        received, shape = self.received, self.received.mechanism.shape
        flags = received.mechanism.scaling.flags(received.transcript)
        shapes = np.einsum("mii->mi", shape.matrices(received.shapes))
        noise, gram = shape.deviation(received.shape_noise), np.einsum("mii->i", self.denoised)
        tails = tail_flags(self.terms, received.moments, received.cells, shapes, noise, gram)
        for provider, flag in tails:
            # A column that is far off shortens whole rows, and so the other columns' tails.
            flags[provider] = flags[provider] or [flag]
        return flags

    def overlap_flags(self) -> list[list[Note]]:
        """Both providers of a pair get one, since the study cannot know who had the rows first."""
        flags: list[list[Note]] = [[] for _ in self.profiles]
        large, common = self.overlap.beyond_chance() > LARGE_OVERLAP, self.common_cells()
        large |= large.T
        for provider in np.flatnonzero(large.any(axis=1)).tolist():
            peers = sorted(np.flatnonzero(large[provider]), key=lambda j: -common[provider, j])
            named = [
                {"name": self.profiles[peer].name, "shared_cells": round(common[provider, peer])}
                for peer in peers[:MOST_NAMED]
            ]
            facts = {"cells": self.profiles[provider].cells, "more": len(peers[MOST_NAMED:])}
            flags[provider].append(Note("large-overlap", facts | {"peers": named}))
        return flags


def _overlap(received: Received) -> EstimatedOverlap:
    layout, moments, noise = received.last.layout, received.moments, received.gram_noise
    sizes = traces_of(layout, received.grams, noise) * layout.unit / LENGTH**2
    distinct = moments.rows - received.mechanism.shape.counts(received.shapes)
    error = received.crowding_error
    chance = 1 if is_discrete(received.mechanism.terms) else COPIES_BY_CHANCE
    crowdings = (
        Crowding(distinct, error, 1 - chance),
        Crowding(distinct + moments.copies, math.hypot(error, moments.tally_error), chance),
    )
    return EstimatedOverlap(
        received.sketches, noise / sketch.LONGEST, sizes, received.cells, crowdings
    )
