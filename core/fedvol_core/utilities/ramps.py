"""The flexible model's features: ramps of each number, and products of two columns.

A ramp from a to b is clip((z - a) / (b - a), 0, 1) - ½. A sum of ramps is a broken line that levels
off beyond the data, as a tree's prediction does. Every feature lies in [-½, ½], however far out a
row is.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np

from fedvol_core.arrays import Floats, Ints
from fedvol_core.terms import Terms
from fedvol_core.utilities.features import CONSTANT, Features

# In pooled deviations.
SIX_RAMPS = (-3.0, -1.5, -0.65, 0.0, 0.65, 1.5, 3.0)
FOUR_RAMPS = (-2.5, -1.0, 0.0, 1.0, 2.5)
TWO_RAMPS = (-2.5, 0.0, 2.5)
# The one ramp of an indicator, and each factor of a product. An indicator's two values lie on
# either side of 0, so its ramp is the indicator itself in other units.
MIDDLE = (-1.0, 1.0)
# A smaller product needs a larger coefficient, so the penalty holds it back more than a ramp.
PRODUCT_SIZE = 0.7
# Those of twelve columns. With more, each fit would be slow and the matrices large.
MOST_PRODUCTS = 66
LIMIT = 0.5
# A feature is part of a pattern if it has this much of the largest weight in it.
PART_OF_PATTERN = 0.2
# A flattened feature is held at its mean, to the nearest of these steps. The mean itself would
# show the few rows that differ.
STEP = 1 / 16


@dataclass(frozen=True)
class Ramps(Features):
    """v = [1, ramps, products, the entries of z that stay as they are]. The target stays."""

    ramps: tuple[tuple[int, float, float], ...] = ()  # the entry of z, and the ramp's two ends
    products: tuple[tuple[int, int], ...] = ()  # two entries of z
    unchanged: tuple[int, ...] = ()
    # What one provider holds at a fixed value: places in `ramps`, and entries of z in `products`.
    flat_ramps: tuple[tuple[int, float], ...] = ()
    flat_factors: tuple[tuple[int, float], ...] = ()

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (
            CONSTANT,
            *(f"{self.inputs[i]} from {start:g} to {end:g}" for i, start, end in self.ramps),
            *(f"{self.inputs[i]} × {self.inputs[j]}" for i, j in self.products),
            *(self.inputs[i] for i in self.unchanged),
        )

    @property
    def places(self) -> Ints:
        places = np.full(len(self.inputs), -1)
        places[list(self.unchanged)] = np.arange(self.width - len(self.unchanged), self.width)
        return places

    @property
    def can_flatten(self) -> bool:
        return True

    def vectors(self, z: Floats) -> Floats:
        inputs, starts, ends = np.array(self.ramps).reshape(-1, 3).T
        first, second = np.array(self.products, dtype=np.int64).reshape(-1, 2).T
        ramps, middle = _ramp(z[:, inputs.astype(np.int64)], starts, ends), _ramp(z, *MIDDLE)
        for columns, flat in ((ramps, self.flat_ramps), (middle, self.flat_factors)):
            for index, value in flat:
                columns[:, index] = value
        return np.column_stack(
            [
                np.ones(len(z)),
                ramps,
                middle[:, first] * middle[:, second] * PRODUCT_SIZE,
                z[:, list(self.unchanged)],
            ]
        )

    def made_from(self, inputs: Ints) -> Ints:
        sources = [(), *(r[:1] for r in self.ramps), *self.products, *zip(self.unchanged)]
        wanted = set(inputs.tolist())
        return np.flatnonzero([not wanted.isdisjoint(source) for source in sources])

    def flattened(self, directions: Floats, gram: Floats) -> "Ramps":
        """For each pattern, hold the steadier factor of a product in it, or else one ramp."""
        ramps, factors = dict(self.flat_ramps), dict(self.flat_factors)
        products = 1 + len(self.ramps)  # where they start
        for direction in np.abs(directions):
            # Rounded, so that equal weights are told apart in the same way on every machine.
            weights = (direction / direction.max()).round(6)
            involved = np.argsort(-weights, kind="stable")[: (weights >= PART_OF_PATTERN).sum()]
            pairs = [self.products[at - products] for at in involved if self._is_product(at)]
            pairs = [pair for pair in pairs if dict(self.flat_factors).keys().isdisjoint(pair)]
            singles = [at - 1 for at in involved.tolist() if 0 < at < products]
            singles = [index for index in singles if index not in dict(self.flat_ramps)]
            if pairs:
                _, mean, factor = min((*self._factor(i, gram), i) for i in pairs[0])
                factors[factor] = STEP * round(mean / STEP)
            elif singles:
                ramps[singles[0]] = STEP * round(gram[0, 1 + singles[0]] / gram[0, 0] / STEP)
        flat_ramps, flat_factors = tuple(sorted(ramps.items())), tuple(sorted(factors.items()))
        return replace(self, flat_ramps=flat_ramps, flat_factors=flat_factors)

    def _is_product(self, place: int) -> bool:
        return 0 <= place - 1 - len(self.ramps) < len(self.products)

    def _factor(self, index: int, gram: Floats) -> tuple[float, float]:
        """About the variance and mean of an entry's factor, from its ramps within MIDDLE."""
        within = [i == index and MIDDLE[0] <= a < b <= MIDDLE[1] for i, a, b in self.ramps]
        places = 1 + np.flatnonzero(within)
        mean = float(gram[0, places].mean() / gram[0, 0])
        return round(float(gram[np.ix_(places, places)].mean() / gram[0, 0]) - mean**2, 9), mean


def _ramp(z: Floats, start: Floats | float, end: Floats | float) -> Floats:
    ramp: Floats = np.clip((z - start) / (end - start), 0, 1) - LIMIT
    return ramp


def ramps_of(terms: Terms, knots: tuple[float, ...], with_products: bool) -> Ramps:
    """The features with ramps between these knots. Embeddings and text stay as they are."""
    columns = terms.feature_columns[: terms.grid_width]
    ramped = [index for index, column in enumerate(columns) if not column.dimensions]
    ramps = tuple(
        (index, start, end)
        for index in ramped
        for start, end in pairwise(knots if columns[index].kind in ("number", "date") else MIDDLE)
    )
    products: tuple[tuple[int, int], ...] = ()
    if with_products:
        # A rare category times a ramp would rest on very few rows.
        factors = [index for index in ramped if not columns[index].is_category]
        if len(factors) * (len(factors) - 1) // 2 <= MOST_PRODUCTS:
            products = tuple(combinations(factors, 2))
    unchanged = sorted(set(range(len(terms.features))) - set(ramped))
    return Ramps(terms.features, True, ramps, products, tuple(unchanged))
