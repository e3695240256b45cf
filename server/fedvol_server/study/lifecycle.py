"""How a study moves from phase to phase. Each function runs inside the store's transaction."""

from fedvol_core.errors import InputError
from fedvol_core.protocol.keys import roster_context
from fedvol_core.protocol.phases import Phase, Stage
from fedvol_protos import documents_pb2 as pb
from fedvol_server.storage.documents import Doc, answer_kind
from fedvol_server.storage.store import Provider, Store, Study


def enrolment_of(store: Store, provider: Provider) -> pb.Enrolment:
    """A provider's stored enrolment. Its signature was checked when it arrived."""
    document = store.documents.get(provider.study, Doc.ENROLMENT, provider.position)
    return pb.Enrolment.FromString(pb.Signed.FromString(document).payload)


def question_count(store: Store, study: Study) -> int:
    """How many questions the coordinator has issued."""
    return len(pb.Questions.FromString(store.documents.get(study.id, Doc.QUESTIONS)).questions)


def evidence_of(store: Store, study: Study) -> pb.Evidence:
    """All that has been issued, and what those who remain have signed so far."""
    get, questions = store.documents.get, question_count(store, study)

    def signed(kind: str, provider: Provider) -> pb.Signed | None:
        data = get(study.id, kind, provider.position)
        return pb.Signed.FromString(data) if data else None

    evidence = pb.Evidence(
        terms_json=store.terms_json(study.id),
        roster=get(study.id, Doc.ROSTER),
        layout=get(study.id, Doc.LAYOUT),
        whitening=get(study.id, Doc.WHITENING),
        questions=get(study.id, Doc.QUESTIONS),
    )
    for provider in store.present(study):
        answers = (signed(answer_kind(number + 1), provider) for number in range(questions))
        evidence.submissions.add(
            provider=provider.name,
            enrolment=signed(Doc.ENROLMENT, provider),
            cell_summary=signed(Doc.CELL_SUMMARY, provider),
            shape=signed(Doc.SHAPE, provider),
            blocks=signed(Doc.BLOCKS, provider),
            answers=filter(None, answers),
        )
    return evidence


def advance(store: Store, study: Study) -> None:
    """End the present round if it waits for nobody."""
    mode = store.mode(study.id)
    round = mode.round_in(study.phase)
    if round.sends and round.awaits and not store.at_stage(study, round.awaits, 1):
        if study.phase is Phase.ENROL:
            _write_roster(store, study)
        try:
            issued = round.issues and mode.issue(evidence_of(store, study), study.context)
        except InputError as error:  # it follows from answers that are never given again
            return end(store, study, Phase.FAILED, str(error))
        if round.issues and issued:
            store.documents.put(study.id, round.issues.kind, issued)
        if round.repeats:
            for provider in store.present(study):
                provider.stage = round.awaits if issued else Stage.SENT_BLOCKS
                store.save_provider(provider)
        if not (round.repeats and issued):
            study.phase = mode.after(study.phase)
    store.save_study(study)


def _write_roster(store: Store, study: Study) -> None:
    enrolments = [enrolment_of(store, provider) for provider in store.present(study)]
    message = store.mode(study.id).roster(enrolments)
    message.epoch = study.epoch
    for one in enrolments:
        message.members.add(
            name=one.provider, verifying_key=one.verifying_key, sealing_key=one.sealing_key
        )
    roster = message.SerializeToString()
    store.documents.put(study.id, Doc.ROSTER, roster)
    study.context = roster_context(study.id, store.terms_json(study.id), roster)


def retire(store: Store, study: Study) -> None:
    """Stop a study that has no result yet, if its rounds no longer exist. Nothing is erased."""
    if study.phase < Phase.REVIEW and (obstacle := store.mode(study.id).obstacle):
        study.phase, study.reason, study.failed_in = Phase.FAILED, obstacle, 0
        store.save_study(study)


def reopen(store: Store, study: Study) -> None:
    """Go back to enrolment: another set of providers needs another scale and another secret."""
    if study.phase is not Phase.ENROL:
        study.epoch += 1
    study.phase, study.context, study.key_check = Phase.ENROL, b"", b""
    store.documents.erase(study.id, set(Doc) - {Doc.ENROLMENT, Doc.DEPARTURE, Doc.ERASE_AT})
    for provider in store.present(study):
        if provider.stage > Stage.INVITED:
            provider.stage, provider.declined = Stage.ENROLLED, ""
            store.save_provider(provider)


def end(store: Store, study: Study, phase: Phase, reason: str) -> None:
    """End a study with no result. Nothing that providers sent is needed any more."""
    study.phase, study.reason, study.failed_in = phase, reason, 0
    study.revision += 1
    store.documents.erase(study.id, set(Doc) - {Doc.DEPARTURE})
    store.save_study(study)


def set_aside(store: Store, study: Study, reason: str) -> None:
    """Fail a study whose work could not be done. It keeps its submissions, for `resume`."""
    study.failed_in, study.phase, study.reason = study.phase, Phase.FAILED, reason
    store.save_study(study)


def resume(store: Store, study: Study) -> None:
    """Drop any work in progress, and give the work of a study that was set aside new tries."""
    if study.failed_in:
        study.phase, study.failed_in, study.reason = Phase(study.failed_in), 0, ""
        retire(store, study)
    study.revision += 1
    study.tries = 0
    store.save_study(study)


def reinvite(store: Store, study: Study, provider: Provider, token: bytes, expires: float) -> None:
    """Replace a provider's invitation and revoke its credential. It starts again, if it can.

    Once the roster is frozen its submissions stay, because the others will not answer again.
    """
    frozen = Phase(study.failed_in or study.phase).is_frozen
    enrolled = provider.stage > Stage.INVITED
    provider.invitation, provider.expires = token, expires
    provider.credential, provider.declined = None, ""
    if not frozen:
        provider.stage = Stage.INVITED
    store.save_provider(provider)
    store.documents.erase(study.id, [Doc.FETCHED], provider.position)
    if enrolled and not frozen:
        store.documents.erase(study.id, Doc, provider.position)
        resume(store, study)
        reopen(store, study)
        store.save_study(study)
