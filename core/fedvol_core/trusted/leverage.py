"""Vectors that stand alone: up to four that hold nearly all of a table's spread in some direction.

Put a 1 before each vector v, and let G be the sum of v vᵀ. The hat matrix has the entries
vᵢᵀ G⁺ vⱼ, and its diagonal is each vector's leverage (D. Hoaglin and R. Welsch, "The Hat Matrix in
Regression and ANOVA", 1978). If a vector's leverage is near 1, some direction w is at right angles
to all the others, and G w is a multiple of that vector. The same holds for a group whose part of
the hat matrix has an eigenvalue near 1.
"""

import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from fedvol_core.arrays import Floats, Ints
from fedvol_core.trusted.disclosure import FEW, with_copies

ALONE = 0.9  # the eigenvalue over which a group stands alone
# A vector belongs to a group only if it holds more than this part of the direction. Three with less
# cannot hide a group that breaks a pattern exactly, whose eigenvalue is 1.
SLIGHT = 0.025
# In deviations. A direction with less spread than this is lost in the rounding of a Gram matrix.
FAINTEST = 1e-9
# In a small table some four rows always line up by chance, in a direction that nobody can know. A
# group counts only if fewer than about this part of Gaussian tables have one as marked.
CHANCE = 1e-4
_SEEDS_AT_ONCE = 256
_TURNS = 2


@dataclass(frozen=True)
class Group:
    """Vectors that stand alone."""

    labels: Ints  # (k,) as given to `Spread.of`, the farthest out first
    direction: Floats  # (w,) the weight of each entry in the pattern that they break


@dataclass(frozen=True)
class Spread:
    """All that the rule needs of some vectors. Those of a table's pieces add up to the table's.

    Leverage only falls as vectors are added, so one that is slight in its piece can be forgotten.
    """

    count: int
    root: Floats  # R with RᵀR = G. It keeps faint directions that G itself would round away.
    marked: Floats  # (m, 1 + w) every vector whose leverage may be more than slight
    labels: Ints  # (m,)

    @classmethod
    def of(cls, vectors: Floats, labels: Ints, copies: Ints | None = None) -> "Spread":
        """For (n, w) vectors in standard deviations, each with a number to know it by.

        Each counts once, or as often as `copies` says.
        """
        vectors = np.column_stack([np.ones(len(vectors)), vectors])
        if copies is None:
            return cls(len(vectors), _root(vectors), vectors, labels)._thinned()
        root, each = _root(vectors * np.sqrt(copies)[:, None]), with_copies(copies)
        return cls(int(copies.sum()), root, vectors[each], labels[each])._thinned()

    def __add__(self, other: "Spread") -> "Spread":
        return Spread(
            self.count + other.count,
            _root(np.concatenate([self.root, other.root])),
            np.concatenate([self.marked, other.marked]),
            np.concatenate([self.labels, other.labels]),
        )._thinned()

    @staticmethod
    def total(spreads: Iterable["Spread"]) -> "Spread":
        """The sum of one or more."""
        return reduce(operator.add, spreads)

    def _thinned(self) -> "Spread":
        # Leverages add up to the rank, so no more than this many are ever more than slight.
        if len(self.marked) <= self.marked.shape[1] / SLIGHT:
            return self
        keep = _leverages(self.marked @ _whitening(self.root)) > SLIGHT
        return Spread(self.count, self.root, self.marked[keep], self.labels[keep])

    def alone(self) -> list[Group]:
        """The groups of up to FEW vectors that stand alone, each as small as it can be."""
        whitening = _whitening(self.root)
        white = self.marked @ whitening
        leverages = _leverages(white)
        keep = leverages > SLIGHT
        white, labels = white[keep], self.labels[keep]
        # An eigenvalue is at most the sum of the group's leverages, so one of them is this large.
        seeds = white[leverages[keep] > ALONE / FEW]
        groups = {}
        for start in range(0, len(seeds), _SEEDS_AT_ONCE):
            found = _groups(white, seeds[start : start + _SEEDS_AT_ONCE], self.count)
            for members, direction in found:
                groups[frozenset(members.tolist())] = labels[members], whitening @ direction
        return [
            Group(members, direction[1:])
            for key, (members, direction) in groups.items()
            if not any(other < key for other in groups)
        ]


def _root(vectors: Floats) -> Floats:
    """R with RᵀR = VᵀV."""
    return np.asarray(np.linalg.qr(vectors, mode="r"), dtype=np.float64)


def _whitening(root: Floats) -> Floats:
    """(1 + w, rank) W with W Wᵀ = G⁺."""
    _, spreads, axes = np.linalg.svd(root, full_matrices=False)
    seen = spreads > FAINTEST
    whitening: Floats = axes[seen].T / spreads[seen]
    return whitening


def _leverages(white: Floats) -> Floats:
    leverages: Floats = np.einsum("ij,ij->i", white, white)
    return leverages


def _groups(white: Floats, seeds: Floats, count: int) -> Iterable[tuple[Ints, Floats]]:
    """From each seed, turn towards the vectors that lie farthest along it, and test those.

    Trying every group would take n⁴ steps. Yields the members' places and their direction.
    """
    directions = seeds
    for size in range(1, min(FEW, len(white)) + 1):
        for _ in range(_TURNS):
            members = np.argpartition(-np.abs(directions @ white.T), range(size))[:, :size]
            values, directions = _leading(white[members])
        parts = np.einsum("skr,sr->sk", white[members], directions) ** 2 / values[:, None]
        over = (values > ALONE) & (parts > SLIGHT).all(axis=1)
        if over.any():
            over &= values > least_eigenvalue(size, count, white.shape[1])
            yield from zip(members[over], directions[over], strict=True)


def _leading(groups: Floats) -> tuple[Floats, Floats]:
    """For (s, k, rank) groups, the largest eigenvalue of each one's hat matrix, and its axis."""
    values, vectors = np.linalg.eigh(groups @ groups.transpose(0, 2, 1))
    return values[:, -1], np.einsum("sk,skr->sr", vectors[:, :, -1], groups)


def least_eigenvalue(size: int, count: int, rank: int) -> float:
    """Over which eigenvalue `size` of `count` vectors stand alone. It is ALONE but in small tables.

    Among Gaussian vectors a group's eigenvalue has about the upper tail of a beta distribution,
    and there are C(count, size) groups.
    """
    if size == 1:
        return ALONE
    others = count - rank - size + 1
    if others < 1:
        return math.inf  # so few vectors that every such group has the eigenvalue 1
    from scipy.special import betainccinv  # slow to import, and seldom needed

    chance = CHANCE / math.comb(count, size)
    return max(ALONE, float(betainccinv((rank + size - 2) / 2, others / 2, chance)))
