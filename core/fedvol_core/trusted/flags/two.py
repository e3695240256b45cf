"""With two providers a difference has no odd one out, so each hears of it once, not many times."""

from fedvol_core.notes import Note

# What two different populations show. Copies, overlap and unit slips are worth a flag each.
DIFFERENCES = (
    *("unusual-mean", "unusual-spread", "unusual-correlations"),
    *("scattered-rows", "value-in-few-rows"),
)


def condensed(flags: list[Note], peer: str) -> list[Note]:
    """One provider's flags, with several differences from its only peer made into one."""
    differences = [flag for flag in flags if flag.code in DIFFERENCES]
    if len(differences) < 2:
        return flags
    facts = {"peer": peer, "differences": {flag.code: dict(flag.facts) for flag in differences}}
    others = [flag for flag in flags if flag.code not in DIFFERENCES]
    return [*others, Note("unlike-peer", facts)]
