"""Hold a receipt against itself, and against the rows that providers delivered."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction

import numpy as np

from fedvol.receipts.inspection import compare_tables, inspect_rows
from fedvol.receipts.noisy_sums import error_faults, hidden_part, sum_faults
from fedvol.receipts.replay import replayed_ledger
from fedvol_client.summary import Grid, Table
from fedvol_client.summary.outofcore.workspace import Status, counted
from fedvol_client.summary.table import grids_of, silent
from fedvol_client.trusted.blocks import answer_plan
from fedvol_core.arrays import Floats
from fedvol_core.errors import FedvolError, InputError, listed, quoted
from fedvol_core.games import Valuation, value
from fedvol_core.modes import PrivateMode, mode_of
from fedvol_core.notes import Note
from fedvol_core.protocol import wire
from fedvol_core.results.authenticity import Authentic, scales_agree
from fedvol_core.results.evidence import ledger_from
from fedvol_core.results.payout import payouts
from fedvol_core.trusted.flags import flag_providers, splitting_note
from fedvol_core.trusted.ledger import Account, Ledger
from fedvol_core.utilities import utility_of
from fedvol_core.utilities.influence import block_bound
from fedvol_core.utilities.scale import pooled_scale
from fedvol_core.wording import words
from fedvol_protos import documents_pb2 as pb

RELATIVE = 1e-6  # far above rounding between machines, far below anything worth cheating for
# Two plans' shares can differ by several times their merge errors, which are only estimates.
BETWEEN_PLANS = 0.02
AUDITED_ROWS = 2_000_000


@dataclass
class Findings:
    """Sentences. Only a mismatch fails a verification."""

    confirmed: list[str] = field(default_factory=list)
    mismatches: list[str] = field(default_factory=list)
    suspicions: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)

    def add(self, faults: list[str], otherwise: str) -> None:
        self.mismatches += faults
        if not faults:
            self.confirmed.append(otherwise)


def check_deliverers(known: Authentic, names: list[str]) -> None:
    """Refuse, before any table is read, deliveries that there is nothing to compare with."""
    if strangers := [name for name in names if name not in known.members]:
        raise InputError(
            f"The study did not value {listed(strangers)}. Name each file as NAME=FILE, with one "
            f"of {listed(known.members)}."
        )
    absent = [name for name in names if name not in known.accounts]
    if absent and len(names) < len(known.members):
        raise InputError(
            f"This receipt does not hold the submissions of {listed(absent)}. Use the operator's "
            "receipt, or give every provider's rows."
        )


def verify(
    evidence: pb.Evidence, known: Authentic, tables: Mapping[str, Table], status: Status = silent
) -> Findings:
    """`known` comes from `check_evidence(evidence)`; `tables` are the deliveries, if any."""
    findings = Findings()
    signers = listed([*known.accounts]) or "no provider"
    findings.confirmed.append(f"The signatures hold: the coordinator's, and those of {signers}.")
    faults = [*_payout_faults(known)]
    if evidence.layout and tuple(known.accounts) == known.members:
        ledger = _ledger(evidence)
        valuation = value(ledger, lambda done: status(Note("valuing", {"done": done})))
        findings.add(
            [*_share_faults(known, ledger, valuation), *faults],
            "The result follows from the signed submissions, given the overlap that it states.",
        )
        if mode_of(known.terms).privacy:
            findings.suspicions += error_faults(evidence, known)
        else:
            _second_opinion(findings, known, ledger, valuation)
    else:
        findings.mismatches += faults
        findings.unchecked.append(
            "That the result follows from the submissions: this receipt does not hold them all."
        )
    if removed := known.outcome.removed:
        scale = ", and the pooled scale, which was made before" if known.planned_with_others else ""
        findings.unchecked.append(f"Why the study went on without {listed(removed)}{scale}.")

    if isinstance(mode := mode_of(known.terms), PrivateMode):
        _hold_noisy_sums(findings, known, mode, evidence.submissions, tables)
        _inspect(findings, known, {name: table for name, table in tables.items() if table.rows})
        return findings
    if empty := [name for name, table in tables.items() if not table.rows]:
        findings.mismatches += [f"{quoted(name)} delivered no rows." for name in empty]
        return findings
    grids = grids_of(tables, known.scale)
    sent = evidence.submissions if tables else []
    for submissions in counted(sent, len(sent), "checking-deliveries", status):
        if (name := submissions.provider) in tables:
            faults = [
                *_count_faults(known.accounts[name], tables[name], grids[name], known),
                *_moment_faults(known.accounts[name], tables[name], known),
                *_gram_faults(submissions, grids[name], known),
            ]
            findings.add(
                [f"{quoted(name)} {fault}" for fault in faults],
                f"The rows of {quoted(name)} give the counts, moments and Gram matrix it signed.",
            )
    _inspect(findings, known, tables)

    if missing := [name for name in known.members if name not in tables]:
        findings.unchecked.append(f"Overlap and shares against the rows: give {listed(missing)}.")
    else:
        ordered = {name: tables[name] for name in known.members}
        # A whitening that took in a provider that has gone cannot be made again.
        whitening = known.whitening if known.planned_with_others else None
        # Nor can the choice of features, which its table may have decided.
        late = known.planned_with_others and evidence.submissions
        width = len(_signed_gram(evidence.submissions[0], known)) if late else None
        ledger = replayed_ledger(ordered, grids, known.scale, whitening, width)
        _hold_against_rows(findings, known, ledger, status)
    return findings


def _inspect(findings: Findings, known: Authentic, tables: Mapping[str, Table]) -> None:
    for name, table in tables.items():
        if table.distinct_rows > AUDITED_ROWS:
            findings.unchecked.append(
                f"Near-copies and noise in {quoted(name)}: it has over {AUDITED_ROWS:,} rows."
            )
            continue
        found = inspect_rows(table.in_memory()[0], known.scale, known.terms.features)
        findings.suspicions += [f"{quoted(name)}: {words(finding)}" for finding in found]
    if len(tables) < 2:
        return
    if sum(table.distinct_rows for table in tables.values()) > AUDITED_ROWS:
        findings.unchecked.append(
            f"One table's rows, with noise, in another: they have over {AUDITED_ROWS:,} in all."
        )
        return
    rows = {name: table.in_memory()[0] for name, table in tables.items()}
    pairs = compare_tables(rows, known.scale)
    findings.suspicions += [f"{quoted(name)}: {words(finding)}" for name, finding in pairs]


def _hold_noisy_sums(
    findings: Findings,
    known: Authentic,
    mode: PrivateMode,
    sent: Sequence[pb.Submissions],
    tables: Mapping[str, Table],
) -> None:
    for submissions in sent:
        if (name := submissions.provider) in tables:
            faults = sum_faults(mode, submissions, tables[name], known)
            findings.add(
                [f"{quoted(name)} {fault}" for fault in faults],
                f"The rows of {quoted(name)} give the sums that it signed, to within the noise. "
                f"That could hide up to {hidden_part(mode, submissions):.1%} of its Gram "
                "matrix.",
            )
    if unsigned := [name for name in tables if name not in known.accounts]:
        findings.unchecked.append(
            f"The rows of {listed(unsigned)}: only the operator's receipt holds their noisy sums."
        )
    if missing := [name for name in known.accounts if name not in tables]:
        findings.unchecked.append(f"The noisy sums against the rows: give {listed(missing)}.")


def _hold_against_rows(
    findings: Findings, known: Authentic, ledger: Ledger, status: Status
) -> None:
    """`ledger` is that of everyone's delivered rows."""
    late, faults = known.planned_with_others, [*_entry_faults(known, ledger)]
    pooled = pooled_scale([account.moments for account in ledger.accounts])
    # Where the receipt holds everyone's moments, those have been checked one by one.
    checked = tuple(known.accounts) == known.members
    if not (late or checked or scales_agree(known.scale, pooled, RELATIVE)):
        faults.append("The pooled means and deviations are not those that the study used.")
    try:
        valuation = value(ledger, lambda done: status(Note("valuing", {"done": done})))
    except FedvolError as error:
        findings.mismatches.append(f"The delivered rows give no shares: {error}")
        return
    faults += _share_faults(known, ledger, valuation, other_plan=late)
    shares = dict(zip(known.members, valuation.shares, strict=True))
    gap = max((abs(shares[one.name] - one.share) for one in known.outcome.providers), default=0)
    close = "" if gap <= RELATIVE else f", the shares only to within {gap:.1e}"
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
        _second_opinion(findings, known, ledger, valuation)


def _second_opinion(
    findings: Findings, known: Authentic, ledger: Ledger, valuation: Valuation
) -> None:
    """Flags that the result lacks. Another version's thresholds may differ, so none is a fault."""
    flags = dict(zip(known.members, flag_providers(ledger, valuation.shares), strict=True))
    found = [
        f"{quoted(entry.name)} earns a flag that the result does not show: {words(flag)}"
        for entry in known.outcome.providers
        for flag in flags[entry.name]
        if flag.code not in {shown.code for shown in entry.flags}
    ]
    if splitting := splitting_note(ledger):
        found.append(words(splitting))
    for sentence in found:
        if sentence not in findings.suspicions:
            findings.suspicions.append(sentence)


def _ledger(evidence: pb.Evidence) -> Ledger:
    ledger = ledger_from(evidence)
    blocks = ledger.blocks
    cells = np.bincount(blocks.owner[blocks.part_block], blocks.part_cells)
    wire.require(
        cells.tolist() == [account.cells for account in ledger.accounts],
        "The overlap does not add up to the cells that the providers signed.",
    )
    return ledger


def _entry_faults(known: Authentic, ledger: Ledger) -> Iterator[str]:
    """For the providers whose submissions the receipt lacks, the result is all there is."""
    accounts = {account.name: account for account in ledger.accounts}
    for entry in known.outcome.providers:
        found = accounts[entry.name]
        if entry.name not in known.accounts and (found.rows, found.cells) != (
            entry.rows,
            entry.cells,
        ):
            yield (
                f"{quoted(entry.name)} has {found.rows:,} rows in {found.cells:,} cells, but the "
                f"result says {entry.rows:,} in {entry.cells:,}."
            )
    if (rows := sum(accounts[name].rows for name in known.outcome._paid)) != known.outcome.rows:
        yield f"There are {rows:,} rows in all, but the result says {known.outcome.rows:,}."


def _share_faults(
    known: Authentic, ledger: Ledger, valuation: Valuation, other_plan: bool = False
) -> Iterator[str]:
    """With `other_plan`, the result and the ledger each approximate the shares in their own way."""
    shared = ledger.overlap.shared_cells(len(known.members))
    for entry in known.outcome.providers:
        index = known.members.index(entry.name)
        if shared[index] != entry.shared_cells:
            yield (
                f"{quoted(entry.name)} shares {shared[index]:,} cells with others, but the result "
                f"says {entry.shared_cells:,}."
            )
        # The result's sampling error is not trusted. Its merge error has to be, and so the
        # findings say how far apart the shares are.
        error = 2 * valuation.sampling_error[index]
        if other_plan:
            error += BETWEEN_PLANS + valuation.merge_error[index] + entry.merge_error
        if not abs(valuation.shares[index] - entry.share) <= RELATIVE + error:
            yield (
                f"{quoted(entry.name)} gets a share of {valuation.shares[index]:.6f}, but the "
                f"result says {entry.share:.6f}."
            )


def _payout_faults(known: Authentic) -> Iterator[str]:
    """Whether the payouts follow from the shares shown, which any receipt can tell."""
    entries, budget = known.outcome.providers, known.terms.budget
    unit = f" {known.terms.currency}" if known.terms.currency else ""
    shares = [entry.share for entry in entries]
    due: Sequence[Decimal | None] = [None] * len(entries)
    if len(entries) == len(known.outcome._paid):
        if abs(sum(shares) - 1) > RELATIVE:
            yield f"The shares add up to {sum(shares):.6f}, not to 1."
            return
        if budget:
            due = payouts(budget, shares)
    elif budget and entries:
        # Its odd cent depends on the others, and so does what their negative shares take from it.
        (entry,) = entries
        most = Fraction(budget) * Fraction(max(entry.share, 0))
        slack = Fraction(1, 100) + Fraction(budget) / 10**12
        diluted = any(note.code == "some-share-negative" for note in known.outcome.notes)
        least = 0 if diluted else most - slack
        if entry.payout is None or not entry.payout.is_finite():
            yield f"{quoted(entry.name)} has no payout, though the terms have a budget."
        elif not least <= Fraction(entry.payout) <= most + slack:
            yield (
                f"{quoted(entry.name)} is due about {float(most):.2f}{unit}, but the result "
                "says "
                f"{entry.payout}."
            )
        return
    for entry, amount in zip(entries, due, strict=True):
        if str(entry.payout) != str(amount):
            yield (
                f"{quoted(entry.name)} is due {f'{amount}{unit}' if amount else 'nothing'}, but "
                "the result says "
                f"{entry.payout}."
            )


def _count_faults(signed: Account, table: Table, grid: Grid, known: Authentic) -> Iterator[str]:
    for what, claimed, found in (
        ("rows", signed.rows, table.rows),
        ("distinct rows", int(signed.moments.count.max()), int(table.moments.count.max())),
        ("cells", signed.cells, len(grid)),
        ("cells emptied by merging", signed.emptied_cells, grid.emptied_cells),
    ):
        if claimed != found:
            yield f"signed for {claimed:,} {what}, but delivered {found:,}."
    claimed_values, values = signed.moments.count, table.moments.count
    if (
        claimed_values.max() == values.max()
        and (wrong := np.flatnonzero(claimed_values != values)).size
    ):
        yield (
            f"signed for {claimed_values[wrong[0]]:,} values of "
            f"{quoted(known.terms.features[wrong[0]])}, but delivered {values[wrong[0]]:,}."
        )
    if signed.cells == len(grid) and signed.coarse_cells != grid.coarse_cells:
        yield (
            f"signed for {signed.coarse_cells} cells on coarser grids, but its rows occupy "
            f"{grid.coarse_cells}."
        )


def _moment_faults(signed: Account, table: Table, known: Authentic) -> Iterator[str]:
    claimed, found = signed.moments, table.moments
    slack = RELATIVE * known.scale.deviation + 4 * np.spacing(np.abs(found.mean))
    slack[known.scale.deviation == 0] += RELATIVE * np.abs(found.mean[known.scale.deviation == 0])
    spreads = [np.sqrt(m.squares / np.maximum(m.count, 1)) for m in (claimed, found)]
    for what, (said, is_) in (("mean", (claimed.mean, found.mean)), ("deviation", spreads)):
        if (wrong := np.flatnonzero(np.abs(said - is_) > slack)).size:
            first, *others = (known.terms.features[index] for index in wrong)
            also = f" Likewise for {listed(others, 4)}." if others else ""
            yield (
                f"signed a {what} of {said[wrong[0]]:.8g} for {quoted(first)}, but its rows give "
                f"{is_[wrong[0]]:.8g}.{also}"
            )


def _signed_gram(submissions: pb.Submissions, known: Authentic) -> Floats:
    blocks = wire.parse(pb.BlockList, submissions.blocks.payload)
    gram: Floats = wire.read_blocks(blocks, *utility_of(known.terms).widths)[1].sum(axis=0)
    return gram


def _gram_faults(submissions: pb.Submissions, grid: Grid, known: Authentic) -> Iterator[str]:
    terms, signed = known.terms, _signed_gram(submissions, known)
    features, whole = (
        utility_of(terms).features_of(len(signed)),
        np.zeros(len(grid), dtype=np.uint16),
    )
    bound = block_bound(terms, known.whitening)
    (found,) = answer_plan(grid, terms, submissions.provider, features, whole, bound)[1]
    yield from _spread_faults("Gram matrices", signed, found)
    if submissions.HasField("shape"):
        shape = wire.read_shape(wire.parse(pb.Shape, submissions.shape.payload), len(found))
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
