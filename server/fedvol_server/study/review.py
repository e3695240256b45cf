"""From a stored result to one that providers can fetch. All of it runs in a transaction."""

from fedvol_core.protocol.phases import Phase
from fedvol_server.storage.documents import Doc
from fedvol_server.storage.store import Store, Study
from fedvol_server.study import retention


def conclude_valuing(store: Store, study: Study) -> None:
    """The signed result is stored. It is published at once, unless the terms ask for a review."""
    study.phase, study.tries = store.mode(study.id).after(Phase.VALUING), 0
    store.save_study(study)
    if study.phase is Phase.DONE:
        publish(store, study)


def publish(store: Store, study: Study) -> None:
    """Let providers fetch the result, and erase what only valuing again would need."""
    store.documents.hollow(study.id, Doc.BLOCKS)
    store.documents.hollow(study.id, Doc.ANSWER)
    store.documents.erase(study.id, [Doc.ENVELOPE, Doc.PLAN, Doc.LAYOUT])
    retention.note_publication(store, study)
    study.phase = Phase.DONE
    store.save_study(study)
