"""What the tests of the private study share."""

from unittest.mock import patch

import numpy as np

from fedvol_client.private.sums import TableSums
from fedvol_client.summary import Table
from fedvol_core.modes import mode_of
from fedvol_core.terms import parse_terms
from fedvol_core.utilities.scale import Scale
from tests.support import table_of, terms_of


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


def questions(mode, scale, whitening):
    """Every question of a study, by topic. A scale that a client would refuse is let through."""
    mechanism = mode.script.mechanism
    later = [mechanism.shape_question(scale), mechanism.gram_question(scale, whitening)]
    with patch("fedvol_core.private.scaling.stage.require"):
        return {asked.question.topic: asked for asked in mode.admit(later)}


def noises(mode):
    unit = np.zeros(len(mode.terms.features)), np.ones(len(mode.terms.features))
    asked = questions(mode, Scale(*unit), np.eye(mode.script.mechanism.features.width))
    return {topic: one.noise for topic, one in asked.items()}


def exact_sums(mode, rows, scale, whitening):
    """Each answer before noise, for rows or a table."""
    table = rows if isinstance(rows, Table) else table_of([np.array(rows, float)], mode.terms)
    asked = questions(mode, scale, whitening)
    return {topic: TableSums(table).exact(one.sums) for topic, one in asked.items()}


def seeded_noise(seed):
    """Stands in for OpenDP where a test is about accuracy, and must give the same every time."""
    random = np.random.default_rng(seed)
    return lambda sums, noise: sums + np.rint(random.normal(scale=noise.scale, size=len(sums)))
