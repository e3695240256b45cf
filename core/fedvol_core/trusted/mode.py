"""The trusted mode: exact moments, keyed cell tokens with counts, and Gram matrices.

Its promise is the disclosure rules of `fedvol_core.trusted.disclosure`, and it trusts the
coordinator to follow the protocol. It is not differential privacy.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from fedvol_core import limits
from fedvol_core.arrays import Floats
from fedvol_core.mode import ROSTER, WHITENING, Download, Mode, Round
from fedvol_core.protocol import keys, wire
from fedvol_core.protocol.declaration import IDENTITY, SMALL, Item, Message, binding
from fedvol_core.protocol.phases import Phase, Stage
from fedvol_core.terms import Terms
from fedvol_core.trusted import codec
from fedvol_core.trusted.ledger import COARSE_GRIDS, LOSSES, TrustedProfile
from fedvol_core.trusted.plan import most_blocks
from fedvol_core.trusted.pool import TrustedPool
from fedvol_core.trusted.resale import SAMPLE_CELLS
from fedvol_core.utilities import utility_of
from fedvol_core.utilities.influence import whitening_of
from fedvol_core.utilities.scale import Scale, study_scale
from fedvol_protos import documents_pb2 as documents
from fedvol_protos import provider_pb2 as pb

ENVELOPE = Download("envelope", pb.DOWNLOAD_ENVELOPE)
PLAN = Download("plan", pb.DOWNLOAD_PLAN)

_CELL_BYTES = 28  # a token, a tag and the widest count


class TrustedMode(Mode):
    """Exact summaries, under rules against singling out a row."""

    name = "trusted"

    def __init__(self, terms: Terms) -> None:
        super().__init__(terms)
        self.matches_cells = terms.match_cells

    @property
    def most_blocks(self) -> int:
        """How many blocks a plan may ask of one provider."""
        # Unmatched cells are nobody else's, and rows count whoever else holds them.
        if not self.terms.match_cells or utility_of(self.terms).is_judged:
            return 1
        return most_blocks(utility_of(self.terms).width, len(self.terms.providers))

    def token_key(self, own: bytes) -> bytes:
        """What a provider mixes into its tokens: its `own` key, if they must match nobody's."""
        return b"" if self.terms.match_cells else own

    def roster(self, enrolments: Sequence[documents.Enrolment]) -> documents.Roster:
        features = len(self.terms.features)
        moments = [codec.read_moments(enrolment, features) for enrolment in enrolments]
        scale = study_scale(moments, self.terms)
        return documents.Roster(mean=scale.mean.tolist(), deviation=scale.deviation.tolist())

    def issue(self, evidence: documents.Evidence, context: bytes) -> bytes:
        return codec.write_whitening(context, self._whitening(evidence.submissions))

    def check_sent(self, evidence: documents.Evidence, sent: documents.Submissions) -> None:
        has_shape = "shape" in self.messages
        wire.require(
            sent.HasField("cell_summary")
            and sent.HasField("blocks")
            and sent.HasField("shape") == has_shape,
            "They are not those that the terms call for.",
        )
        answered = wire.parse(documents.BlockList, sent.blocks.payload).whitening_digest
        wire.require(
            answered == (keys.digest(evidence.whitening) if has_shape else b""),
            "They answer another whitening.",
        )

    def check_issued(self, evidence: documents.Evidence, context: bytes) -> None:
        sent, features = evidence.submissions, len(self.terms.features)
        roster = self.roster([wire.parse(documents.Enrolment, s.enrolment.payload) for s in sent])
        wire.require(
            self.scale(evidence).agrees_with(codec.read_scale(roster, features), 1e-9),
            "The pooled scale does not follow from the moments that the providers signed.",
        )
        if (whitening := self.whitening(evidence, context)) is not None:
            found = self._whitening(sent)
            wire.require(
                np.abs(whitening - found).max() <= 1e-6 * np.abs(found).max(),
                "The whitening does not follow from the shapes that the providers signed.",
            )

    def scale(self, evidence: documents.Evidence) -> Scale:
        roster = wire.parse(documents.Roster, evidence.roster)
        return codec.read_scale(roster, len(self.terms.features))

    def whitening(
        self, evidence: documents.Evidence, context: bytes | None = None
    ) -> Floats | None:
        """The (w, w) whitening that the study used, if it had a shape round."""
        if "shape" not in self.messages:
            return None
        return codec.read_whitening(evidence.whitening, utility_of(self.terms).width, context)

    def profile(self, evidence: documents.Evidence, sent: documents.Submissions) -> TrustedProfile:
        enrolment = wire.parse(documents.Enrolment, sent.enrolment.payload)
        summary = wire.parse(documents.CellSummary, sent.cell_summary.payload)
        moments = codec.read_moments(enrolment, len(self.terms.features))
        coarse, shape = tuple(summary.coarse_cells), None
        if sent.HasField("shape"):
            message = wire.parse(documents.Shape, sent.shape.payload)
            shape = codec.read_shape(message, utility_of(self.terms).width)
        return TrustedProfile(
            sent.provider,
            moments,
            summary.rows,
            summary.cells,
            coarse,
            summary.emptied_cells,
            tuple(compress(LOSSES, enrolment.losses)),
            shape,
        )

    def pool(self, evidence: documents.Evidence) -> TrustedPool:
        terms, layout = self.terms, codec.read_layout(evidence.layout)
        held = {sent.provider for sent in evidence.submissions}
        valued = wire.parse(documents.Verdict, evidence.verdict.payload).basis
        for index in reversed(range(len(valued))):
            if valued[index].provider not in held:  # it left after the result
                layout = layout.without(index)
        wire.require(
            len(held) == layout.part_provider.max(initial=-1) + 1,
            "The overlap is not that of these providers.",
        )

        def answers() -> Iterator[documents.BlockList]:
            """One at a time, since together they are as large as the evidence."""
            return (wire.parse(documents.BlockList, s.blocks.payload) for s in evidence.submissions)

        width = codec.read_blocks(next(answers()), *utility_of(terms).widths)[1].shape[1]
        grams = (codec.read_blocks(answer, width)[1] for answer in answers())
        return TrustedPool(
            terms,
            tuple(self.profile(evidence, sent) for sent in evidence.submissions),
            self.scale(evidence),
            layout.overlap,
            layout.blocks([*map(codec.read_placement, answers())], grams),
            layout.resales.tolist(),
            layout.twins.tolist(),
            self.whitening(evidence),
        )

    def _whitening(self, sent: Sequence[documents.Submissions]) -> Floats:
        width = utility_of(self.terms).width
        shapes = (wire.parse(documents.Shape, one.shape.payload) for one in sent)
        summaries = (wire.parse(documents.CellSummary, one.cell_summary.payload) for one in sent)
        pooled = np.sum([codec.read_shape(shape, width) for shape in shapes], axis=0)
        return whitening_of(pooled, sum(summary.cells for summary in summaries))

    def _collecting(self) -> tuple[Round, ...]:
        return (
            Round(
                Phase.ENROL,
                awaits=Stage.INVITED,
                sends=self._enrolment(),
                reaches=Stage.ENROLLED,
            ),
            Round(
                Phase.KEY,
                awaits=Stage.ENROLLED,
                step=pb.STEP_PROPOSE_KEY,
                fetches=(ROSTER,),
                sends=self._key(),
            ),
            Round(
                Phase.CELLS,
                awaits=Stage.ENROLLED,
                step=pb.STEP_SEND_CELLS,
                fetches=(ROSTER, ENVELOPE),
                sends=self._cells(),
                reaches=Stage.SENT_CELLS,
            ),
            Round(Phase.PLANNING),
            *self._shape_and_blocks(),
        )

    def _shape_and_blocks(self) -> tuple[Round, ...]:
        blocks = Round(
            Phase.BLOCKS,
            awaits=Stage.SENT_CELLS,
            step=pb.STEP_SEND_BLOCKS,
            fetches=(ROSTER, ENVELOPE, PLAN),
            sends=self._blocks(),
            reaches=Stage.SENT_BLOCKS,
        )
        if not self.terms.max_influence:
            return (blocks,)
        shape = Round(
            Phase.SHAPE,
            awaits=Stage.SENT_CELLS,
            step=pb.STEP_SEND_SHAPE,
            fetches=(ROSTER, ENVELOPE),
            sends=self._shape(),
            reaches=Stage.SENT_SHAPE,
            issues=WHITENING,
        )
        return shape, replace(blocks, awaits=Stage.SENT_SHAPE, fetches=(*blocks.fetches, WHITENING))

    def _enrolment(self) -> Message:
        features = len(self.terms.features)
        moments = Item("moments", "exact", ("count", "mean", "squares"), 3 * features)
        losses = Item("losses", "exact", ("losses",), len(LOSSES))
        items = (IDENTITY, moments, losses)
        return Message("enrolment", documents.Enrolment, items, SMALL + 32 * features)

    def _key(self) -> Message:
        names = ("context", "sender", "recipient", "sealed_secret", "key_check")
        fields = tuple(f"envelopes.{name}" for name in names)
        secret = Item("sealed-secret", "nothing", fields, per="provider")
        largest = SMALL + len(self.terms.providers) * limits.MAX_ENVELOPE_BYTES
        return Message(
            "key", documents.KeyProposal, (secret,), largest, pb.UPLOAD_KEY, signed=False
        )

    def _cells(self) -> Message:
        totals = ("summary.rows", "summary.cells", "summary.coarse_cells")
        items: tuple[Item, ...] = (
            binding("summary.context", "summary.key_check"),
            Item("cell-tokens", "keyed", ("list.tokens", "list.tags"), 2, "cell"),
            Item("cell-counts", "exact", ("list.counts",), 1, "cell"),
            Item("cell-totals", "exact", totals, 2 + len(COARSE_GRIDS)),
            Item("cell-digest", "keyed", ("summary.list_digest",), 1),
        )
        if self.terms.merge_radius and self.terms.match_cells:
            items += (
                Item("emptied-cells", "exact", ("summary.emptied_cells",), 1),
                Item("cell-sample", "keyed", ("list.sample",), SAMPLE_CELLS),
            )
        largest = SMALL + limits.MAX_CELLS * _CELL_BYTES + 8 * SAMPLE_CELLS
        return Message("cells", documents.CellReport, items, largest, pb.UPLOAD_CELLS, signed=False)

    def _shape(self) -> Message:
        width = utility_of(self.terms).width
        triangle = width * (width + 1) // 2
        items = (binding("context"), Item("shape", "exact", ("gram",), triangle))
        return Message("shape", documents.Shape, items, SMALL + 8 * triangle, pb.UPLOAD_SHAPE)

    def _blocks(self) -> Message:
        width = utility_of(self.terms).width
        triangle = width * (width + 1) // 2
        answered = ("whitening_digest",) if self.terms.max_influence else ()
        items: tuple[Item, ...] = (
            binding("context", "plan_digest", *answered),
            Item("placement", "exact", ("placement",), 1, "block"),
            Item("grams", "exact", ("grams",), triangle, "block"),
        )
        if utility_of(self.terms).is_judged:  # the placement of one matrix is always [0]
            matrix = Item("row-matrix", "exact", ("grams",), triangle)
            items = (binding("context", "plan_digest", "placement"), matrix)
        largest = SMALL + most_blocks(width, len(self.terms.providers)) * (8 * triangle + 3)
        return Message("blocks", documents.BlockList, items, largest, pb.UPLOAD_BLOCKS)
