"""The three readings of tests/study/test_reading_rows.py all fail under epsilon.

Each is first shown to work on the same sums without noise, so that the noise is what stops it.
Shortening alone spoils two of them, so those are tried with the default limit and the widest.
"""

import numpy as np
import pytest

from fedvol.analysis.private_replay import replayed
from fedvol_client.private.noise import with_noise
from tests.privacy.parts import prepared
from tests.study.test_reading_rows import houses, patients  # noqa: F401

TRIES = 15  # a reading fails if its median error over these is over half a deviation somewhere


def study_of(tables, **settings):
    rows = np.vstack([*tables.values()])
    ends = zip(rows.min(axis=0), rows.max(axis=0), strict=True)
    column = {f"x{n}": {"min": low, "max": high} for n, (low, high) in enumerate(ends, 1)}
    return prepared(tables, epsilon=3, column=column, **settings)


def gram_of(received):
    """The first provider's Gram matrix of z, as it was sent, and the scale."""
    layout = received.last.layout
    back = np.linalg.inv(layout.whitening)
    return back.T @ layout.matrices(received.grams)[0] @ back, received.last.scale


def check_reading(read, truth, deviations, works_without_noise=True):
    """`read` takes a function that adds noise, or None."""

    def error(noise):
        return np.abs((read(noise) - truth) / deviations).max()

    assert error(None) < 0.1 or not works_without_noise
    assert np.median([error(with_noise) for _ in range(TRIES)]) > 0.5


@pytest.mark.parametrize("limit", [1, 100])
def test_a_house_with_a_typo_cannot_be_read(houses, limit):  # noqa: F811
    rows = houses.to_numpy()[:500].copy()
    rows[100, 1] += 1000
    mode, tables = study_of({"a": rows[:300], "b": rows[300:]}, omega=0.001, max_influence=limit)

    def read(noise):
        received = replayed(mode, tables, noise).received
        gram, scale = gram_of(received)
        # Every other house is at right angles to this direction.
        pattern = np.array([0, 1, -1, -1, 0, 0]) * scale.deviation
        return gram @ pattern / (pattern @ gram @ pattern) * 1000 * scale.deviation + scale.mean

    check_reading(read, rows[100], rows.std(axis=0), limit == 100)


def test_two_studies_one_patient_apart_do_not_give_that_patient(patients):  # noqa: F811
    rows = patients.to_numpy()
    mode, tables = study_of({"a": rows[:200], "fewer": rows[:199], "b": rows[200:]})
    layout = mode.admit()[0].sums

    def read(noise):
        with_patient, without, _ = replayed(mode, tables, noise).received.transcript[0].answers
        x = layout.parts((with_patient - without)[None])[3][0]
        return layout.middle + np.clip(x, -1, 1) * layout.reach

    check_reading(read, rows[199], rows.std(axis=0))


@pytest.mark.parametrize("limit", [1, 100])
def test_five_visits_in_a_rare_class_cannot_be_read(patients, limit):  # noqa: F811
    """Even though the terms name no person, so that the five rows together have five epsilons."""
    others = np.column_stack([patients.to_numpy(), np.zeros(len(patients))])
    visits = np.array([[31, 181, 402, 99, 5.1, 1]]) + np.arange(-2, 3)[:, None] * [0, 3, 9, 4, 0, 0]
    tables = {"a": np.vstack([others[:200], visits]), "b": others[200:]}
    mode, tables = study_of(tables, omega=0.001, max_influence=limit)
    layout = mode.admit()[0].sums

    def read(noise):
        received = replayed(mode, tables, noise).received
        gram, scale = gram_of(received)
        count, _, _, first, _ = (part[0] for part in layout.parts(received.transcript[0].answers))
        sums = (first * layout.reach + count * (layout.middle - scale.mean)) / scale.deviation
        rare_sums = gram[-1] * scale.deviation[-1] + scale.mean[-1] * sums
        return (rare_sums / 5 * scale.deviation + scale.mean)[:-1]

    check_reading(read, visits.mean(axis=0)[:-1], patients.to_numpy().std(axis=0), limit == 100)
