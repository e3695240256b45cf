"""The coordinator's own two pieces of work: making the plan, and valuing."""

import dataclasses
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, field

from fedvol_core.games import value
from fedvol_core.mode import Mode
from fedvol_core.modes import mode_of
from fedvol_core.protocol import keys, wire
from fedvol_core.results.conclusion import conclude
from fedvol_core.results.departures import Departure
from fedvol_core.results.evidence import basis_of
from fedvol_core.results.result import Outcome
from fedvol_core.trusted import codec
from fedvol_core.trusted.mode import TrustedMode
from fedvol_core.trusted.plan import features_asked, plan_study
from fedvol_core.trusted.tokens import Cells
from fedvol_core.utilities import utility_of
from fedvol_protos import documents_pb2 as pb
from fedvol_server import events
from fedvol_server.storage.documents import Doc
from fedvol_server.storage.store import Provider, Store, Study
from fedvol_server.study import lifecycle, review
from fedvol_server.study.departures import departure_of


class Outdated(Exception):
    """The study changed, or the coordinator is stopping: the work's result is not wanted."""


@dataclass
class Job:
    study: Study  # as it was when the work began
    progress: float = 0.0
    trouble: str = ""
    counted: bool = False  # the store counts the present try
    dropped: threading.Event = field(default_factory=threading.Event)

    def is_for(self, study: Study | None) -> bool:
        mine = self.study
        return study is not None and (study.phase, study.revision) == (mine.phase, mine.revision)

    def report(self, progress: float) -> None:
        if self.dropped.is_set():
            raise Outdated
        self.progress = progress

    @contextmanager
    def transaction(self, store: Store) -> Iterator[Study]:
        """The store's transaction and the study, if that still needs this job."""
        with store.transaction():
            study = store.study(self.study.id)
            if not study or self.dropped.is_set() or not self.is_for(study):
                raise Outdated
            yield study


def plan(store: Store, job: Job) -> None:
    with job.transaction(store) as study:
        terms, providers = store.terms(study.id), store.present(study)
        evidence = lifecycle.evidence_of(store, study)
    profiles = [TrustedMode(terms).profile(evidence, sent) for sent in evidence.submissions]
    lists = (_cells(store, job, provider) for provider in providers)
    layout, assignments = plan_study(lists, profiles, terms)
    features = features_asked(profiles, terms)
    width = 0 if features == utility_of(terms).features else features.width
    with job.transaction(store) as study:
        for provider, assignment in zip(providers, assignments, strict=True):
            blocks = int(assignment.max()) + 1
            packed = assignment.astype("<u2").tobytes() if blocks > 1 else b""
            plan = pb.Plan(context=study.context, blocks=blocks, assignment=packed, width=width)
            store.documents.put(study.id, Doc.PLAN, plan.SerializeToString(), provider.position)
        store.documents.put(study.id, Doc.LAYOUT, codec.write_layout(layout))
        store.documents.hollow(study.id, Doc.CELLS)
        following = mode_of(terms).after(study.phase)
        store.save_study(dataclasses.replace(study, phase=following, tries=0))
    events.info("study-planned", study=study.id)


def _cells(store: Store, job: Job, provider: Provider) -> Cells:
    with job.transaction(store):
        data = store.documents.buffer(provider.study, Doc.CELLS, provider.position)
    report = wire.consume(pb.CellReport, data)
    return codec.read_cells(report.list, pb.CellSummary.FromString(report.summary.payload))


def value_study(store: Store, job: Job, signing_key: bytes, executor: Executor | None) -> None:
    """Value the study, and store the signed result."""
    with job.transaction(store) as study:
        providers = store.present(study)
        gone = {p.name: departure_of(store, p) for p in store.providers(study) if p.stage.is_gone}
        terms = store.terms(study.id)

    def read_evidence() -> pb.Evidence:
        with job.transaction(store) as unchanged:
            return lifecycle.evidence_of(store, unchanged)

    evidence, outcome = _valued(mode_of(terms), read_evidence, gone, job, executor)
    basis = [basis_of(submissions) for submissions in evidence.submissions]
    layout_digest = keys.digest(evidence.layout)

    def verdict(shown: Outcome, rests_on: list[pb.Basis]) -> pb.Signed:
        message = pb.Verdict(
            study_id=study.id,
            context=study.context,
            result_json=shown.to_json(indent=None),
            basis=rests_on,
            layout_digest=layout_digest,
        )
        return wire.signed(message, signing_key)

    evidence.coordinator_key = keys.verifying_key(signing_key)
    evidence.verdict.CopyFrom(verdict(outcome, basis))
    entries = {entry.name: (entry,) for entry in outcome.providers}  # a named judge has none
    statements = {
        provider.position: verdict(
            dataclasses.replace(outcome, providers=entries.get(provider.name, ())), [own]
        )
        for provider, own in zip(providers, basis, strict=True)
        if terms.publish == "own"
    }
    with job.transaction(store) as study:
        put = store.documents.put
        put(study.id, Doc.EVIDENCE, evidence.SerializeToString())
        put(study.id, Doc.VERDICT, evidence.verdict.SerializeToString())
        for position, statement in statements.items():
            put(study.id, Doc.VERDICT, statement.SerializeToString(), position)
        review.conclude_valuing(store, study)
    events.info("study-valued", study=study.id)


def _valued(
    mode: Mode,
    read_evidence: Callable[[], pb.Evidence],
    gone: dict[str, Departure],
    job: Job,
    executor: Executor | None,
) -> tuple[pb.Evidence, Outcome]:
    """Both the evidence and its pool are large, so each is held only while it is needed."""
    pool = mode.pool(read_evidence())
    valuation = value(pool, job.report, executor)
    evidence = read_evidence()
    roster = [member.name for member in pb.Roster.FromString(evidence.roster).members]
    return evidence, conclude(pool, valuation, roster, gone)
