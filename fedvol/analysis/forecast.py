"""The noise error that a table can expect, worked out offline before any privacy is spent."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from fedvol.analysis.private_replay import transcript_of
from fedvol_client.summary import Table
from fedvol_core.arrays import Floats
from fedvol_core.errors import InputError
from fedvol_core.modes import mode_of
from fedvol_core.private.mode import PrivateMode
from fedvol_core.private.pool import is_payable
from fedvol_core.private.questions import Answered
from fedvol_core.private.volume.mechanism import CellSums
from fedvol_core.utilities import utility_of

EPSILONS = (0.5, 1.0, 3.0, 8.0)
ASSUMED_PROVIDERS = 4  # if the terms name too few


@dataclass(frozen=True)
class Forecast:
    """What a study would give if every provider had a table like this one."""

    epsilon: float
    providers: int  # that are paid, and so have equal shares
    noise_error: float
    payable: bool  # whether the result would be without the warning `too-noisy-to-pay`


def forecasts(table: Table) -> list[Forecast]:
    """One for the terms' epsilon and for each of `EPSILONS`; none for a trusted study."""
    mode = mode_of(table.terms)
    if not (isinstance(mode, PrivateMode) and table.rows):
        return []
    terms, judge = table.terms, utility_of(table.terms).judge
    names = list(terms.providers)
    if len(names) < 2:
        names = [*map(str, range(ASSUMED_PROVIDERS)), *([judge] if judge else [])]
    paid = np.array([name != judge for name in names])
    try:
        own = transcript_of(mode, {"": table})
    except InputError:  # the table alone has no range in some column
        return []
    questions = [one.asked.question for one in own[1:]]
    answers = [_of_tables_like(one, len(names)) for one in own]

    found = []
    for epsilon in sorted({*EPSILONS, mode.privacy.epsilon}):
        other = PrivateMode(dataclasses.replace(terms, providers=tuple(names), epsilon=epsilon))
        alike = [*map(Answered, other.admit(questions), answers)]
        try:
            errors = other.script.pool(names, alike).noise_errors()[paid]
        except InputError:  # such tables would give no shares, even without noise
            return []
        error = float(np.sqrt(np.mean(errors**2)))
        found.append(Forecast(epsilon, len(errors), error, is_payable(error, len(errors))))
    return found


def _of_tables_like(own: Answered, count: int) -> Floats:
    """(count, size) one table's sums again and again, but with sketches that show no overlap."""
    answers, sums = own.answers.repeat(count, axis=0), own.asked.sums
    if isinstance(sums, CellSums) and sums.buckets:
        answers[:, -sums.buckets :] = 0
    return answers
