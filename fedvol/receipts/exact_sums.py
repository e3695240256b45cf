"""Hold the exact summaries of a trusted study against the rows that providers delivered."""

from collections.abc import Iterator, Mapping

import numpy as np

from fedvol.receipts.findings import RELATIVE, Findings
from fedvol.receipts.replay import replayed_ledger
from fedvol.receipts.shares import how_closely, share_faults
from fedvol_client.summary import Table
from fedvol_client.summary.outofcore.workspace import Status, counted
from fedvol_client.trusted.blocks import answer_plan
from fedvol_client.trusted.grid import Grid
from fedvol_client.trusted.placing import grids_of
from fedvol_core.arrays import Floats
from fedvol_core.errors import FedvolError, listed, quoted
from fedvol_core.games import value
from fedvol_core.notes import Note
from fedvol_core.protocol import wire
from fedvol_core.results.authenticity import Authentic
from fedvol_core.trusted import codec
from fedvol_core.trusted.flags import flag_providers
from fedvol_core.trusted.ledger import TrustedProfile
from fedvol_core.trusted.mode import TrustedMode
from fedvol_core.trusted.pool import TrustedPool
from fedvol_core.utilities import utility_of
from fedvol_core.utilities.influence import block_bound
from fedvol_core.utilities.scale import Scale, study_scale
from fedvol_core.wording import words
from fedvol_protos import documents_pb2 as pb


def hold_exact_sums(
    findings: Findings,
    evidence: pb.Evidence,
    known: Authentic,
    mode: TrustedMode,
    tables: Mapping[str, Table],
    status: Status,
) -> None:
    """Each delivery against its own messages, and all of them together against the result."""
    if empty := [name for name, table in tables.items() if not table.rows]:
        findings.mismatches += [f"{quoted(name)} delivered no rows." for name in empty]
        return
    scale, whitening = mode.scale(evidence), mode.whitening(evidence, known.context)
    grids = grids_of(tables, scale)
    sent = evidence.submissions if tables else []
    for submissions in counted(sent, len(sent), "checking-deliveries", status):
        if (name := submissions.provider) in tables:
            signed = mode.profile(evidence, submissions)
            faults = [
                *_count_faults(signed, tables[name], grids[name]),
                *_moment_faults(signed, tables[name], scale),
                *_gram_faults(submissions, tables[name], grids[name], scale, known, whitening),
            ]
            findings.add(
                [f"{quoted(name)} {fault}" for fault in faults],
                f"The rows of {quoted(name)} give the counts, moments and Gram matrix it signed.",
            )
    if missing := [name for name in known.members if name not in tables]:
        findings.unchecked.append(f"Overlap and shares against the rows: give {listed(missing)}.")
        return
    ordered, late = {name: tables[name] for name in known.members}, known.planned_with_others
    # A whitening that took in a provider that has gone cannot be made again. Nor can the choice of
    # features, which its table may have decided.
    width = len(_signed_gram(sent[0], known)) if late and sent else None
    ledger = replayed_ledger(ordered, grids, scale, whitening if late else None, width)
    _hold_against_rows(findings, known, ledger, status)


def _hold_against_rows(
    findings: Findings, known: Authentic, ledger: TrustedPool, status: Status
) -> None:
    """`ledger` is that of everyone's delivered rows."""
    late, faults = known.planned_with_others, [*_entry_faults(known, ledger)]
    pooled = study_scale([profile.moments for profile in ledger.profiles], ledger.terms)
    # Where the receipt holds everyone's moments, those have been checked one by one.
    checked = known.signers == known.members
    if not (late or checked or ledger.scale.agrees_with(pooled, RELATIVE)):
        faults.append("The pooled means and deviations are not those that the study used.")
    try:
        valuation = value(ledger, lambda done: status(Note("valuing", {"done": done})))
    except FedvolError as error:
        findings.mismatches.append(f"The delivered rows give no shares: {error}")
        return
    faults += share_faults(known, ledger, valuation, other_plan=late)
    close = how_closely(known, valuation)
    findings.add(
        [f"From the delivered rows: {fault}" for fault in faults],
        f"Everyone's rows give the overlap and the shares of the result{close}.",
    )
    if close and late and not faults:
        findings.unchecked.append(
            "The shares more closely: the plan took in a provider that has gone, and cannot be "
            "made again. A new study of the others could be checked in full."
        )
    if not findings.mismatches:
        second_opinion(findings, known, ledger)


def second_opinion(findings: Findings, known: Authentic, ledger: TrustedPool) -> None:
    """Flags that the result lacks. Another version's thresholds may differ, so none is a fault."""
    flags = dict(zip(known.members, flag_providers(ledger), strict=True))
    found = [
        f"{quoted(entry.name)} earns a flag that the result does not show: {words(flag)}"
        for entry in known.outcome.providers
        for flag in flags[entry.name]
        if flag.code not in {shown.code for shown in entry.flags}
    ]
    findings.suspicions += [one for one in found if one not in findings.suspicions]


def _entry_faults(known: Authentic, ledger: TrustedPool) -> Iterator[str]:
    """For the providers whose submissions the receipt lacks, the result is all there is."""
    profiles = {profile.name: profile for profile in ledger.profiles}
    for entry in known.outcome.providers:
        found = profiles[entry.name]
        if entry.name not in known.signers and (found.rows, found.cells) != (
            entry.rows,
            entry.cells,
        ):
            yield (
                f"{quoted(entry.name)} has {found.rows:,} rows in {found.cells:,} cells, but the "
                f"result says {entry.rows:,} in {entry.cells:,}."
            )
    if (rows := sum(profiles[name].rows for name in known.outcome._paid)) != known.outcome.rows:
        yield f"There are {rows:,} rows in all, but the result says {known.outcome.rows:,}."


def _count_faults(signed: TrustedProfile, table: Table, grid: Grid) -> Iterator[str]:
    claimed_values, values = signed.moments.count, table.moments.count
    at = (claimed_values != values).argmax()  # the first feature that differs, if any does
    for what, claimed, found in (
        ("rows", signed.rows, table.rows),
        (f"values of {quoted(table.terms.features[at])}", claimed_values[at], values[at]),
        ("cells", signed.cells, len(grid)),
        ("cells emptied by merging", signed.emptied_cells, grid.emptied_cells),
    ):
        if claimed != found:
            yield f"signed for {claimed:,} {what}, but delivered {found:,}."
    if signed.cells == len(grid) and signed.coarse_cells != grid.coarse_cells:
        yield (
            f"signed for {signed.coarse_cells} cells on coarser grids, but its rows occupy "
            f"{grid.coarse_cells}."
        )


def _moment_faults(signed: TrustedProfile, table: Table, scale: Scale) -> Iterator[str]:
    claimed, found = signed.moments, table.moments
    slack = RELATIVE * scale.deviation + 4 * np.spacing(np.abs(found.mean))
    slack[scale.deviation == 0] += RELATIVE * np.abs(found.mean[scale.deviation == 0])
    spreads = [np.sqrt(m.squares / np.maximum(m.count, 1)) for m in (claimed, found)]
    for what, (said, is_) in (("mean", (claimed.mean, found.mean)), ("deviation", spreads)):
        if (wrong := np.flatnonzero(np.abs(said - is_) > slack)).size:
            first, *others = (table.terms.features[index] for index in wrong)
            also = f" Likewise for {listed(others, 4)}." if others else ""
            yield (
                f"signed a {what} of {said[wrong[0]]:.8g} for {quoted(first)}, but its rows give "
                f"{is_[wrong[0]]:.8g}.{also}"
            )


def _signed_gram(submissions: pb.Submissions, known: Authentic) -> Floats:
    blocks = wire.parse(pb.BlockList, submissions.blocks.payload)
    gram: Floats = codec.read_blocks(blocks, *utility_of(known.terms).widths)[1].sum(axis=0)
    return gram


def _gram_faults(
    submissions: pb.Submissions,
    table: Table,
    grid: Grid,
    scale: Scale,
    known: Authentic,
    whitening: Floats | None,
) -> Iterator[str]:
    terms, signed = known.terms, _signed_gram(submissions, known)
    features, whole = (
        utility_of(terms).features_of(len(signed)),
        np.zeros(len(grid), dtype=np.uint16),
    )
    bound = block_bound(terms, whitening)
    (found,) = answer_plan(table, grid, scale, features, whole, bound)[1]
    yield from _spread_faults("Gram matrices", signed, found)
    if submissions.HasField("shape"):
        shape = codec.read_shape(wire.parse(pb.Shape, submissions.shape.payload), len(found))
        yield from _spread_faults("a shape", shape, grid.shape())


def _spread_faults(what: str, signed: Floats, found: Floats) -> Iterator[str]:
    # Measured against the rows' own spread in each direction, so that padding a thin direction,
    # which multiplies a volume, shows as plainly as padding a wide one.
    spreads, axes = np.linalg.eigh(found)
    whitening = axes / np.sqrt(np.maximum(spreads, 1e-7 * spreads[-1]) + 1e-300)
    excess = np.linalg.eigvalsh(whitening.T @ (signed - found) @ whitening)
    worst = excess[np.abs(excess).argmax()]
    if abs(worst) > RELATIVE:
        yield (
            f"signed {what} with {abs(worst):.3%} {'more' if worst > 0 else 'less'} spread "
            "in one direction than its rows have."
        )
