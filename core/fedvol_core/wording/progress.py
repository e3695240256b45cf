"""What a command is doing or waiting for.

In every note of progress, the fact `done` says how far the work has come, and no other fact moves
while it lasts. It is a fraction unless the wording says otherwise.
"""

from collections.abc import Sequence

from fedvol_core.errors import listed
from fedvol_core.wording.table import says

# Steps that have no facts, but for `done` where that is known.
_STEPS = {
    "reading-files": "Reading the files",
    "reading-tables": "Reading the tables",
    "choosing-rows": "Choosing one row for each person",
    "finding-distinct-rows": "Finding distinct rows",
    "merging-rows": "Merging rows that lie close together",
    "placing-rows": "Placing rows in cells",
    "averaging-cells": "Averaging cells",
    "checking-blocks": "Checking blocks",
    "forming-grams": "Forming Gram matrices",
    "valuing": "Valuing",
    "valuing-pooled-rows": "Computing the shares again from pooled rows",
    "valuing-other-terms": "Valuing again under other terms",
    "coordinator-planning": "The coordinator is making the plan",
    "coordinator-valuing": "The coordinator is valuing",
    "awaiting-review": "The shares are computed. Waiting for the operator to review and publish",
    "writing-report": "Writing the report",
    "verifying": "Verifying",
    "checking-deliveries": "Checking the delivered rows",
    "examining-table": "Examining the table",
    "fetching-result": "Fetching the result",
    "choosing": "Valuing sets of sellers",
    "writing-receipt": "Writing the receipt",
    "laying-out-table": "Laying out the table",
    "creating-study": "Creating the study and its invitations",
    "erasing": "Erasing",
    "backing-up": "Copying the state folder",
    "running-studies": "Running the studies",
}


def _step(doing: str, done: float | None) -> str:
    return f"{doing}." if done is None else f"{doing} ({done:.0%})."


def _word_step(code: str, doing: str) -> None:
    says(code)(lambda done=None: _step(doing, done))


for _code, _doing in _STEPS.items():
    _word_step(_code, _doing)


@says("reading-rows")
def _reading_rows(done: int) -> str:
    return f"Reading the table ({done:,} rows)."


@says("running-clients")
def _running_clients(clients: int, done: float | None = None) -> str:
    return _step(f"Running {clients:,} clients", done)


@says("computing-method")
def _computing_method(method: str) -> str:
    return f"Computing {method}."


@says("sending")
def _sending(kind: str, done: float) -> str:
    return _step(f"Sending {kind}", done)


@says("retrying")
def _retrying(fault: str) -> str:
    return f"{fault} Trying again."


@says("coordinator-says")
def _coordinator_says(reason: str) -> str:
    """The coordinator's own words on why the study waits."""
    return reason


@says("waiting-for-providers")
def _waiting(awaited: str, names: Sequence[str], count: int, declined: Sequence[str]) -> str:
    """`awaited` is the kind of message that they owe, and `names` are the first of `count`."""
    who = listed(names, 10)
    if count > len(names):
        who = f"{count:,} providers, among them {who},"
    sentence = f"Waiting for {who} to {'enrol' if awaited == 'enrolment' else f'send {awaited}'}."
    if declined:
        sentence += f" {listed(declined)} declined; the operator can see why."
    return sentence
