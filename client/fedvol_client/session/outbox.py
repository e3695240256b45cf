"""Every document that a provider sends is built here.

They are a reason for declining, column moments, the sealed study secret, cell tokens with counts,
and Gram matrices; under the private release, three noisy sums stand in place of the figures.
Besides these, a call carries only a credential, an epoch and a chunk's place. No function here puts
a row, a cell's mean or a cell's coordinates into a message.
"""

import numpy as np

from fedvol_client.private.noise import check_installed, with_noise
from fedvol_client.private.sums import Sums
from fedvol_client.session.invitation import Invitation
from fedvol_client.session.state import Record
from fedvol_client.summary import Grid, Table
from fedvol_client.trusted.blocks import answer_plan
from fedvol_client.trusted.packing import CellReport
from fedvol_core import limits
from fedvol_core.arrays import Ints
from fedvol_core.errors import InputError, listed, quoted
from fedvol_core.modes import Mode, PrivateMode, TrustedMode, mode_of
from fedvol_core.protocol import keys, wire
from fedvol_core.terms import Terms, default_min_group
from fedvol_core.trusted.disclosure import FEW
from fedvol_core.trusted.ledger import LOSSES
from fedvol_core.utilities import utility_of
from fedvol_core.utilities.influence import block_bound
from fedvol_core.utilities.scale import Scale
from fedvol_protos import documents_pb2 as pb
from fedvol_protos.provider_pb2 import DeclineRequest

UNSAID = "Its client cannot go on. In a private study only the provider is told why."


class Declined(InputError):
    """The provider cannot go on. `reason` is all that the coordinator is told."""

    def __init__(self, reason: str, advice: str) -> None:
        super().__init__(f"{reason} {advice}")
        self.reason = reason


def check_terms(terms: Terms, accepted_min_group: int | None) -> None:
    """Refuse terms that protect less than the default, unless the user has accepted that."""
    if not mode_of(terms).has_disclosure_rules:
        check_installed()
        return
    usual = default_min_group(len(terms.features))
    if terms.min_group < min(usual, accepted_min_group or usual):
        effect = "turns the disclosure rules off" if terms.min_group == 1 else f"is under {usual}"
        raise Declined(
            f"The terms set min_group = {terms.min_group}, which {effect}.",
            f"Small blocks give rows away. To agree, pass --accept-min-group {terms.min_group}.",
        )


def check_size(count: int, unit: str, table: Table, name: str) -> None:
    """Rule 1 for the whole table: first of its distinct rows, then of its cells."""
    least = table.terms.min_group
    if (count >= least and count) or not mode_of(table.terms).has_disclosure_rules:
        return
    if not table.rows + table.withheld:
        raise InputError(f"The table of {quoted(name)} has no rows to use. Check the file.")
    withheld = (
        f"{table.withheld:,} more were withheld, because {listed(table.withheld_for)} would single "
        "them out. "
    )
    raise Declined(
        f"The table of {quoted(name)} has too few {unit}: {count:,}, and the terms' min_group is "
        f"{least:,}. min_group = {max(count, 1)} would do.",
        f"{withheld if table.withheld else ''}Add rows, or ask the operator for other terms.",
    )


def table_risks(grid: Grid, terms: Terms) -> list[str]:
    """How the whole table breaks rules 2, 3 and 4. No folding of blocks can mend that."""
    if terms.min_group == 1:
        return []
    risks = []
    if grid.dominated:
        risks.append(
            "One cell carries over half of the table's spread, so its Gram matrix would nearly "
            "spell out that cell's rows. It is probably an outlier."
        )
    # Rows were withheld until rule 2 held, but that was before any were merged.
    if terms.merge_radius and grid.whole().singles_out(np.array([0])):
        risks.append(
            "Once rows within merge_radius have become one, a rare category or value is left in "
            f"{FEW} rows or fewer, which the Gram matrix would nearly spell out. Remove such rows, "
            "or ask the operator for terms with fewer categories."
        )
    # Likewise for rule 4, which also could not know the pooled mean that a gap takes.
    if not risks and (terms.merge_radius or terms.missing == "mean"):
        rows = grid.fewest_rows_alone()
        if rows and (terms.merge_radius or rows <= FEW):
            risks.append(
                f"Once gaps are filled and near rows merged, {FEW} rows or fewer are alone in "
                "breaking a pattern among the columns, so the Gram matrix would nearly spell them "
                "out. Remove such rows, or ask the operator for terms with fewer columns."
            )
    return risks


def decline(reason: str, mode: Mode) -> DeclineRequest:
    """Why the provider cannot go on. It may give a count, so the private release omits it."""
    return DeclineRequest(reason=UNSAID if mode.privacy else reason[: limits.MAX_REASON_LENGTH])


def enrolment(invitation: Invitation, record: Record, table: Table) -> pb.Signed:
    """Two public keys, and for each feature a count, a mean and a sum of squares."""
    check_size(table.distinct_rows, "distinct rows", table, invitation.provider)
    figures = pb.Enrolment(
        count=table.moments.count.tolist(),
        mean=table.moments.mean.tolist(),
        squares=table.moments.squares.tolist(),
        losses=[loss in table.losses for loss in LOSSES],
    )
    return _signed_enrolment(figures, invitation, record)


def _signed_enrolment(figures: pb.Enrolment, invitation: Invitation, record: Record) -> pb.Signed:
    signing_key = bytes.fromhex(record.signing_key)
    message = pb.Enrolment(
        study_id=invitation.study_id,
        provider=invitation.provider,
        terms_digest=keys.digest(invitation.terms_json.encode()),
        verifying_key=keys.verifying_key(signing_key),
        sealing_key=keys.sealing_key(bytes.fromhex(record.opening_key)),
    )
    message.MergeFrom(figures)
    return wire.signed(message, signing_key)


def key_proposal(
    record: Record, roster: pb.Roster, context: bytes, secret: bytes, provider_key: bytes
) -> pb.KeyProposal:
    """A random secret, sealed to each provider. It says nothing about the table."""
    key_check = keys.derive_keys(secret, provider_key, context).check
    envelopes = (
        pb.Envelope(
            context=context,
            sender=record.provider,
            recipient=member.name,
            sealed_secret=keys.seal(secret, member.sealing_key, context),
            key_check=key_check,
        )
        for member in roster.members
    )
    signing_key = bytes.fromhex(record.signing_key)
    return pb.KeyProposal(envelopes=[wire.signed(envelope, signing_key) for envelope in envelopes])


def cell_report(
    record: Record, table: Table, grid: Grid, context: bytes, key_check: bytes
) -> CellReport:
    """For each occupied cell a keyed token, a keyed tag and a row count; and a few totals.

    Under `merge_radius` there is also a keyed sample of coarser cells.
    """
    cells = grid.cells
    check_size(len(grid), "cells", table, record.provider)
    narrowest = np.min_scalar_type(cells.counts.max()).newbyteorder("<")
    tokens, counts, tags = (
        np.ascontiguousarray(array, dtype).data.cast("B")
        for array, dtype in ((cells.tokens, "u1"), (cells.counts, narrowest), (cells.tags, "<u4"))
    )
    sample = cells.sample.astype("<u8").tobytes()
    summary = pb.CellSummary(
        context=context,
        rows=table.rows,
        cells=len(grid),
        emptied_cells=grid.emptied_cells,
        coarse_cells=grid.coarse_cells,
        key_check=key_check,
        list_digest=wire.list_digest(tokens, counts, tags, sample),
    )
    return CellReport(
        wire.signed(summary, bytes.fromhex(record.signing_key)), tokens, counts, tags, sample
    )


def shape(record: Record, grid: Grid, context: bytes) -> pb.Signed:
    """One Gram matrix of the whole table, with its longest cells shortened."""
    message = pb.Shape(context=context, gram=wire.write_grams(grid.shape()[None]))
    return wire.signed(message, bytes.fromhex(record.signing_key))


def block_list(
    record: Record,
    terms: Terms,
    grid: Grid,
    context: bytes,
    plan: bytes,
    whitening: bytes | None = None,
) -> pb.Signed:
    """One Gram matrix for each block of the plan that passes the disclosure rules.

    Whatever the plan asks, a block that fails is folded into the main block.
    """
    message = wire.parse(pb.Plan, plan)
    wire.require(message.context == context, "The plan was made for another roster.")
    most = TrustedMode(terms).most_blocks
    utility = utility_of(terms)
    features = utility.features_of(message.width or utility.width)
    wire.require(
        len(grid) >= utility.least_cells(features),
        f"The plan asks for {features.width:,} features, and this table has too few cells to hide "
        "its rows among so many.",
    )
    matrix = None if whitening is None else wire.read_whitening(whitening, features.width, context)
    assignment = wire.read_assignment(message, len(grid), most)
    bound = block_bound(terms, matrix)
    placement, grams = answer_plan(grid, terms, record.provider, features, assignment, bound)
    blocks = pb.BlockList(
        context=context,
        plan_digest=keys.digest(plan),
        placement=placement.tolist(),
        grams=wire.write_grams(grams),
        whitening_digest=None if whitening is None else keys.digest(whitening),
    )
    return wire.signed(blocks, bytes.fromhex(record.signing_key))


# The private release sends only these three, and every figure in them passes through `_noisy`.


def noisy_enrolment(invitation: Invitation, record: Record, sums: Sums) -> pb.Signed:
    """Two public keys, and noisy counts, sums and sums of squares."""
    noisy = _noisy(sums.moments(), "enrolment", PrivateMode(invitation.terms))
    return _signed_enrolment(pb.Enrolment(noisy_sums=noisy), invitation, record)


def noisy_shape(
    record: Record, mode: PrivateMode, sums: Sums, scale: Scale, context: bytes
) -> pb.Signed:
    """A noisy Gram matrix of the shortened cells, and their noisy count."""
    message = pb.Shape(context=context, noisy_sums=_noisy(sums.shape(scale), "shape", mode))
    return wire.signed(message, bytes.fromhex(record.signing_key))


def noisy_blocks(
    record: Record,
    mode: PrivateMode,
    sums: Sums,
    scale: Scale,
    context: bytes,
    whitening: bytes,
) -> pb.Signed:
    """A noisy Gram matrix of the whitened and shortened cells, and its noisy trace."""
    matrix = wire.read_whitening(whitening, mode.mechanism.features.width, context)
    message = pb.BlockList(
        context=context,
        whitening_digest=keys.digest(whitening),
        noisy_sums=_noisy(sums.blocks(scale, matrix), "blocks", mode),
    )
    return wire.signed(message, bytes.fromhex(record.signing_key))


def _noisy(exact: Ints, kind: str, mode: PrivateMode) -> bytes:
    """Eight bytes for each sum, whatever its size."""
    return with_noise(exact, mode.mechanism.noise(kind)).astype("<i8").tobytes()
