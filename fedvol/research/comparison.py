"""The outcome of `compare`: each method's values, and what follows from them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

# Their values may be negative and sum to nearly 0, which leaves a signed share without meaning.
CLIPPED = ("VLSV", "LOO")
# Differences in a value below this are rounding. Every method's values are free of units.
NOISE = 1e-12


@dataclass(frozen=True)
class Comparison:
    """Several methods' valuations of the same providers. See docs/reference/compare.md."""

    providers: tuple[str, ...]
    values: Mapping[str, Mapping[str, float]]  # by method, then provider; signed
    seconds: Mapping[str, float]
    kernel: Mapping[str, float] | None  # IGSV's signal, length and noise
    warnings: tuple[str, ...]

    @property
    def shares(self) -> dict[str, dict[str, float | None]]:
        """By method, then provider. None where a method finds no provider of any value."""
        return {method: _shares(method, values) for method, values in self.values.items()}

    @property
    def correlations(self) -> dict[str, dict[str, float | None]]:
        """Pearson's r between two methods' values. None where one values everyone alike."""
        return {
            a: {b: _correlation(self.values[a], self.values[b]) for b in self.values}
            for a in self.values
        }

    def to_json(self) -> str:
        fields = ("providers", "shares", "values", "correlations", "seconds", "kernel", "warnings")
        mapping = {"format": 1} | {field: getattr(self, field) for field in fields}
        return json.dumps(mapping, indent=2, allow_nan=False)


def _shares(method: str, values: Mapping[str, float]) -> dict[str, float | None]:
    if method in CLIPPED:
        values = {name: value if value > NOISE else 0.0 for name, value in values.items()}
    total = sum(values.values())
    return {name: value / total if total > NOISE else None for name, value in values.items()}


def _correlation(first: Mapping[str, float], second: Mapping[str, float]) -> float | None:
    both = np.array([list(first.values()), list(second.values())])
    if np.ptp(both, axis=1).min() <= NOISE:
        return None
    return float(np.corrcoef(both)[0, 1])
