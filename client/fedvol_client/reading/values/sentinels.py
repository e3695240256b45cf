"""Values that stand for "not known", such as -9 or 9999, where nobody has declared them.

They are sought among all of a column's values, so the order of the rows does not matter.
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from fedvol_client.reading.report import SourceReport
from fedvol_core.arrays import Floats, Ints
from fedvol_core.errors import InputError, quoted
from fedvol_core.terms.columns import Column, as_written, level_key

FEWEST_VALUES = 20
MOST_CODES = 5  # at each end, as in -1, -2, -7, -8 and -9
FEWEST_LEVELS = 10  # among fewer distinct values, a wide gap means little
COMMON = 10  # rows at or over the top of a scale, which show that it does not tail off
_KEPT = 16  # distinct values at each end
_SAMPLE = 4096

# What codebooks use: -1, -9, -99, -9999, 99, 998, 888, 999.9 and the like.
_CODE = re.compile(r"-[1-9]|9|-?(?:9+[5-9]|8{2,}|7{2,}|6{2,}|5{2,})|-?9{2,}\.9+")
_DATE_CODE = re.compile(r"(?:9...|...[01]|1753)-01-01|(?:9...|..99|..00)-12-3[01]|9999-..-..")
_NO_ANSWER = re.compile(
    r"\b(?:refus|declin|prefer not|missing|unknown|inapplicable|no (?:answer|response)|n/a\b|dk\b"
    r"|do(?:n.?t| not) know|not (?:known|stated|applicable|asked|answered|ascertained|recorded))",
    re.IGNORECASE,
)


class Sentinels:
    """Keeps what one column shows of codes: its outermost values, and those that a file labels."""

    def __init__(self, column: Column, real: Sequence[float]) -> None:
        self.column = column
        self.real = set(real)
        self.counts: Counter[float] = Counter()
        self.rows = 0
        self.labelled: dict[float, str] = {}

    def add(self, values: Floats, labels: dict[float, str]) -> None:
        """Take in finite (n,) values, and what their file calls some of them."""
        self.rows += len(values)
        for code, label in labels.items():
            if code not in self.real and _NO_ANSWER.search(label) and code in values:
                self.labelled[code] = label
        # Sorting is the cost, and earlier values or a sample show which are too central to be kept.
        some = sorted(self.counts) or np.unique(values[:: len(values) // _SAMPLE + 1])
        if len(some) >= 2 * _KEPT:
            values = values[(values <= some[_KEPT - 1]) | (values >= some[-_KEPT])]
        levels, counts = np.unique(values, return_counts=True)
        self.counts.update({float(levels[at]): int(counts[at]) for at in _ends(len(levels))})
        ordered = sorted(self.counts)
        kept = [ordered[at] for at in _ends(len(ordered))]
        self.counts = Counter({level: self.counts[level] for level in kept})

    def check(self, label: str, report: SourceReport) -> None:
        """Refuse what looks like a code, and name any other value that repeats far out."""
        name, kind = self.column.name, self.column.kind
        if self.labelled:
            meanings = [f"{level_key(str(code))} = {text}" for code, text in self.labelled.items()]
            finding = f"has values that the file labels {', '.join(map(quoted, meanings))}"
            raise self._question(label, finding, sorted(self.labelled))
        levels = np.array(sorted(self.counts.keys() - self.real))
        counts = np.array([self.counts[level] for level in levels], dtype=np.int64)
        codes, strays = list[float](), list[float]()
        # Codes at one end would widen the range that the other end is measured by, so both twice.
        for turn in range(4 if self.rows >= FEWEST_VALUES else 0):
            if turn == 2 and not (codes or strays):
                break
            count, is_code = _apart(levels, counts, kind)
            (codes if is_code else strays).extend(levels[:count].tolist())
            levels, counts = levels[count:][::-1], counts[count:][::-1]
        if codes:
            found, low, high = (self._written(v) for v in (sorted(codes), levels[:1], levels[-1:]))
            finding = f"has {found}, apart from its other values, which run from {low} to {high}"
            raise self._question(label, finding, sorted(codes))
        if strays:
            found = self._written(sorted(strays))
            report.assume(
                f"the column {quoted(name)} repeats {found}, far from its other values, and this "
                'is valued as data. If it means "not known", empty those cells, or give the column '
                f"missing_values = [{found}] in the terms. Its real_values confirm it.",
                label,
            )

    def _written(self, values: Sequence[float] | Floats, gap: str = ", ") -> str:
        return gap.join(as_written(value, self.column.kind) for value in values)

    def _question(self, label: str, finding: str, codes: list[float]) -> InputError:
        option = quoted(f"{self.column.name}={self._written(codes, ',')}")
        return InputError(
            f"In {label}, the column {quoted(self.column.name)} {finding}. If that means "
            f'"not known", pass --missing-values {option}. If it is real, pass --real-values '
            f"{option}. The terms can say either for every site, with the column's "
            f"missing_values = [{self._written(codes)}] or real_values."
        )


def _ends(length: int) -> list[int]:
    """The first and the last places among so many."""
    return [*range(min(_KEPT, length)), *range(max(_KEPT, length - _KEPT), length)]


def _apart(levels: Floats, counts: Ints, kind: str) -> tuple[int, bool]:
    """How many of the first distinct values stand apart, and whether they look like codes.

    The values rise, or fall.
    """
    for count in range(min(MOST_CODES, len(levels) - 2), 0, -1):
        ends, rest, most = levels[:count].tolist(), levels[count:], counts[:count].max()
        gap, spread = abs(float(rest[0]) - ends[-1]), abs(float(rest[-1]) - float(rest[0]))
        varied = len(rest) >= FEWEST_LEVELS
        pattern = _DATE_CODE if kind == "date" else _CODE
        if all(pattern.fullmatch(as_written(value, kind)) for value in ends):
            reach = spread / 2 if most > 1 and (varied or max(ends) < 0) else 2 * spread
            # A negative code among positive values needs less, though more than their own steps.
            if kind == "number" and max(ends) < 0 <= rest.min():
                part = 0 if most >= COMMON else 0.05 if most > 1 else 0.4
                reach = max(part * spread, (1.5 if rest[0] else 2) * abs(rest[1] - rest[0]))
            if gap > reach:
                return count, not _may_be_meant(ends, rest, kind)
        elif varied and counts[:count].min() > 1 and gap > spread:
            return count, False
        # A single 6, 7 or 8 is more often a large count than a code.
        is_usual = counts[: count + 1].sum() >= COMMON and (9 in ends or counts[:count].sum() > 1)
        if kind == "number" and is_usual and _is_off_scale(ends, rest):
            return count, True
    return 0, False


def _may_be_meant(ends: list[float], rest: Floats, kind: str) -> bool:
    """Whether values that are written like codes have another usual meaning."""
    if kind == "date":  # 9999-12-31 ends what has not ended yet
        return all(end > rest[0] and as_written(end, kind).endswith("-12-31") for end in ends)
    # Beside a few values that are no numbered answers, 88 or 98 is often one more.
    return bool(len(rest) < FEWEST_LEVELS and rest.min() > 1 and 9 < max(ends) < 99)


def _is_off_scale(ends: list[float], rest: Floats) -> bool:
    """Whether falling values are codes such as 9 and 7, and then the steps of a scale."""
    is_scale = rest[-1] in (0, 1) and bool((np.diff(rest) == -1).all())
    return is_scale and set(ends) <= {6, 7, 8, 9} and ends[-1] - rest[0] >= (2 if 9 in ends else 3)
