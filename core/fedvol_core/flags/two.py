"""With two providers a difference has no odd one out, so each hears of it once, not many times."""

from typing import Any

from fedvol_core.errors import listed, quoted
from fedvol_core.flags.survey import figure
from fedvol_core.results.result import Flag

# What two different populations show. Copies, overlap and unit slips are worth a flag each.
DIFFERENCES = (
    *("unusual-mean", "unusual-spread", "unusual-correlations"),
    *("scattered-rows", "value-in-few-rows"),
)


def condensed(flags: list[Flag], peer: str) -> list[Flag]:
    """One provider's flags, with several differences from its only peer made into one."""
    differences = [flag for flag in flags if flag.code in DIFFERENCES]
    if len(differences) < 2:
        return flags
    message = (
        f"Beside {quoted(peer)}, {'; '.join(map(_clause, differences))}. The two may hold "
        "different populations, and either may be the odd one out."
    )
    evidence = {flag.code: dict(flag.evidence) for flag in differences}
    others = [flag for flag in flags if flag.code not in DIFFERENCES]
    return [*others, Flag("unlike-peer", message, evidence)]


def _clause(flag: Flag) -> str:
    evidence: dict[str, Any] = dict(flag.evidence)
    columns, ratio = evidence.get("columns", []), evidence.get("ratio")
    if flag.code == "unusual-mean":
        shift = evidence["deviations"]
        side = "higher" if shift > 0 else "lower"
        return f"its mean {quoted(columns[0])} is about {figure(abs(shift))} deviations {side}"
    if flag.code == "unusual-correlations":
        return f"its {listed(columns)} are related differently"
    if flag.code == "unusual-spread":
        if not ratio:
            return f"its {quoted(columns[0])} has one value throughout"
        return f"it is {'more' if ratio > 1 else 'less'} spread out in {listed(columns, 2)}"
    if not ratio:
        return "it earns more with far fewer rows"
    if flag.code == "scattered-rows":
        return f"as many of its rows fill about {figure(ratio)} times as many cells"
    return f"a cell of its table is worth about {figure(ratio)} times as much"
