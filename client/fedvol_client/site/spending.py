"""The account of the privacy that a state folder has spent.

It goes by the population that the site's policy names, or else by each source of the table. A
file is known by its path and by how it begins, so neither new rows nor a new name opens an account.
The studies' ρ are added up. That bound holds even if each study is chosen in the light of the last,
as long as the limit was set before (Feldman and Zrnic, "Individual Privacy Accounting via a Rényi
Filter", NeurIPS 2021). A study is charged in full before its first message is made, and is never
refunded.
"""

import heapq
import math
import os
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

import filelock
from msgspec import Meta

from fedvol_client.reading import ReadOptions, Source
from fedvol_client.reading.formats.databases import is_url
from fedvol_client.session.invitation import Invitation
from fedvol_client.session.state import State
from fedvol_client.site.policy import Policy
from fedvol_core.errors import InputError, printable, quoted
from fedvol_core.protocol.keys import digest, verifying_key
from fedvol_core.terms.columns import folded
from fedvol_core.terms.zcdp import epsilon_of, rho_of
from fedvol_io.files import write_private
from fedvol_io.stored import read_stored, stored_bytes

FORMAT = 1
ACCOUNT = "privacy-account.json"  # beside the studies' folders, so that it outlasts them
TOTAL_EPSILON = 10.0  # unless the policy sets another
TOTAL_DELTA = 1e-6  # at which every total is stated, whatever the studies' own
_IN_MEMORY = "tables given in Python"  # they have no name, so they share one account
_OPENING_BYTES, _MOST_FILES = 1 << 20, 1_000


@dataclass(frozen=True)
class Charge:
    """One provider's part in one study."""

    # The provider's public key there. A lost folder draws a new key and new noise, and pays again.
    key: str
    time: str
    study: str
    provider: str
    population: str | None  # None if no policy named one
    epsilon: Annotated[float, Meta(ge=0.01, le=100)] | None  # None in a trusted study: no bound
    delta: Annotated[float, Meta(ge=1e-15, le=1e-3)] | None
    unit: str | None
    sources: tuple[str, ...] = ()  # release 0.2.0 kept none
    known_as: dict[str, str] = field(default_factory=dict)  # the source for each name and mark

    def __post_init__(self) -> None:
        if (self.epsilon is None) != (self.delta is None):
            raise ValueError("a charge has only one of epsilon and delta")

    @property
    def rho(self) -> float:
        return rho_of(self.epsilon, self.delta) if self.epsilon and self.delta else 0.0


@dataclass(frozen=True)
class _Account:
    charges: list[Charge]


@dataclass(frozen=True)
class Spending:
    """All that was spent on one population, or on one source."""

    population: str | None
    charges: list[Charge]
    source: str | None = None

    @property
    def epsilon(self) -> float:
        """The total of the studies that have a bound, at TOTAL_DELTA and rounded up."""
        rho = math.fsum(charge.rho for charge in self.charges)
        return math.ceil(100 * epsilon_of(rho, TOTAL_DELTA)) / 100 if rho else 0.0

    @property
    def whose(self) -> str:
        return quoted(self.population) if self.population else self.source or "unnamed rows"


def read_spending(root: Path) -> list[Spending]:
    """Each total in a state folder, in the order of its first study."""
    charges = _charges(root)
    totals = (total for one in charges for total in _totals(charges, one))
    return [*{(folded(one.population or ""), one.source): one for one in totals}.values()]


def _totals(charges: Sequence[Charge], charge: Charge) -> list[Spending]:
    """The totals that one of the charges counts towards."""
    if charge.population:
        named = [one for one in charges if _population(one) == _population(charge)]
        # Naming a population does not wipe out what its files had spent before.
        sources = {source for one in named for source in one.sources} - {_IN_MEMORY}
        unnamed = [one for one in charges if not one.population and sources & {*one.sources}]
        return [Spending(named[0].population, [*unnamed, *named])]
    if not charge.sources:
        return [Spending(None, [one for one in charges if not (one.population or one.sources)])]
    return [
        Spending(None, [one for one in charges if source in one.sources], source)
        for source in charge.sources
    ]


def _population(charge: Charge) -> str:
    return folded(charge.population or "")


def source_marks(sources: Sequence[Source], options: ReadOptions) -> dict[str, list[str]]:
    """The name of each file, folder or database table, and what it is known by under another name.

    A query counts against its whole database.
    """
    table = f", table {folded(options.table)}" if options.table else ""
    marks: dict[str, list[str]] = {}
    for source in sources:
        if not isinstance(source, str | os.PathLike):
            marks[_IN_MEMORY] = []
            continue
        place = source if is_url(source) else Path(source).resolve()
        openings = _openings(place) if isinstance(place, Path) else ()
        name = printable(f"{place}{table}")
        marks[name] = [digest(one + table.encode()).hex() for one in openings if one]
    return marks


def _openings(path: Path) -> Iterator[bytes]:
    """The first bytes of a file, or of a folder's largest ones. Reading says what is wrong."""
    with suppress(OSError):
        files = filter(Path.is_file, [path, *sorted(path.rglob("[!._]*"))])
        for file in heapq.nlargest(_MOST_FILES, files, key=lambda file: file.stat().st_size):
            with file.open("rb") as stream:
                yield stream.read(_OPENING_BYTES)


def _accounts(marks: Mapping[str, Sequence[str]], charges: Sequence[Charge]) -> dict[str, str]:
    """For each source's name and marks, the name under which it was first charged."""
    known = {key: name for one in charges for key, name in one.known_as.items()}
    found = {}
    for name, own in marks.items():
        found[name] = next((known[key] for key in (name, *own) if key in known), name)
        # Only a folder's largest file is entered: unrelated folders can share a small one.
        entered = [*own[:1], *(mark for mark in own if mark in known)]
        found |= {mark: known.get(mark, found[name]) for mark in entered}
    return found


def federation_mark(coordinator_key: bytes) -> Path:
    """The folder that a `Federation` keeps while it runs, so that its studies are not charged.

    Only the site's own user can make it. Nothing in an invitation may waive the charge.
    """
    return Path(tempfile.gettempdir(), f"fedvol-federation-{coordinator_key.hex()}")


@dataclass(frozen=True)
class Bill:
    """What one study costs a state folder."""

    state: State
    invitation: Invitation
    policy: Policy
    marks: Mapping[str, Sequence[str]]  # from `source_marks`

    def check(self) -> None:
        """Raise InputError if the study would take a total over its limit."""
        if not self._is_waived():
            self._added_to(_charges(self.state.root))

    def charge(self) -> None:
        """Enter the study in the account, once, or raise as `check` does. Lock the state first."""
        if self._is_waived():
            return
        root = self.state.root
        # Two studies that are joined at once must not both fit into what is left.
        with filelock.FileLock(root / f"{ACCOUNT}.lock"):
            before = _charges(root)
            if (after := self._added_to(before)) != before:
                self.state.save()  # the key that the charge is known by
                write_private(root / ACCOUNT, stored_bytes(_Account(after), FORMAT, checked=True))

    def _is_waived(self) -> bool:
        mark = federation_mark(self.invitation.coordinator_key)
        # On Windows, which has no such owners, the temporary folder is the user's own.
        return mark.exists() and (os.name == "nt" or mark.lstat().st_uid == os.getuid())

    def _added_to(self, charges: Sequence[Charge]) -> list[Charge]:
        terms, record, population = self.invitation.terms, self.state.record, self.policy.population
        key = verifying_key(bytes.fromhex(record.signing_key)).hex()
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        cost = terms.epsilon, terms.delta, terms.unit if terms.epsilon else None
        known = _accounts(self.marks, charges)
        sources = tuple(dict.fromkeys(known.values()))
        new = Charge(key, now, terms.name, record.provider, population, *cost, sources, known)
        # A study that began with no policy moves to the population that is named now.
        own = [one for one in charges if one.key == key]
        same = [one for one in own if not population or _population(one) in ("", _population(new))]
        if same:
            new = replace(
                same[0],
                population=same[0].population or population,
                sources=tuple(dict.fromkeys([*same[0].sources, *sources])),
                known_as=same[0].known_as | known,
            )
            after = [new if one is same[0] else one for one in charges]
        else:
            after = [*charges, new]
        # Stopping a study that has begun would save nothing.
        if new.epsilon and new not in charges and not record.enrolled:
            for total in _totals(after, new):
                self._check_limit(total, new)
        return after

    def _check_limit(self, total: Spending, new: Charge) -> None:
        limit = self.policy.total_epsilon
        setter = "fedvol allows" if limit is None else "Your site's policy allows"
        limit = TOTAL_EPSILON if limit is None else limit
        if total.epsilon > limit:
            spent = replace(total, charges=[one for one in total.charges if one is not new])
            raise InputError(
                f"{setter} a total epsilon of {limit:g} on {total.whose}. Of that, "
                f"{spent.epsilon:g} is spent, and the study {quoted(new.study)} would bring it to "
                f"{total.epsilon:g}. Nothing was sent. Ask the operator for a smaller epsilon. Or, "
                f"if your site accepts more, put total_epsilon = {math.ceil(total.epsilon)} in a "
                "policy file, and pass that as --policy."
            )


def _charges(root: Path) -> list[Charge]:
    if not (root / ACCOUNT).exists():
        return []
    way_out = "Restore it from a backup: without it, nobody knows how much privacy is left."
    return read_stored(root / ACCOUNT, _Account, "an account", FORMAT, way_out=way_out).charges
