"""What a provider makes of its standardised rows, and so the layout of its Gram matrices."""

from dataclasses import dataclass

import numpy as np

from fedvol_core.arrays import Floats, Ints

CONSTANT = "(constant)"


@dataclass(frozen=True)
class Features:
    """The vector v that stands for a cell or a row. A Gram matrix is the sum of v vᵀ.

    Here v is z itself, after a 1 if there is a `constant`. A subclass may make more of z, as long
    as no vector depends on the rows that it is computed with.
    """

    inputs: tuple[str, ...]  # the names of the d entries of z: `Terms.features`
    constant: bool = False  # whether v starts with a 1, so that G[0, 0] counts the vectors

    @property
    def names(self) -> tuple[str, ...]:
        """A name for each entry of v."""
        return (CONSTANT, *self.inputs) if self.constant else self.inputs

    @property
    def width(self) -> int:
        """The length of v, and the side of a Gram matrix."""
        return len(self.names)

    @property
    def places(self) -> Ints:
        """(d,) where each entry of z stands unchanged in v, or -1 if it does not."""
        return np.arange(len(self.inputs)) + int(self.constant)

    @property
    def can_flatten(self) -> bool:
        """Whether v shows patterns that z does not, and that `flattened` can hide."""
        return False

    def vectors(self, z: Floats) -> Floats:
        """(n, width) for (n, d) standardised rows or cells' means."""
        return np.column_stack([np.ones(len(z)), z]) if self.constant else z

    def made_from(self, inputs: Ints) -> Ints:
        """The places in v of all that depends on these entries of z."""
        return self.places[inputs]

    def flattened(self, directions: Floats, gram: Floats) -> "Features":
        """Features of the same width that hide some patterns, or these if nothing can be done.

        In each of the (k, width) `directions`, a few vectors of a table stand alone. `gram` is the
        table's Gram matrix.
        """
        return self
