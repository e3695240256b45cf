"""How a simulation shares the machine among its clients."""

import threading

import numpy as np

import fedvol
from fedvol_client.trusted import rounds


def test_the_last_client_to_enrol_does_not_place_its_rows_alone(monkeypatch):
    monkeypatch.setattr("fedvol.api.threads.processors", lambda: 2)
    pair, discretise, met = threading.Barrier(2, timeout=30), rounds.discretise, []

    def in_pairs(table, *arguments):
        met.append(pair.wait())
        return discretise(table, *arguments)

    monkeypatch.setattr(rounds, "discretise", in_pairs)
    random = np.random.default_rng(0)
    fedvol.simulate({name: random.normal(size=(200, 3)) for name in "abcd"})
    assert len(met) == 4
