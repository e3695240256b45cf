"""Small versions of `benchmarks.privacy`, with seeded noise and no messages."""

import numpy as np
import pytest

from benchmarks.privacy import TARGETS, drafted, prepared, tables_of, without_noise
from fedvol.analysis.private_replay import replayed
from fedvol_core.games import shares_of
from fedvol_core.private.pool import PrivatePool
from tests.privacy.parts import seeded_noise


@pytest.mark.usefixtures("data")
def test_public_federations_stay_within_their_limits_and_mostly_within_the_noise_error():
    covered = []
    for name, limit in TARGETS.items():
        study = drafted(tables_of(name))
        mode, tables = prepared(*study)
        runs = [replayed(mode, tables, seeded_noise(seed)) for seed in range(20)]
        shares = [shares_of(pool)[0] for pool in runs]
        errors = np.abs(shares - without_noise(*study))
        assert np.median(errors.max(axis=1)) <= limit, name
        # Finding the noise error is most of a run's work, so the first run's stands for all.
        covered.append(np.mean(errors <= PrivatePool.of(*runs[0]).noise_errors()))
    assert 0.9 <= np.mean(covered) <= 0.99 and min(covered) >= 0.8
