"""What a command is doing or waiting for.

In every note of progress, the fact `done` says how far the work has come, and no other fact moves
while it lasts. It is a fraction unless the wording says otherwise.
"""

from collections.abc import Sequence
from functools import partial

from fedvol_core.errors import listed
from fedvol_core.wording.table import says

# Each is followed by `done`, where that is known.
_STEPS = {
    "working": "{doing}",  # in a command's own words
    "reading-files": "Reading the files",
    "reading-tables": "Reading the tables",
    "choosing-rows": "Choosing one row for each person",
    "finding-distinct-rows": "Finding distinct rows",
    "merging-rows": "Merging rows that lie close together",
    "placing-rows": "Finding rows that are nearly equal",
    "averaging-cells": "Averaging cells",
    "checking-blocks": "Checking blocks",
    "forming-grams": "Adding up the rows",
    "valuing": "Valuing",
    "valuing-pooled-rows": "Computing the shares again from pooled rows",
    "valuing-other-terms": "Valuing again under other terms",
    "coordinator-planning": "The coordinator is making the plan",
    "coordinator-valuing": "The coordinator is valuing",
    "awaiting-review": "The shares are computed. Waiting for the operator to review and publish",
    "verifying": "Verifying",
    "checking-deliveries": "Checking the delivered rows",
    "examining-table": "Examining the table",
    "running-clients": "Running {clients:,} clients",
    "computing-method": "Computing {method}",
    "sending": "Sending {kind}",
    "retrying": "{fault} Trying again",
    "relay-waiting": "Waiting for {awaited}",
}


def _step(template: str, /, done: float | None = None, **facts: object) -> str:
    doing = template.format(**facts)
    return f"{doing}." if done is None else f"{doing} ({done:.0%})."


for _code, _template in _STEPS.items():
    says(_code)(partial(_step, _template))
says("reading-rows")("Reading the table ({done:,} rows).".format)
says("coordinator-says")("{reason}".format)  # its own words on why the study waits


@says("waiting-for-providers")
def _waiting(awaited: str, names: Sequence[str], count: int, declined: Sequence[str]) -> str:
    """`awaited` is the kind of message that they owe, and `names` are the first of `count`."""
    who = listed(names, 10)
    if count > len(names):
        who = f"{count:,} providers, among them {who},"
    act = {"enrolment": "enrol", "answer": "answer"}.get(awaited, f"send {awaited}")
    sentence = f"Waiting for {who} to {act}."
    if declined:
        sentence += f" {listed(declined)} declined; the operator can see why."
    return sentence
