"""An embedding in fewer dimensions: each component is the mean of a random group of its entries.

The groups are public, and follow from SHA-256 alone. The sums go entry by entry, so a row gives the
same bits on every machine and in every batch. A mean also keeps the bounds of its entries.
"""

import hashlib
from functools import lru_cache

import numpy as np

from fedvol_core.arrays import Floats


@lru_cache(maxsize=8)
def _shuffled(dimensions: int) -> list[int]:
    """Stored studies rest on this order, so it never changes."""
    return sorted(range(dimensions), key=lambda i: hashlib.sha256(b"fedvol entry %d" % i).digest())


def projected(embeddings: Floats, components: int) -> Floats:
    """(n, components) for (n, d). The shuffled entries are dealt to the components in turn."""
    order = _shuffled(embeddings.shape[1])
    sums = np.zeros((len(embeddings), components))
    for start in range(0, len(order), components):
        dealt = order[start : start + components]
        sums[:, : len(dealt)] += embeddings[:, dealt]
    means: Floats = sums / np.bincount(np.arange(len(order)) % components)
    return means
