"""Federated data valuation: what share of the pooled data's value does each table bring?

    result = fedvol.simulate({"audi": frame, "bmw": array, "ford": "ford.csv"})
    result.shares["audi"]

The names in `__all__` are the whole Python interface.
"""

import importlib
from typing import TYPE_CHECKING

from fedvol_core.errors import FedvolError, InputError

if TYPE_CHECKING:
    from fedvol.api.checking import check, verify, write_salt
    from fedvol.api.drafting.template import draft
    from fedvol.api.federation import Federation
    from fedvol.api.joining import join, leave, relay
    from fedvol.api.noise_trial import simulate_noise
    from fedvol.api.operator import Operator
    from fedvol.api.result import Result
    from fedvol.api.simulation import simulate
    from fedvol.research import compare, inflation, robustness
    from fedvol_client.reading import ReadOptions
    from fedvol_core.utilities.cells import log_robust_volume, robust_volume, volume

__all__ = [
    "Federation",
    "FedvolError",
    "InputError",
    "Operator",
    "ReadOptions",
    "Result",
    "check",
    "compare",
    "draft",
    "inflation",
    "join",
    "leave",
    "log_robust_volume",
    "relay",
    "robust_volume",
    "robustness",
    "simulate",
    "simulate_noise",
    "verify",
    "volume",
    "write_salt",
]

# Loaded on first use, so that the commands start quickly.
_HOMES = {
    "fedvol.api.checking": ("check", "verify", "write_salt"),
    "fedvol.api.federation": ("Federation",),
    "fedvol.api.simulation": ("simulate",),
    "fedvol.api.noise_trial": ("simulate_noise",),
    "fedvol.api.joining": ("join", "leave", "relay"),
    "fedvol.api.operator": ("Operator",),
    "fedvol.api.drafting.template": ("draft",),
    "fedvol.research": ("compare", "inflation", "robustness"),
    "fedvol.api.result": ("Result",),
    "fedvol_client.reading": ("ReadOptions",),
    "fedvol_core.utilities.cells": ("log_robust_volume", "robust_volume", "volume"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(module), name)
        raise AttributeError(f"module 'fedvol' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
