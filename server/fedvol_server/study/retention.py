"""Erase a study's submissions `retention_days` after its result is published.

A study that stalls before that is bounded too, from its last submission. All of this runs in a
transaction.
"""

import time
from functools import cache

from fedvol_core.protocol.phases import Phase
from fedvol_protos import documents_pb2 as pb
from fedvol_server import events
from fedvol_server.storage.damage import Damaged
from fedvol_server.storage.documents import Doc
from fedvol_server.storage.store import Store, Study
from fedvol_server.study import lifecycle

DAY = 86_400

# The result, and what a provider fetches with it. What the coordinator issued is pooled figures.
_ISSUED = {Doc.ROSTER, Doc.WHITENING, Doc.QUESTIONS}
_KEPT = {Doc.VERDICT, Doc.EVIDENCE, Doc.DEPARTURE, Doc.FETCHED, *_ISSUED}


def note_submission(store: Store, study: Study) -> None:
    """Start the days of an unpublished study again."""
    _erase_in(store, study, store.terms(study.id).idle_days)


def note_publication(store: Store, study: Study) -> None:
    terms = store.terms(study.id)
    # Sites were promised by earlier releases that the days run from the last submission.
    if not (terms.is_from_earlier_release or is_erased(store, study)):
        _erase_in(store, study, terms.retention_days)


def _erase_in(store: Store, study: Study, days: int | None) -> None:
    if days:
        store.documents.put(study.id, Doc.ERASE_AT, repr(time.time() + days * DAY).encode())


def is_erased(store: Store, study: Study) -> bool:
    """Whether the study has kept its result but lost its submissions."""
    return store.documents.head(study.id, Doc.ERASED) is not None


def erase_due(store: Store) -> list[str]:
    """Erase the submissions whose days are up, and return the ids of their studies."""
    erased = []
    for study_id in store.documents.studies_with(Doc.ERASE_AT):
        try:
            is_due = float(store.documents.get(study_id, Doc.ERASE_AT)) <= time.time()
            if is_due and (study := store.study(study_id)):
                _erase(store, study)
                events.info("submissions-erased", study=study_id)
                erased.append(study_id)
        except Damaged as damage:  # which must hold up no other study
            _log_once(study_id, str(damage))
    return erased


@cache
def _log_once(study_id: str, cause: str) -> None:
    events.error("study-awaits-store", study=study_id, cause=cause)


def _erase(store: Store, study: Study) -> None:
    if not (stored := store.documents.get(study.id, Doc.EVIDENCE)):
        days = store.terms(study.id).idle_days
        reason = f"Nothing was submitted for {days} days, so all that was is erased."
        lifecycle.end(store, study, Phase.EXPIRED, reason)
        return
    evidence = pb.Evidence.FromString(stored)
    evidence.ClearField("submissions")
    evidence.ClearField("layout")
    store.documents.erase(study.id, set(Doc) - _KEPT)
    store.documents.put(study.id, Doc.EVIDENCE, evidence.SerializeToString())
    store.documents.put(study.id, Doc.ERASED, b"")
