"""Values as a file has them."""

from contextlib import suppress

from fedvol_core.terms.columns import DAY, EPOCH


def as_written(value: float, kind: str) -> str:
    """A number of a column of this kind, as a file would have it."""
    if kind == "date":
        with suppress(OverflowError):
            return (EPOCH + value * DAY).date().isoformat()
    return f"{value:.10g}"
