"""A private study played from everyone's tables, with no messages and with or without noise."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from fedvol_client.private.sums import TableSums
from fedvol_client.summary import Table
from fedvol_core.arrays import Ints
from fedvol_core.private.accounting import Noise
from fedvol_core.private.mode import PrivateMode
from fedvol_core.private.pool import PrivatePool
from fedvol_core.private.questions import Answered, Question

AddNoise = Callable[[Ints, Noise], Ints]


def transcript_of(
    mode: PrivateMode, tables: Mapping[str, Table], add_noise: AddNoise | None = None
) -> list[Answered]:
    """Every question, with the tables' answers. By default there is no noise."""
    own = [TableSums(table) for table in tables.values()]
    transcript, later = list[Answered](), list[Question]()
    while True:
        asked = mode.admit(later)[-1]
        sums = []
        for place, table in enumerate(own):
            earlier = [replace(one, answers=one.answers[[place]]) for one in transcript]
            sums.append(table.exact(mode.script.for_provider(asked, earlier).sums))
        if add_noise:
            sums = [add_noise(one, asked.noise) for one in sums]
        else:
            asked = replace(asked, noise=replace(asked.noise, scale=0.0))
        transcript.append(Answered(asked, np.array(sums, dtype=np.float64)))
        if not (question := mode.script.next_question(transcript)):
            return transcript
        later.append(question)


def replayed(
    mode: PrivateMode, tables: Mapping[str, Table], add_noise: AddNoise | None = None
) -> PrivatePool:
    """What the coordinator would know in the end."""
    return mode.script.pool([*tables], transcript_of(mode, tables, add_noise))
