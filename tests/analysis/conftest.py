from types import SimpleNamespace

import numpy as np
import pytest

import fedvol
from tests.analysis.studies import COLUMNS, NAMES, TERMS, awkward_tables


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    """A finished study whose names are all traps: the operator's result and each provider's."""
    tables, state = awkward_tables(), tmp_path_factory.mktemp("providers")
    with fedvol.Federation() as federation:
        invitations = federation.create_study(
            providers=NAMES, columns=COLUMNS, trust_coordinator=True, **TERMS
        )
        copies = {}
        while not (copies and all(copies.values())):
            copies = {
                n: fedvol.join(
                    invitations[n], tables[n], wait=False, state=state, trust_coordinator=True
                )
                for n in NAMES
            }
        return SimpleNamespace(result=federation.result(TERMS["name"]), copies=copies)


@pytest.fixture(scope="session")
def market():
    """Nine sellers of different sizes and spreads."""
    random = np.random.default_rng(1)
    return fedvol.simulate(
        {
            name: random.normal(size=(random.integers(40, 200), 3)) * random.lognormal(0, 0.5, 3)
            for name in "abcdefghi"
        }
    )
