"""Opens a result that release 0.1.0 stored. This is the only place where code reads English."""

import re
from typing import Any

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


def add_codes_and_facts(result: Any) -> None:
    """Give each warning in a result's JSON values a code, and each flag its evidence as facts."""
    result["notes"] = []
    for warning in result["warnings"]:
        codes = (code for code, opening in OPENINGS.items() if re.match(opening, warning))
        result["notes"].append({"code": next(codes, UNKNOWN)})
    for provider in result["providers"]:
        for flag in provider["flags"]:
            flag["facts"] = flag["evidence"]
