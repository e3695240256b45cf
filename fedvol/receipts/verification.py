"""Hold a receipt against itself, and against the rows that providers delivered."""

from collections.abc import Mapping
from types import MappingProxyType

import numpy as np

from fedvol.receipts.exact_sums import hold_exact_sums, second_opinion
from fedvol.receipts.findings import Findings
from fedvol.receipts.inspection import compare_tables
from fedvol.receipts.noisy_sums import error_faults, hold_noisy_sums
from fedvol.receipts.shares import how_closely, payout_faults, share_faults, split_faults
from fedvol_client.private.commitment import Salt
from fedvol_client.summary import Table
from fedvol_client.summary.copies import padding_in
from fedvol_client.summary.outofcore.workspace import Status
from fedvol_client.summary.table import silent
from fedvol_core.errors import InputError, listed, quoted
from fedvol_core.games import value
from fedvol_core.modes import mode_of
from fedvol_core.notes import Note
from fedvol_core.private.mode import PrivateMode
from fedvol_core.protocol import wire
from fedvol_core.results.authenticity import Authentic
from fedvol_core.retired import NEEDS_ITS_RELEASE
from fedvol_core.trusted.mode import TrustedMode
from fedvol_core.trusted.pool import TrustedPool
from fedvol_core.utilities.scale import Scale
from fedvol_core.wording import words
from fedvol_protos import documents_pb2 as pb

AUDITED_ROWS = 2_000_000


def check_deliverers(evidence: pb.Evidence, known: Authentic, names: list[str]) -> None:
    """Refuse, before any table is read, deliveries that there is nothing to compare with."""
    if names and not _can_be_recomputed(evidence, known):
        raise InputError(
            f"{NEEDS_ITS_RELEASE} So does checking rows. Leave them out to check the signatures "
            "and payouts."
        )
    if strangers := [name for name in names if name not in known.members]:
        raise InputError(
            f"The study did not value {listed(strangers)}. Name each file as NAME=FILE, with one "
            f"of {listed(known.members)}."
        )
    absent = [name for name in names if name not in known.signers]
    if absent and len(names) < len(known.members):
        raise InputError(
            f"This receipt does not hold the submissions of {listed(absent)}. Use the operator's "
            "receipt, or give every provider's rows."
        )


def verify(
    evidence: pb.Evidence,
    known: Authentic,
    tables: Mapping[str, Table],
    salts: Mapping[str, Salt] = MappingProxyType({}),
    status: Status = silent,
) -> Findings:
    """`known` comes from `check_evidence(evidence)`; `tables` are the deliveries, if any."""
    findings, mode = Findings(), mode_of(known.terms)
    signers = listed(known.signers) or "no provider"
    findings.confirmed.append(f"The signatures hold: the coordinator's, and those of {signers}.")
    faults = [*payout_faults(known)]
    if not _can_be_recomputed(evidence, known):
        findings.add(faults, "The payouts, if any, follow from the shares.")
        findings.unchecked.append(f"The shares. {NEEDS_ITS_RELEASE}")
        return findings

    if known.signers == known.members:
        pool = mode.pool(evidence)
        if isinstance(pool, TrustedPool):
            _check_overlap(pool)
        valuation = value(pool, lambda done: status(Note("valuing", {"done": done})))
        findings.add(
            [*share_faults(known, pool, valuation), *split_faults(known, pool, valuation), *faults],
            "The result follows from the signed submissions, given the overlap that it states"
            f"{how_closely(known, valuation)}.",
        )
        findings.suspicions += error_faults(known, valuation.noise_error)
        if isinstance(pool, TrustedPool):
            second_opinion(findings, known, pool)
    else:
        findings.mismatches += faults
        findings.unchecked.append(
            "That the result follows from the submissions: this receipt does not hold them all."
        )
    if removed := known.outcome.removed:
        scale = ", and the pooled scale, which was made before" if known.planned_with_others else ""
        findings.unchecked.append(f"Why the study went on without {listed(removed)}{scale}.")

    if isinstance(mode, TrustedMode):
        hold_exact_sums(findings, evidence, known, mode, tables, status)
    if isinstance(mode, PrivateMode):
        hold_noisy_sums(findings, evidence, known, mode, tables, salts)
    _inspect(findings, mode.scale(evidence), {name: t for name, t in tables.items() if t.rows})
    return findings


def _can_be_recomputed(evidence: pb.Evidence, known: Authentic) -> bool:
    """Release 0.1.0 weighed shared cells otherwise."""
    if not known.terms.is_from_earlier_release:
        return True
    is_first_release = not wire.parse(pb.Roster, evidence.roster).edition
    return not (mode_of(known.terms).obstacle or is_first_release)


def _inspect(findings: Findings, scale: Scale, tables: Mapping[str, Table]) -> None:
    for name, table in tables.items():
        if padding := padding_in(table):
            findings.suspicions.append(f"{quoted(name)}: {words(padding)}")
    if len(tables) < 2:
        return
    if sum(table.distinct_rows for table in tables.values()) > AUDITED_ROWS:
        findings.unchecked.append(
            f"One table's rows, with noise, in another: they have over {AUDITED_ROWS:,} in all."
        )
        return
    rows = {name: table.in_memory()[0] for name, table in tables.items()}
    pairs = compare_tables(rows, scale)
    findings.suspicions += [f"{quoted(name)}: {words(finding)}" for name, finding in pairs]


def _check_overlap(pool: TrustedPool) -> None:
    blocks = pool.blocks
    cells = np.bincount(blocks.owner[blocks.part_block], blocks.part_cells)
    wire.require(
        cells.tolist() == [profile.cells for profile in pool.profiles],
        "The overlap does not add up to the cells that the providers signed.",
    )
