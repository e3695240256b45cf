"""Many studies at once, and one large upload, against a running coordinator."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from fedvol.api.operator import Operator
from fedvol_client.participant import Participant
from fedvol_client.session.invitation import Invitation
from fedvol_client.session.state import State
from fedvol_client.session.user import User
from fedvol_client.transport.calls import Calls
from fedvol_client.transport.link import GrpcLink
from fedvol_core.arrays import Floats
from fedvol_core.reference.pooled import pooled_shares
from fedvol_core.terms import Terms, parse_terms
from tests.support import table_of

COLUMNS = 8  # enough that every row has a cell of its own, so that the pooled shares are exact


def _terms(name: str, providers: int) -> Terms:
    names = [f"p{number}" for number in range(providers)]
    columns = [f"x{number}" for number in range(COLUMNS)]
    settings = {"name": name, "providers": names, "columns": columns, "trust_coordinator": True}
    return parse_terms(settings)


def _take_part(parts: list[tuple[Invitation, Floats]], folder: Path) -> None:
    """Run all the clients at once, each on a connection of its own, until they have results."""

    def run(invitation: Invitation, rows: Floats) -> None:
        table = table_of([rows.copy()], invitation.terms)
        state = State(folder / "providers", invitation, durable=False)
        with GrpcLink(invitation.coordinator) as link:
            Participant(invitation, table, state, Calls(link), User()).run()

    with ThreadPoolExecutor(len(parts)) as threads:
        list(threads.map(lambda part: run(*part), parts))


def many_at_once(state: Path, folder: Path, studies: int, providers: int) -> float:
    """Run studies side by side. Returns the largest distance of a share from the pooled one."""
    tables = np.random.default_rng(0).normal(size=(studies, providers, 60, COLUMNS))
    terms = [_terms(f"study-{number}", providers) for number in range(studies)]
    with Operator(state) as operator:
        invitations = [one for study in terms for one in operator.create(study)]
        _take_part([*zip(invitations, tables.reshape(-1, 60, COLUMNS), strict=True)], folder)
        shares = [[*operator.result(study.name).shares.values()] for study in terms]
    pooled = [pooled_shares([*rows], study) for rows, study in zip(tables, terms, strict=True)]
    return float(np.abs(np.subtract(shares, pooled)).max())


def large_upload(state: Path, folder: Path, rows: int) -> int:
    """Run a study with one large provider. Returns its cells, as the result counts them."""
    random, terms = np.random.default_rng(0), _terms(f"rows-{rows}", 2)
    tables = [random.normal(size=(size, COLUMNS)) for size in (rows, 100)]
    with Operator(state) as operator:
        _take_part([*zip(operator.create(terms), tables, strict=True)], folder)
        return operator.result(terms.name).providers[0].cells
