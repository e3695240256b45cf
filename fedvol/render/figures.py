"""Numbers and times as people read them."""

import math
import time


def percent(fraction: float, decimals: int = 1) -> str:
    """A fraction as a percentage, which reads 0% or 100% only for that or for rounding."""
    if -1e-12 < fraction <= 0:
        return "0%"
    needed = 1 - math.floor(math.log10(abs(fraction) * 100))
    if needed > 5:
        return "<0.0001%" if fraction > 0 else "−0.0000%"
    if 1e-9 < 1 - fraction < 0.005:
        needed = max(0, math.floor(-math.log10(2 * (1 - fraction))) - 1)
    return f"{fraction:.{max(decimals, needed)}%}".replace("-", "−")


def day(seconds: float) -> str:
    return time.strftime("%d %b %Y", time.gmtime(seconds)).removeprefix("0")


def moment(seconds: float) -> str:
    return f"{day(seconds)}, {time.strftime('%H:%M', time.gmtime(seconds))} UTC"
