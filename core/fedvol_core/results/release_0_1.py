"""What a result keeps from release 0.1.0, whose warnings had no codes and whose flags had no facts.

This is the only place where code reads English: to open a result that 0.1.0 stored.
"""

import re
from collections.abc import Mapping
from typing import Any

from fedvol_core.notes import Note

# How each of that release's warnings began. A user's own words, such as a column's name, stand in
# quotes later in the sentence and so cannot pass for another warning.
OPENINGS = {
    "constant-columns": "Left out for being constant",
    "nearly-collinear-columns": r"The columns .* are nearly collinear, .* components = \d+\.$",
    "collinear-columns": "The columns ",
    "alpha-too-large": "alpha = ",
    "utilities-disagree": "The volume and per-dimension utilities",
    "some-share-negative": "At least one share is negative",
    "values-cancel": "Positive and negative values",
    "providers-replaceable": "What each provider adds last",
    "sampling-stopped": "Sampling stopped",
    "approximate-shares": "Providers share cells",
    "rough-shares": "Some merge_error exceeds",
    "terms-reward-cheating": "This study has a budget",
    "small-providers-gain": "Some small providers keep",
    "providers-removed": "The study went on without",
    "scale-includes-removed": "The plan was already made",
    "cells-not-matched": "Cells were not matched",
}

UNKNOWN = "unknown"  # the code of a sentence that somebody has edited

# The facts that a flag's `evidence` showed. A later flag's evidence is all of its facts.
EVIDENCE = {
    "worth-zero-alone": ("columns", "dimensions_spanned"),
    "negative-share": ("share",),
    "near-copies": ("distinct_rows", "cells", "cell_side"),
    "scattered-rows": ("cells", "rows", "ratio"),
    "large-overlap": ("cells", "peers"),
    "look-alike": ("peers",),
    "unit-slip": ("columns", "factor", "offset"),
    "unusual-mean": ("columns", "mean", "deviations"),
    "unusual-spread": ("columns", "ratio"),
    "unusual-correlations": ("columns", "correlation", "standard_errors"),
    "value-in-few-rows": ("distinct_rows", "ratio"),
    "rare-category": ("columns", "distinct_rows"),
}


def note_of(warning: str) -> Note:
    """The code of a warning that 0.1.0 wrote. Its facts are not recovered."""
    codes = (code for code, opening in OPENINGS.items() if re.match(opening, warning))
    return Note(next(codes, UNKNOWN))


def evidence_of(code: str, facts: Mapping[str, Any]) -> dict[str, Any]:
    """A flag's `evidence`, in the form that programs written against 0.1.0 read."""
    if code == "unlike-peer":
        return {inner: evidence_of(inner, own) for inner, own in facts["differences"].items()}
    return {name: facts[name] for name in EVIDENCE.get(code, facts) if name in facts}
