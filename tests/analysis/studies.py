"""Tables and results that several of these tests share."""

import dataclasses
import json
from importlib.resources import files

import numpy as np
from click.testing import CliRunner
from jsonschema import Draft202012Validator

from fedvol.analysis.coalitions import CoalitionGame
from fedvol.api.result import Result
from fedvol.cli import cli
from fedvol_core.games import value
from fedvol_core.results.conclusion import conclude
from tests.support import PAPERS, ledger_of

NAMES = ["<script>alert(1)</script>", "=1+1", "$x$ & $\\frac$", "北京 {{ 7*7 }}"]
COLUMNS = ["</svg><img src=x>", "=2+2", "$y_$"]
TERMS = {"name": "</title><b>study", "budget": "1000.01", "omega": 0.01, "review": False}
TERMS |= PAPERS


def awkward_tables():
    """The second resells 100 of the first's rows; the third repeats its own and is wide in one."""
    random = np.random.default_rng(0)
    first, second, third, fourth = (random.normal(size=(n, 3)) for n in (431, 117, 150, 89))
    tables = [first, np.vstack([second, first[:100]]), np.tile(third * [1, 2, 1], (3, 1)), fourth]
    return dict(zip(NAMES, tables, strict=True))


def quick_result(tables, **terms):
    """A result with its game, by the real plan and valuation but with no messages."""
    return result_of(ledger_of(tables, **terms))


def result_of(pool):
    result = Result.from_json(conclude(pool, value(pool), pool.names).to_json())
    vars(result)["game"] = CoalitionGame._of(pool)
    return result


def run(*arguments):
    """A command in this process, which saves starting Python. Errors are raised."""
    done = CliRunner().invoke(cli, [*map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


def validate(values, name):
    """Against the shipped schema, tightened so that it must describe every field."""
    schema = json.loads((files("fedvol") / "schemas" / f"{name}.json").read_text())
    Draft202012Validator.check_schema(schema)
    for part in (schema, *schema["$defs"].values()):
        part["additionalProperties"] = False
    Draft202012Validator(schema).validate(values)


def with_sensitivity(result):
    return dataclasses.replace(result, _variations=result.sensitivity)
