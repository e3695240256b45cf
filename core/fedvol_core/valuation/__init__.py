"""From the coordinator's ledger to shares. docs/explanation/valuation.md gives the definitions."""

from fedvol_core.valuation.cost import check_feasible
from fedvol_core.valuation.engine import coalition_values, value
from fedvol_core.valuation.findings import Valuation
from fedvol_core.valuation.game import Game, without_features
from fedvol_core.valuation.semivalues import shapley

__all__ = [
    "Game",
    "Valuation",
    "check_feasible",
    "coalition_values",
    "shapley",
    "value",
    "without_features",
]
