"""From a pool to shares, in either mode. docs/explanation/method.md gives the definitions."""

from fedvol_core.games.cost import check_feasible
from fedvol_core.games.engine import shares_of, value
from fedvol_core.games.game import Game
from fedvol_core.games.pool import Pool
from fedvol_core.games.semivalues import shapley
from fedvol_core.games.valuation import Valuation

__all__ = ["Game", "Pool", "Valuation", "check_feasible", "shapley", "shares_of", "value"]
