"""Whether a signed result, and the signed submissions behind it, hang together."""

import math
from dataclasses import dataclass

from fedvol_core.errors import ProtocolError, listed, quoted
from fedvol_core.mode import Mode
from fedvol_core.modes import mode_of
from fedvol_core.protocol import keys, wire
from fedvol_core.protocol.wire import require
from fedvol_core.results.evidence import basis_of
from fedvol_core.results.result import Outcome, ProviderResult, privacy_entry
from fedvol_core.terms import Terms, terms_from_json
from fedvol_core.utilities import utility_of
from fedvol_protos import documents_pb2 as pb


@dataclass(frozen=True)
class Authentic:
    """What checked evidence establishes."""

    outcome: Outcome
    terms: Terms
    study_id: str
    context: bytes
    members: tuple[str, ...]  # those valued, in order, and a named judge
    planned_with_others: bool  # a provider went after the plan was made
    signers: tuple[str, ...]  # those whose submissions the evidence holds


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
    public_keys = {member.name: member.verifying_key for member in roster.members}
    members = tuple(name for name in public_keys if name not in outcome.removed)
    bases = {basis.provider: basis for basis in verdict.basis}
    entries = {entry.name: entry for entry in outcome.providers}
    judge = utility_of(terms).judge
    is_judges_copy = not entries and [one.provider for one in evidence.submissions] == [judge]
    _check_entries(outcome, tuple(name for name in members if name != judge), terms, is_judges_copy)

    mode, signers = mode_of(terms), list[str]()
    for sent in evidence.submissions:
        name = sent.provider
        try:
            placed = name in entries or (name == judge and name in members)
            require(placed and name not in signers, "The result has no place for them.")
            _check_signatures(sent, public_keys[name], verdict, evidence)
            require(basis_of(sent) == bases.get(name), "The result rests on other ones.")
            if not mode.obstacle:
                _check_figures(mode, evidence, sent, entries.get(name))
        except ProtocolError as error:
            raise ProtocolError(f"The submissions of {quoted(name)}: {error}") from None
        signers.append(name)

    if len(signers) == len(public_keys) and not mode.obstacle:
        mode.check_issued(evidence, verdict.context)
    late = len(members) < len(public_keys)
    return Authentic(
        outcome, terms, verdict.study_id, verdict.context, members, late, tuple(signers)
    )


def _check_figures(
    mode: Mode, evidence: pb.Evidence, sent: pb.Submissions, entry: ProviderResult | None
) -> None:
    mode.check_sent(evidence, sent)
    profile = mode.profile(evidence, sent)
    require(
        entry is None or (profile.rows, profile.cells) == (entry.rows, entry.cells),
        "The result gives other counts of rows or cells.",
    )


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


def _check_signatures(
    sent: pb.Submissions, key: bytes, verdict: pb.Verdict, evidence: pb.Evidence
) -> None:
    enrolment = wire.verified(pb.Enrolment, sent.enrolment, key)
    contexts = [wire.verified(pb.NoisyAnswer, answer, key).context for answer in sent.answers]
    if sent.HasField("cell_summary"):
        contexts.append(wire.verified(pb.CellSummary, sent.cell_summary, key).context)
    if sent.HasField("shape"):
        contexts.append(wire.verified(pb.Shape, sent.shape, key).context)
    if sent.HasField("blocks"):
        contexts.append(wire.verified(pb.BlockList, sent.blocks, key).context)
    require(
        (enrolment.study_id, enrolment.provider) == (verdict.study_id, sent.provider)
        and enrolment.terms_digest == keys.digest(evidence.terms_json.encode())
        and set(contexts) == {verdict.context},
        "They were signed for another study, other terms or another roster.",
    )
