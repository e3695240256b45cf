"""The account of the privacy that a state folder has spent, by population.

A population is a name from the site's policy, and nothing about the rows, so a changed table opens
no new account. Epsilons are added up, and so are deltas: that bound holds for any studies, in any
order. A study is charged in full before its first message is made, and is never refunded.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import filelock

from fedvol_client.session.state import State
from fedvol_client.site.policy import Policy, refusal
from fedvol_core.errors import quoted
from fedvol_core.protocol.keys import verifying_key
from fedvol_core.terms import Terms
from fedvol_core.terms.columns import folded
from fedvol_io.files import write_private
from fedvol_io.stored import read_stored, stored_bytes

FORMAT = 1
ACCOUNT = "privacy-account.json"  # beside the studies' folders, so that it outlasts them
_ROUNDING = 1e-12  # of a total: 0.1 + 0.2 must fit into 0.3


@dataclass(frozen=True)
class Charge:
    """One provider's part in one study."""

    # The provider's public key there. A lost folder draws a new key and new noise, and pays again.
    key: str
    time: str
    study: str
    provider: str
    population: str | None  # None if no policy named one
    epsilon: float | None  # None in a trusted study, which has no bound
    delta: float | None
    unit: str | None


@dataclass(frozen=True)
class _Account:
    charges: list[Charge]


@dataclass(frozen=True)
class Spending:
    """All that was spent on one population."""

    population: str | None
    charges: list[Charge]

    @property
    def epsilon(self) -> float:
        """The total of the studies that have a bound."""
        return math.fsum(charge.epsilon or 0 for charge in self.charges)

    @property
    def delta(self) -> float:
        return math.fsum(charge.delta or 0 for charge in self.charges)


def read_spending(root: Path) -> list[Spending]:
    """The account in a state folder, with the populations in the order of their first study."""
    by_name: dict[str, Spending] = {}
    for one in _charges(root):
        name = folded(one.population or "")
        by_name.setdefault(name, Spending(one.population, [])).charges.append(one)
    return [*by_name.values()]


def check_total(state: State, terms: Terms, policy: Policy) -> None:
    """Raise InputError if this study would take the population over the policy's total."""
    _with_study(_charges(state.root), state, terms, policy)


def charge(state: State, terms: Terms, policy: Policy) -> None:
    """Enter this study in the account, once, or raise as `check_total` does. Lock `state` first."""
    if not (policy.population or terms.epsilon):
        return
    # Two studies that are joined at once must not both fit into what is left.
    with filelock.FileLock(state.root / f"{ACCOUNT}.lock"):
        before = _charges(state.root)
        if (after := _with_study(before, state, terms, policy)) != before:
            state.save()  # the key that the charge is known by
            write_private(state.root / ACCOUNT, stored_bytes(_Account(after), FORMAT, checked=True))


def _charges(root: Path) -> list[Charge]:
    if not (root / ACCOUNT).exists():
        return []
    way_out = "Restore it from a backup: without it, nobody knows how much privacy is left."
    return read_stored(root / ACCOUNT, _Account, "an account", FORMAT, way_out=way_out).charges


def _with_study(
    charges: Sequence[Charge], state: State, terms: Terms, policy: Policy
) -> list[Charge]:
    key = verifying_key(bytes.fromhex(state.record.signing_key)).hex()
    population = folded(policy.population or "")
    own = [one for one in charges if one.key == key]
    if any(not population or folded(one.population or "") == population for one in own):
        return [*charges]
    if terms.epsilon and policy.total_epsilon is not None:
        same = [one for one in charges if folded(one.population or "") == population]
        spent = Spending(policy.population, same).epsilon
        if spent + terms.epsilon > policy.total_epsilon * (1 + _ROUNDING):
            raise refusal(
                terms,
                f"It allows a total epsilon of {policy.total_epsilon:g} on "
                f"{quoted(policy.population)}. Of that, {spent:g} is spent, and the terms ask for "
                f"{terms.epsilon:g} more.",
            )
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    new = Charge(key, now, terms.name, state.record.provider, policy.population, None, None, None)
    if terms.epsilon:
        new = replace(new, epsilon=terms.epsilon, delta=terms.delta, unit=terms.unit)
    # A study that began with no policy moves to the population that is named now.
    return [*(one for one in charges if one.key != key or one.population), new]
