"""Control variates: simple games that move with the real one, and whose values are known.

With t the sum of the members' mean eigenvalues, and d the squared distance of their matrix from
t · I, a coalition's volume is close to t^(r/2) · (1 - d / 4t²). Sums of e^(s·t) and d · e^(s·t)
over a few rates s follow that closely, and each has a closed-form semivalue. The number of cells
follows overlap, and the two ends of an order, where a value can leap, are valued outright.

The approximation. Write a coalition's whitened matrix as t · I + D, where D has no trace and
d = |D|². Then ½ log det = (r/2) log t - d / 4t² + O(D³). Provider i adds t_i to t and D_i to D.

The closed forms. Let each other provider j be present with chance q, and put f_j = 1 - q +
q · e^(s·t_j). Providers are independent, so the mean of e^(s·t) is F_i = Π f_j over j ≠ i, and i
adds F_i · (e^(s·t_i) - 1) on average. Weighting coalitions by e^(s·t) / F_i leaves providers
independent, now with the chances p_j = q · e^(s·t_j) / f_j. Under those, the mean of d is
    m_i = Σ_j p_j |D_j|² + Σ_(j≠k) p_j p_k ⟨D_j, D_k⟩,
and i's arrival raises it by a_i = |D_i|² + 2 Σ_j p_j ⟨D_i, D_j⟩. So to d · e^(s·t), i adds
F_i · ((e^(s·t_i) - 1) · m_i + e^(s·t_i) · a_i). The semivalue's quadrature averages both over q.
A cell with h holders is new on i's arrival with chance (1 - q)^(h - 1), which gives the cells.

A control's mean is exact whatever the utility, so one that follows the game badly adds no bias.
"""

from collections.abc import Callable

import numpy as np

from fedvol_core.arrays import Floats, Ints
from fedvol_core.games.semivalues import Semivalue
from fedvol_core.utilities import packed


class Controls:
    """`known` is (controls, M): the mean of `steps`, weighted by place, for each provider."""

    def __init__(
        self,
        portions: Floats,
        side: int,
        cell_values: Callable[[Floats], Floats],
        semivalue: Semivalue,
        alone: Floats,
        without: Floats,
    ) -> None:
        """The first three are the game's. The last two are (U, M): of each, and of all but each."""
        providers, diagonal = portions.shape[1], packed.diagonal(side)
        diagonals = portions[diagonal]
        self._size = diagonals.mean(axis=0)
        centred = diagonals - self._size
        # Scaled so that a column is as long as its whole matrix, less the mean eigenvalue.
        if len(portions) <= providers:
            shape = portions * np.sqrt(2)
            shape[diagonal] = centred
        else:  # shorter columns that have the same products with each other
            off_diagonal = portions.T @ portions - diagonals.T @ diagonals
            spreads, directions = np.linalg.eigh(2 * off_diagonal + centred.T @ centred)
            shape = (directions * np.sqrt(np.maximum(spreads, 0))).T
        self._shape = shape
        self._alone, self._lost = alone, 1 - without

        weights = semivalue.size_weights(providers)
        self._rates = _rates(weights, side / 2)
        chances, masses = semivalue.quadrature(providers)
        pairs = [self._known(rate, chances, masses) for rate in self._rates]
        cells = cell_values(masses @ (1 - chances[:, None]) ** np.arange(providers))
        self.known: Floats = np.vstack(
            [
                *(plain for plain, _ in pairs),
                *(bent for _, bent in pairs),
                cells,
                weights[0] * alone,
                weights[1] * _mean_of_others(alone),
                weights[-2] * _mean_of_others(self._lost),
                weights[-1] * self._lost,
            ]
        )

    def steps(self, orders: Ints, cells: Floats) -> Floats:
        """(controls, n, M) what each arrival adds, given the cells occupied after each."""
        size = self._size[orders].cumsum(axis=1)
        distance = np.array([(self._shape[:, o].cumsum(axis=1) ** 2).sum(axis=0) for o in orders])
        rates = self._rates[:, None, None]
        plain = np.exp(rates * size - np.maximum(rates, 0))
        ends = np.zeros((4, len(self._alone), *orders.shape))
        ends[0, ..., 0] = ends[1, ..., 1] = self._alone[:, orders[:, 0]]
        ends[2, ..., -2] = ends[3, ..., -1] = self._lost[:, orders[:, -1]]
        empty = np.broadcast_to(np.exp(-np.maximum(rates, 0)), (len(rates), len(orders), 1))
        return np.concatenate(
            [
                np.diff(plain, prepend=empty),
                np.diff(plain * distance, prepend=0),
                np.diff(cells, prepend=0)[None],
                ends.reshape(-1, *orders.shape),
            ]
        )

    def _known(self, rate: float, chances: Floats, masses: Floats) -> tuple[Floats, Floats]:
        """The semivalues of e^(s·t) and d · e^(s·t), scaled so that the first is at most 1.

        Weighting coalitions by e^(s·t) leaves providers independent, with tilted chances.
        """
        q, exponent = chances[:, None], rate * self._size
        inside, outside = np.exp(np.minimum(exponent, 0)), np.exp(-np.maximum(exponent, 0))
        factor = q * inside + (1 - q) * outside
        others = factor.prod(axis=1, keepdims=True) / factor
        tilted = q * inside / factor
        own = (self._shape**2).sum(axis=0)
        across = (tilted @ self._shape.T) @ self._shape - tilted * own
        joining = own + 2 * across
        distance = (tilted * (own + across)).sum(axis=1, keepdims=True) - tilted * joining
        plain = others * (inside - outside)
        return masses @ plain, masses @ (plain * distance + others * inside * joining)


def _rates(weights: Floats, power: float) -> Floats:
    """Rates that follow t^power where it counts most, and a curve that flattens at any scale."""
    providers = len(weights)
    fill = np.arange(1, providers + 1) / providers
    with np.errstate(divide="ignore"):
        peak = fill[np.argmax(np.log(weights) + power * np.log(fill))]
    falling = -(3.0 ** np.arange(np.log(2 * providers) / np.log(3)))
    return np.unique(np.concatenate([falling, [1.0], power / peak * np.array([0.5, 1, 2])]))


def _mean_of_others(amounts: Floats) -> Floats:
    result: Floats = (amounts.sum(axis=1, keepdims=True) - amounts) / (amounts.shape[1] - 1)
    return result
