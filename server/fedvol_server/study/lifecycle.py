"""How a study moves from phase to phase. Each function runs inside the store's transaction."""

from fedvol_core.modes import Mode, mode_of
from fedvol_core.protocol import wire
from fedvol_core.protocol.keys import roster_context
from fedvol_core.protocol.phases import Phase, Stage
from fedvol_core.terms import Terms
from fedvol_protos import documents_pb2 as pb
from fedvol_server.storage.documents import Kind
from fedvol_server.storage.store import Provider, Store, Study


def terms_of(store: Store, study: Study) -> Terms:
    return store.terms(study.id)


def mode_in(store: Store, study: Study) -> Mode:
    return mode_of(store.terms(study.id))


def enrolment_of(store: Store, provider: Provider) -> pb.Enrolment:
    """A provider's stored enrolment. Its signature was checked when it arrived."""
    document = store.documents.get(provider.study, Kind.ENROLMENT, provider.position)
    return pb.Enrolment.FromString(pb.Signed.FromString(document).payload)


def submissions_of(store: Store, provider: Provider) -> pb.Submissions:
    """What a provider has signed so far."""

    def signed(kind: Kind) -> pb.Signed | None:
        data = store.documents.get(provider.study, kind, provider.position)
        return pb.Signed.FromString(data) if data else None

    return pb.Submissions(
        provider=provider.name,
        enrolment=signed(Kind.ENROLMENT),
        cell_summary=signed(Kind.CELL_SUMMARY),
        shape=signed(Kind.SHAPE),
        blocks=signed(Kind.BLOCKS),
    )


def advance(store: Store, study: Study) -> None:
    """End the present round if it waits for nobody."""
    mode = mode_in(store, study)
    round = mode.round_in(study.phase)
    if round.sends and round.awaits and not store.at_stage(study, round.awaits, 1):
        study.phase = mode.after(study.phase)
        if round.issues:
            _ISSUERS[Kind(round.issues)](store, study)
    store.save_study(study)


def _write_roster(store: Store, study: Study) -> None:
    enrolments = [enrolment_of(store, provider) for provider in store.present(study)]
    scale = mode_in(store, study).scale(enrolments)
    roster = pb.Roster(
        epoch=study.epoch,
        members=[
            pb.Member(
                name=e.provider,
                verifying_key=e.verifying_key,
                sealing_key=e.sealing_key,
            )
            for e in enrolments
        ],
        mean=scale.mean.tolist(),
        deviation=scale.deviation.tolist(),
    ).SerializeToString()
    store.documents.put(study.id, Kind.ROSTER, roster)
    study.context = roster_context(study.id, store.terms_json(study.id), roster)


def _write_whitening(store: Store, study: Study) -> None:
    sent = [submissions_of(store, provider) for provider in store.present(study)]
    whitening = wire.write_whitening(study.context, mode_in(store, study).whitening(sent))
    store.documents.put(study.id, Kind.WHITENING, whitening)


_ISSUERS = {Kind.ROSTER: _write_roster, Kind.WHITENING: _write_whitening}


def reopen(store: Store, study: Study) -> None:
    """Go back to enrolment: another set of providers needs another scale and another secret."""
    if study.phase is not Phase.ENROL:
        study.epoch += 1
    study.phase, study.context, study.key_check = Phase.ENROL, b"", b""
    store.documents.erase(study.id, set(Kind) - {Kind.ENROLMENT, Kind.DEPARTURE, Kind.ERASE_AT})
    for provider in store.present(study):
        if provider.stage > Stage.INVITED:
            provider.stage, provider.declined = Stage.ENROLLED, ""
            store.save_provider(provider)


def end(store: Store, study: Study, phase: Phase, reason: str) -> None:
    """End a study with no result. Nothing that providers sent is needed any more."""
    study.phase, study.reason, study.failed_in = phase, reason, 0
    study.revision += 1
    store.documents.erase(study.id, set(Kind) - {Kind.DEPARTURE})
    store.save_study(study)


def set_aside(store: Store, study: Study, reason: str) -> None:
    """Fail a study for a fault of the coordinator's. It keeps its submissions, for `resume`."""
    study.failed_in, study.phase, study.reason = study.phase, Phase.FAILED, reason
    store.save_study(study)


def resume(store: Store, study: Study) -> None:
    """Drop any work in progress, and give the work of a study that was set aside new tries."""
    if study.failed_in:
        study.phase, study.failed_in, study.reason = Phase(study.failed_in), 0, ""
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
    store.documents.erase(study.id, [Kind.FETCHED], provider.position)
    if enrolled and not frozen:
        store.documents.erase(study.id, Kind, provider.position)
        resume(store, study)
        reopen(store, study)
        store.save_study(study)
