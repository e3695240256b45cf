"""A study in memory, from raw tables to shares and flags."""

import math
import tomllib

import numpy as np
import polars as pl

import fedvol
from fedvol_core.games import value
from fedvol_core.results.result import Flag
from fedvol_core.trusted.flags import flag_providers
from tests.core.integrity.cheats import CHEAT, played, random_split
from tests.support import ledger_of


def bounds(values):
    """An operator's round limits: the middle 98% of `values`, and a quarter more on each side."""
    if set(values) <= {0, 1}:
        return 0.0, 1.0
    low, high = np.quantile(values, [0.01, 0.99], method="nearest").tolist()
    margin = (high - low or abs(low) or 1.0) / 4
    low = max(low - margin, 0.0 if min(values) >= 0 else -math.inf)
    step = 10.0 ** math.floor(math.log10(margin))
    return math.floor(low / step) * step, math.ceil((high + margin) / step) * step


def bounded_draft(frame):
    """What `fedvol study init --trust-coordinator --for-payment` drafts, with `bounds` added."""
    terms = tomllib.loads(
        fedvol.draft(frame, name="test", trust_coordinator=True, for_payment=True)
    )
    numbers = [name for name in terms["columns"] if name not in terms.setdefault("column", {})]
    for name in numbers:
        low, high = bounds(frame[name].to_numpy())
        terms["column"][name] = {"min": low, "max": high}
    return terms


def payment_terms(rows):
    """`bounded_draft` from 1,000 of `rows`, named x1, x2, ..."""
    sample = np.random.default_rng(1000).permutation(rows)[:1000]
    return bounded_draft(pl.DataFrame({f"x{at}": one for at, one in enumerate(sample.T, 1)}))


def ledger_for(tables, **settings):
    """The ledger of tables clipped to the terms' bounds, as reading them would."""
    if bounds := settings.get("column"):
        low, high = ([bounds[name][key] for name in settings["columns"]] for key in ("min", "max"))
        tables = {name: np.clip(rows, low, high) for name, rows in tables.items()}
    return ledger_of(tables, **settings)


def outcome(tables, **settings):
    """Each provider's share, and its flags by code."""
    ledger = ledger_for(tables, **settings)
    shares = value(ledger).shares
    flags = [{flag.code: Flag.of(flag) for flag in own} for own in flag_providers(ledger)]
    return dict(zip(tables, shares, strict=True)), dict(zip(tables, flags, strict=True))


def trial(rows, cheats, seed, **settings):
    """Four random providers of 1,000 rows, of which the first tries each of `cheats`.

    Returns its honest share, and for each cheat its share and the codes of its flags.
    """
    rng = np.random.default_rng(seed)
    tables = random_split(rows, [1000] * 4, rng)
    results = {}
    for label, cheat in cheats.items():
        shares, flags = outcome(played(tables, cheat, np.random.default_rng([seed, 1])), **settings)
        names = [name for name in shares if name.startswith(CHEAT)]
        results[label] = sum(shares[n] for n in names), {c for n in names for c in flags[n]}
    return outcome(tables, **settings)[0]["p1"], results
