"""Every document that a provider sends in a trusted study is built here.

They are column moments, the sealed study secret, cell tokens with counts, and Gram matrices. No
function here puts a row, a cell's mean or a cell's coordinates into a message.
"""

import numpy as np

from fedvol_client.session.invitation import Invitation
from fedvol_client.session.outbox import Declined, signed_enrolment
from fedvol_client.session.state import Record
from fedvol_client.summary import Table
from fedvol_client.trusted.blocks import answer_plan
from fedvol_client.trusted.grid import Grid
from fedvol_client.trusted.row_matrix import has_dominant_row, rows_alone
from fedvol_client.trusted.withholding import heavy_losses
from fedvol_core.errors import InputError, listed, quoted
from fedvol_core.protocol import keys, wire
from fedvol_core.terms import Terms, default_min_group
from fedvol_core.trusted import codec
from fedvol_core.trusted.disclosure import FEW
from fedvol_core.trusted.mode import TrustedMode
from fedvol_core.utilities import utility_of
from fedvol_core.utilities.influence import block_bound
from fedvol_core.utilities.prediction import Prediction
from fedvol_core.utilities.scale import Scale
from fedvol_protos import documents_pb2 as pb


def check_terms(terms: Terms, accepted_min_group: int | None) -> None:
    """Refuse terms that protect less than the default, unless the user has accepted that."""
    usual = default_min_group(len(terms.features))
    if terms.min_group < min(usual, accepted_min_group or usual):
        effect = "turns the disclosure rules off" if terms.min_group == 1 else f"is under {usual}"
        raise Declined(
            f"The terms set min_group = {terms.min_group}, which {effect}.",
            f"Small blocks give rows away. To agree, pass --accept-min-group {terms.min_group}.",
        )


def check_size(count: int, unit: str, table: Table, name: str) -> None:
    """Rule 1 for the whole table: first of its distinct rows, then of its cells.

    Under prediction only its rows count.
    """
    least = table.terms.min_group
    if utility_of(table.terms).is_judged:
        count, unit = table.rows, "rows"
    if count >= least and count:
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


def table_risks(table: Table, grid: Grid, scale: Scale) -> list[str]:
    """How the whole table breaks rules 2, 3 and 4. No folding of blocks can mend that."""
    terms = table.terms
    if terms.min_group == 1:
        return []
    if utility_of(terms).is_judged:
        return _row_risks(table, scale)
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


def _row_risks(table: Table, scale: Scale) -> list[str]:
    if has_dominant_row(table, scale):
        return [
            "One row carries over half of the table's spread, so the Gram matrix would nearly "
            "spell it out. It is probably an outlier."
        ]
    if table.terms.missing == "mean" and rows_alone(table, scale):
        return [
            f"Once gaps are filled, {FEW} rows or fewer are alone in breaking a pattern among the "
            "columns, so the Gram matrix would nearly spell them out. Remove such rows."
        ]
    return []


def enrolment(invitation: Invitation, record: Record, table: Table) -> pb.Signed:
    """Two public keys, and for each feature a count, a mean and a sum of squares."""
    check_size(table.distinct_rows, "distinct rows", table, invitation.provider)
    figures = pb.Enrolment(
        count=table.moments.count.tolist(),
        mean=table.moments.mean.tolist(),
        squares=table.moments.squares.tolist(),
        losses=heavy_losses(table),
    )
    return signed_enrolment(figures, invitation, record)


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
) -> codec.CellReport:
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
        list_digest=codec.list_digest(tokens, counts, tags, sample),
    )
    return codec.CellReport(
        wire.signed(summary, bytes.fromhex(record.signing_key)), tokens, counts, tags, sample
    )


def shape(record: Record, grid: Grid, context: bytes) -> pb.Signed:
    """One Gram matrix of the whole table, with its longest cells shortened."""
    message = pb.Shape(context=context, gram=codec.write_grams(grid.shape()[None]))
    return wire.signed(message, bytes.fromhex(record.signing_key))


def block_list(
    record: Record,
    table: Table,
    grid: Grid,
    scale: Scale,
    context: bytes,
    plan: bytes,
    whitening: bytes | None = None,
) -> pb.Signed:
    """One Gram matrix for each block of the plan that passes the disclosure rules.

    Whatever the plan asks, a block that fails is folded into the main block.
    """
    terms, message = table.terms, wire.parse(pb.Plan, plan)
    wire.require(message.context == context, "The plan was made for another roster.")
    most = TrustedMode(terms).most_blocks
    utility = utility_of(terms)
    features = utility.features_of(message.width or utility.width)
    wire.require(
        not isinstance(utility, Prediction) or table.rows >= utility.least_rows(features),
        f"The plan asks for {features.width:,} features, and this table has too few rows to hide "
        "them among so many.",
    )
    matrix = None if whitening is None else codec.read_whitening(whitening, features.width, context)
    assignment = codec.read_assignment(message, len(grid), most)
    bound = block_bound(terms, matrix)
    placement, grams = answer_plan(table, grid, scale, features, assignment, bound)
    blocks = pb.BlockList(
        context=context,
        plan_digest=keys.digest(plan),
        placement=placement.tolist(),
        grams=codec.write_grams(grams),
        whitening_digest=None if whitening is None else keys.digest(whitening),
    )
    return wire.signed(blocks, bytes.fromhex(record.signing_key))
