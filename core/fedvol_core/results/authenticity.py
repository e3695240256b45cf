"""Whether a signed result, and the signed submissions behind it, hang together."""

import math
from dataclasses import dataclass

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.errors import ProtocolError, listed, quoted
from fedvol_core.modes import mode_of
from fedvol_core.protocol import keys, wire
from fedvol_core.protocol.wire import require
from fedvol_core.results.evidence import account_of, basis_of
from fedvol_core.results.noise import privacy_entry
from fedvol_core.results.result import Outcome
from fedvol_core.terms import Terms, terms_from_json
from fedvol_core.trusted.ledger import Account
from fedvol_core.utilities import utility_of
from fedvol_core.utilities.scale import Scale
from fedvol_protos import documents_pb2 as pb


@dataclass(frozen=True)
class Authentic:
    """What checked evidence establishes."""

    outcome: Outcome
    terms: Terms
    study_id: str
    context: bytes
    scale: Scale
    members: tuple[str, ...]  # those valued, in order, and a named judge
    planned_with_others: bool  # a provider went after the plan was made
    accounts: dict[str, Account]  # of those whose submissions the evidence holds
    whitening: Floats | None  # if the study had a shape round


def check_evidence(evidence: pb.Evidence) -> Authentic:
    """Raises ProtocolError at the first thing that does not hold."""
    verdict = wire.verified(pb.Verdict, evidence.verdict, evidence.coordinator_key)
    require(
        keys.roster_context(verdict.study_id, evidence.terms_json, evidence.roster)
        == verdict.context,
        "The terms or the roster are not those that the coordinator signed.",
    )
    require(
        not evidence.layout or keys.digest(evidence.layout) == verdict.layout_digest,
        "The overlap is not the one that the coordinator signed.",
    )
    terms, outcome = terms_from_json(evidence.terms_json), Outcome.from_json(verdict.result_json)
    require(outcome._terms == terms, "The result shows other terms than were agreed.")
    require(
        outcome.privacy == privacy_entry(terms), "The result shows another privacy than the terms."
    )
    roster = wire.parse(pb.Roster, evidence.roster)
    scale = wire.read_scale(roster, len(terms.features))
    public_keys = {member.name: member.verifying_key for member in roster.members}
    members = tuple(name for name in public_keys if name not in outcome.removed)
    bases = {basis.provider: basis for basis in verdict.basis}
    entries = {entry.name: entry for entry in outcome.providers}
    judge = utility_of(terms).judge
    is_judges_copy = not entries and [one.provider for one in evidence.submissions] == [judge]
    _check_entries(outcome, tuple(name for name in members if name != judge), terms, is_judges_copy)

    accounts = {}
    for submissions in evidence.submissions:
        name = submissions.provider
        try:
            placed = name in entries or (name == judge and name in members)
            require(placed and name not in accounts, "The result has no place for them.")
            _check_submissions(submissions, public_keys[name], verdict, evidence, terms)
            require(basis_of(submissions) == bases.get(name), "The result rests on other ones.")
            account = accounts[name] = account_of(submissions, terms)
            require(
                name == judge
                or (account.rows, account.cells) == (entries[name].rows, entries[name].cells),
                "The result gives other counts of rows or cells.",
            )
        except ProtocolError as error:
            raise ProtocolError(f"The submissions of {quoted(name)}: {error}") from None

    if len(accounts) == len(public_keys):
        enrolments = [wire.parse(pb.Enrolment, s.enrolment.payload) for s in evidence.submissions]
        pooled = mode_of(terms).scale(enrolments)
        require(
            scales_agree(scale, pooled, 1e-9),
            "The pooled scale does not follow from the moments that the providers signed.",
        )
    whitening = None
    if "shape" in mode_of(terms).messages:
        whitening = wire.read_whitening(
            evidence.whitening, utility_of(terms).width, verdict.context
        )
        if len(accounts) == len(public_keys):
            found = mode_of(terms).whitening(evidence.submissions)
            require(
                np.abs(whitening - found).max() <= 1e-6 * np.abs(found).max(),
                "The whitening does not follow from the shapes that the providers signed.",
            )
    late = len(members) < len(public_keys)
    return Authentic(
        outcome, terms, verdict.study_id, verdict.context, scale, members, late, accounts, whitening
    )


def scales_agree(signed: Scale, found: Scale, deviations: float) -> bool:
    """Whether every mean and deviation agrees within so many deviations, rounding aside."""
    slack = deviations * found.deviation + 4 * np.spacing(np.abs(found.mean))
    gaps = np.abs([signed.mean - found.mean, signed.deviation - found.deviation])
    return bool((gaps <= slack).all())


def _check_entries(
    outcome: Outcome, members: tuple[str, ...], terms: Terms, is_judges_copy: bool
) -> None:
    names = [entry.name for entry in outcome.providers]
    require(set(names) <= set(members), "The result has a provider that is not on the roster.")
    require(len(set(names)) == len(names), "The result lists a provider twice.")
    if absent := [name for name in members if name not in names]:
        own_copy = terms.publish == "own" and (len(names) == 1 or is_judges_copy)
        require(own_copy, f"The result leaves out {listed(absent)}.")
    require(
        all(math.isfinite(entry.share) for entry in outcome.providers),
        "The result has a share that is not a number.",
    )


def _check_submissions(
    submissions: pb.Submissions,
    key: bytes,
    verdict: pb.Verdict,
    evidence: pb.Evidence,
    terms: Terms,
) -> None:
    enrolment = wire.verified(pb.Enrolment, submissions.enrolment, key)
    blocks = wire.verified(pb.BlockList, submissions.blocks, key)
    later: list[pb.BlockList | pb.CellSummary | pb.Shape] = [blocks]
    kinds = mode_of(terms).messages
    if "cells" in kinds:
        later.append(wire.verified(pb.CellSummary, submissions.cell_summary, key))
    if "shape" in kinds:
        later.append(wire.verified(pb.Shape, submissions.shape, key))
    require(
        (enrolment.study_id, enrolment.provider) == (verdict.study_id, submissions.provider)
        and enrolment.terms_digest == keys.digest(evidence.terms_json.encode())
        and all(message.context == verdict.context for message in later),
        "They were signed for another study, other terms or another roster.",
    )
    require(
        blocks.whitening_digest == (keys.digest(evidence.whitening) if "shape" in kinds else b""),
        "They answer another whitening.",
    )
