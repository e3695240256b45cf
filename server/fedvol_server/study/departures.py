"""Going on without a provider, and what time alone makes due. All of it runs in a transaction."""

import json
import time
from collections.abc import Sequence

from fedvol_core.errors import listed, quoted
from fedvol_core.protocol.phases import Phase, Stage
from fedvol_core.results.departures import Departure, obstacle_to_going_on
from fedvol_core.terms import Terms
from fedvol_core.trusted import codec
from fedvol_protos import documents_pb2 as pb
from fedvol_server import events
from fedvol_server.storage.documents import Doc
from fedvol_server.storage.store import Provider, Store, Study
from fedvol_server.study import lifecycle, retention


def departure_of(store: Store, provider: Provider) -> Departure:
    """Why a provider that is gone went."""
    if stored := store.documents.get(provider.study, Doc.DEPARTURE, provider.position):
        return Departure(**json.loads(stored))
    return Departure("left" if provider.stage is Stage.LEFT else "removed")


def obstacle(store: Store, study: Study, going: Sequence[Provider]) -> str:
    """Why the study cannot go on without these providers; empty if it can."""
    if study.phase is Phase.REVIEW and retention.is_erased(store, study):
        return "Its retention_days are up, so the submissions cannot be valued again."
    if study.phase is Phase.REVIEW and (retired := store.mode(study.id).obstacle):
        return retired
    positions = {provider.position for provider in going}
    staying = [one.name for one in store.present(study) if one.position not in positions]
    return obstacle_to_going_on(store.terms(study.id), staying)


def drop(store: Store, study: Study, provider: Provider, departure: Departure) -> None:
    """Erase a provider's submissions, and go on without it if the study can."""
    present = [other.position for other in store.present(study)]
    stuck = obstacle(store, study, [provider])
    _mark_gone(store, provider, departure)
    lifecycle.resume(store, study)
    if study.phase is Phase.DONE:
        _strike_from_evidence(store, study, provider)
    if study.phase.has_ended:
        return
    if stuck:
        reason = f"It could not go on when {quoted(provider.name)} left. {stuck}"
        if len(present) <= 2:
            reason = f"Only one provider remained when {quoted(provider.name)} left."
        lifecycle.end(store, study, Phase.CANCELLED, reason)
        return
    if not study.phase.is_frozen:
        lifecycle.reopen(store, study)
    elif layout := store.documents.get(study.id, Doc.LAYOUT):
        # A client answers one plan, so from here on the scale and the blocks stay as they are.
        reduced = codec.read_layout(layout).without(present.index(provider.position))
        store.documents.put(study.id, Doc.LAYOUT, codec.write_layout(reduced))
    if study.phase is Phase.REVIEW:  # the others' submissions are valued again as they are
        store.documents.erase(study.id, [Doc.VERDICT, Doc.EVIDENCE])
        study.phase = Phase.VALUING
    lifecycle.advance(store, study)


def first_due(terms: Terms) -> float | None:
    """A new study's `Study.deadline`."""
    due = terms.enrol_by or terms.deadline
    return due.timestamp() if due else None


def is_overdue(study: Study) -> bool:
    """Whether the study still waits for providers after its deadline."""
    waiting = study.phase.is_collecting
    return waiting and study.deadline is not None and time.time() > study.deadline


def keep_time(store: Store, study: Study) -> None:
    """Close enrolment, and end the study, if the terms' times for these have passed."""
    if not is_overdue(study):
        return
    terms = store.terms(study.id)
    if terms.enrol_by and study.deadline == terms.enrol_by.timestamp():
        when = _spelt(study.deadline)
        study.deadline = terms.deadline.timestamp() if terms.deadline else None
        _close_enrolment(store, study, when)
    if is_overdue(study):
        reason = f"The deadline of {_spelt(study.deadline)} passed before all had answered."
        _expire(store, study, reason)


def _close_enrolment(store: Store, study: Study, when: str) -> None:
    late = [one for one in store.present(study) if one.stage is Stage.INVITED]
    if late and (stuck := obstacle(store, study, late)):
        names = listed([provider.name for provider in late])
        _expire(store, study, f"{names} had not enrolled by {when}. {stuck}")
        return
    for provider in late:
        _mark_gone(store, provider, Departure("late"))
    if late:
        events.warning("enrolment-closed", study=study.id, late=len(late))
    lifecycle.advance(store, study)


def _expire(store: Store, study: Study, reason: str) -> None:
    lifecycle.end(store, study, Phase.EXPIRED, reason)
    events.warning("study-expired", study=study.id)


def _spelt(seconds: float | None) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(seconds))


def _mark_gone(store: Store, provider: Provider, departure: Departure) -> None:
    provider.stage = Stage.LEFT if departure.cause == "left" else Stage.REMOVED
    provider.declined = ""
    store.save_provider(provider)
    store.documents.erase(provider.study, Doc, provider.position)
    stored = json.dumps(vars(departure)).encode()
    store.documents.put(provider.study, Doc.DEPARTURE, stored, provider.position)


def _strike_from_evidence(store: Store, study: Study, provider: Provider) -> None:
    evidence = pb.Evidence.FromString(store.documents.get(study.id, Doc.EVIDENCE))
    names = [submissions.provider for submissions in evidence.submissions]
    if provider.name in names:  # they are all gone once retention_days are up
        del evidence.submissions[names.index(provider.name)]
    store.documents.put(study.id, Doc.EVIDENCE, evidence.SerializeToString())
