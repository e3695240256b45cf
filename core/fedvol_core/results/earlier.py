"""Opens results that releases 0.1.0 and 0.2.0 stored. Only here does code read English."""

import math
import re
from typing import Any

# How each of release 0.1.0's warnings began. A user's own words, such as a column's name, stand in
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


def add_paid_shares(result: Any) -> None:
    """Add what these releases did not write. They paid the whole budget by the shares."""
    entries, budget = result["providers"], float(result["terms"]["budget"] or 0)
    # In a provider's own copy, only its payout shows what the others' negative shares took.
    claims = max(sum(max(entry["share"], 0) for entry in entries), 1)
    result["size"] = result["rows"]
    for entry in entries:
        kinds = ("sampling_error", "merge_error", "noise_error", "data_error")
        error, payout = math.hypot(*(entry.get(kind) or 0 for kind in kinds)), entry["payout"]
        paid = float(payout) / budget if budget else max(entry["share"], 0) / claims
        entry |= {
            "error": error,
            "size": entry["rows"],
            "paid_share": paid,
            "paid_error": error / claims,
            "paid_parts": {"base": 0, "size": 0, "value": paid},
            "payout_error": payout and f"{budget * error / claims:.2f}",
            "payout_parts": payout and {"base": "0.00", "size": "0.00", "value": payout},
        }
