"""From the coordinator's ledger to shares. docs/explanation/valuation.md gives the definitions."""

from fedvol_core.valuation.cost import check_feasible
from fedvol_core.valuation.engine import Valuation, value
from fedvol_core.valuation.game import Game, without_features
from fedvol_core.valuation.semivalues import shapley

__all__ = ["Game", "Valuation", "check_feasible", "shapley", "value", "without_features"]
