"""From the coordinator's ledger to shares. docs/explanation/valuation.md gives the definitions."""

from fedvol_core.games.cost import check_feasible
from fedvol_core.games.engine import coalition_values, value
from fedvol_core.games.findings import Valuation
from fedvol_core.games.game import Game, without_features
from fedvol_core.games.semivalues import shapley

__all__ = [
    "Game",
    "Valuation",
    "check_feasible",
    "coalition_values",
    "shapley",
    "value",
    "without_features",
]
