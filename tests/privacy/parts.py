"""What the tests of the private study share."""

import dataclasses
import zlib
from contextlib import suppress
from functools import cache
from unittest.mock import patch

import numpy as np

from fedvol.analysis.private_replay import transcript_of
from fedvol_client.private.sums import TableSums
from fedvol_client.summary import Table
from fedvol_core.errors import ProtocolError
from fedvol_core.modes import mode_of
from fedvol_core.private.accounting import Privacy
from fedvol_core.private.questions import Answered, Question, admit
from fedvol_core.terms import parse_terms
from tests.support import table_of, terms_of

SIZES = [-1, 0, 1e-300, 1e-9, 1e-3, 0.05, 0.3, 3, 30, 1e3, 1e9, 1e100]


def bounded(width, low=-4, high=4):
    """Settings that give the columns x1, x2, ... bounds."""
    return {"column": {f"x{n + 1}": {"min": low, "max": high} for n in range(width)}}


def private_mode(width, **settings):
    columns = [f"x{n + 1}" for n in range(width)]
    usual = {"name": "test", "columns": columns, "epsilon": 1} | bounded(width)
    return mode_of(parse_terms(usual | settings))


def prepared(tables, **settings):
    """The mode for named arrays, and their tables."""
    width = next(iter(tables.values())).shape[1]
    terms = terms_of(tables, **{"utility": "per-dimension"} | bounded(width) | settings)
    return mode_of(terms), {n: table_of([np.array(t)], terms) for n, t in tables.items()}


@cache
def honest_figures(terms):
    """By topic, the figures of a study of normal rows, or else those of the topic before."""
    terms = dataclasses.replace(terms, person=None, epsilon=3.0, delta=1e-6)
    mode, random = mode_of(terms), np.random.default_rng(0)
    tables = {n: table_of([random.normal(size=(300, len(terms.features)))], terms) for n in "ab"}
    asked = [answered.asked.question for answered in transcript_of(mode, tables)]
    seen, found, figures = {one.topic: one.figures for one in asked}, {}, None
    for topic in mode.topics:
        found[topic.name] = figures = seen.get(topic.name, figures)
    return found


def honest_sums(mode):
    """The sums of every topic of the mode's script."""
    return {topic.name: topic.sums(honest_figures(mode.terms)[topic.name]) for topic in mode.topics}


def hostile_sums(mode, random):
    """The same for figures that a coordinator made up. A scale is let through unchecked."""
    found = honest_sums(mode)
    with patch("fedvol_core.private.scaling.stage.check_scale"):
        for topic in mode.topics:
            figures = honest_figures(mode.terms)[topic.name]
            for _ in range(random.integers(1, 6) if len(figures) else 0):
                start, end = np.sort(random.choice(len(figures) + 1, 2, replace=False))
                changed = figures.copy()
                if random.random() < 0.5:
                    changed[start:end] = np.sort(random.normal(size=end - start))
                changed[start:end] = np.clip(changed[start:end], -1e200, 1e200)
                changed[start:end] *= random.choice(SIZES)
                with suppress(ProtocolError):
                    found[topic.name], figures = topic.sums(changed), changed
    return found


def noises(mode, sums=None):
    """The noise of each answer in the longest study that the terms allow, with its topic."""
    sums = sums or honest_sums(mode)
    return [
        (topic.name, mode.privacy.noise(topic.part, sums[topic.name].sensitivity))
        for topic in mode.topics
        for _ in range(topic.repeats)
    ]


def exact_sums(mode, rows, sums):
    """Each topic's answer before noise, for rows or a table."""
    table = rows if isinstance(rows, Table) else table_of([np.array(rows, float)], mode.terms)
    own = TableSums(table)
    return {topic: own.exact(one) for topic, one in sums.items()}


def distance(one, other):
    """Between two answers, from exact integers."""
    return sum((int(a) - int(b)) ** 2 for a, b in zip(one, other, strict=True)) ** 0.5


def moves(mode, sums, rows, other_rows):
    """How far each topic's answer moves, as a part of its sensitivity."""
    before, after = exact_sums(mode, rows, sums), exact_sums(mode, other_rows, sums)
    return {name: distance(before[name], after[name]) / sums[name].sensitivity for name in sums}


def scale_rounds(scaling, tables, add_noise):
    """The transcript of a study, as far as its scale."""
    own, questions, transcript = [*map(TableSums, tables)], [Question(scaling.topics[0].name)], []
    while questions[-1]:
        asked = admit(questions, scaling.topics, Privacy.of(scaling.terms))[-1]
        answers = [add_noise(table.exact(asked.sums), asked.noise) for table in own]
        transcript.append(Answered(asked, np.array(answers)))
        questions.append(scaling.next_question(transcript))
    return transcript


def seeded_noise(seed):
    """Stands in for OpenDP where a test is about accuracy, and must give the same every time."""
    random = np.random.default_rng(seed)
    return lambda sums, noise: sums + np.rint(random.normal(scale=noise.scale, size=len(sums)))


def fixed_noise():
    """Within it, each answer of a whole study gets noise that its own sums seed."""

    def added(sums, noise):
        seed = zlib.crc32(sums.tobytes())
        return seeded_noise(seed)(sums, noise).astype(np.int64)

    return patch("fedvol_client.private.outbox.with_noise", added)
