"""Apart from the noisy sums and the commitment, a client sends the same for neighbouring tables."""

import shutil
from contextlib import closing, suppress

import numpy as np
import pytest

from fedvol_client.exchange.inside import AwaitingReply, Exchange
from fedvol_client.loaded import load
from fedvol_client.participant import Participant
from fedvol_client.private import outbox
from fedvol_client.reading import ReadOptions
from fedvol_client.reading.values.person import PERSON_WIDTH
from fedvol_client.session.state import State
from fedvol_client.session.user import User
from fedvol_client.transport.calls import Calls
from fedvol_core.errors import FedvolError
from fedvol_core.modes import mode_of
from fedvol_core.protocol.phases import Phase
from fedvol_protos import documents_pb2 as pb
from fedvol_protos import provider_pb2
from tests.faults.world import World
from tests.privacy.parts import distance

COLUMNS = {
    "x": {"min": 0, "max": 2000},
    "y": {"kind": "number"},
    "ward": {"categories": ["north", "south", "rare"]},
}
STUDIES = {
    "volume": {},
    "volume, by person": {"person": "who"},
    "prediction": {"target": "y", "judge": "b"},
    "prediction, by person": {"target": "y", "judge": "b", "person": "who"},
}
USUAL = [f"1.{101 + n},{n % 7},{'north' if n % 2 else 'south'},p{n}" for n in range(30)]
# The reader accepts each of these, and some would make a trusted client withhold or decline.
ROWS = {
    "ordinary": "1.5,3,north,new",
    "a copy": USUAL[0] + "new",
    "far out": "1e300,-1e140,south,new",
    "a rare category": "1.2,3,rare,new",
    "a gap": ",3,north,new",
}
TABLES = {"many": USUAL, "one": USUAL[:1]}


@pytest.fixture(scope="module", params=STUDIES)
def transcript(tmp_path_factory, request):
    """A function from rows to every request that a client makes, and its sums before noise.

    The client has the same keys each time, and meets the same answers. Its noise is made to blot
    the sums out altogether, so that any difference in the requests is a leak. It must still ask
    for the very noise that was accounted for.
    """
    folder = tmp_path_factory.mktemp("transcripts")
    with closing(World(folder)) as world:
        settings = {"columns": [*COLUMNS], "column": COLUMNS, "max_dropped": 1}
        settings |= STUDIES[request.param]
        # The last entries of a row are then its person's digest.
        rows = np.random.default_rng(0).random((2000, 4 + PERSON_WIDTH * ("person" in settings)))
        study = world.study(dict.fromkeys("ab", rows), epsilon=1, **settings)
        state = study.state("a")
        with state.locked():
            state.credential()
            state.save()
        shutil.copytree(state.root, folder / "keys")
        study.reach(Phase.VALUING)
        issued = {
            kind: study.calls("a").fetch(kind, 1)
            for kind in (provider_pb2.DOWNLOAD_ROSTER, provider_pb2.DOWNLOAD_QUESTIONS)
        }
    asked = mode_of(study.terms).asked(issued[provider_pb2.DOWNLOAD_QUESTIONS])

    def run(rows, tamper=lambda kind, data: data, carried=None):
        root = tmp_path_factory.mktemp("client")
        shutil.copytree(folder / "keys", root, dirs_exist_ok=True)
        (root / "a.csv").write_text("\n".join(["x,y,ward,who", *rows, ""]))
        link, exact = Script({kind: tamper(kind, data) for kind, data in issued.items()}), []

        def blot(sums, noise):
            assert noise == asked[len(exact)].noise
            exact.append(sums)
            return 0 * sums

        with pytest.MonkeyPatch.context() as patch, suppress(FedvolError, AwaitingReply):
            patch.setattr(outbox, "with_noise", blot)
            patch.setattr(outbox, "commitment", lambda salt, rows: bytes(32))
            invitation = study.invitations["a"]
            table = load([root / "a.csv"], study.terms, ReadOptions(), "a").table
            state = State(root, invitation, durable=False)
            transport = Exchange(carried, invitation, state, User()) if carried else Calls(link)
            Participant(invitation, table, state, transport, User()).run(wait=False)
        return link.requests, exact

    run.asked, run.terms = asked, study.terms
    return run


class Script:
    """A coordinator that asks the questions of a real study, and records what it is sent."""

    def __init__(self, issued):
        self.requests, self._issued = [], issued
        self._polls = 0

    def call(self, rpc, secret, request, response):
        self.requests.append((rpc.split("/")[1], secret, request.SerializeToString()))
        if rpc.endswith("Poll"):
            self._polls += 1
            questions = pb.Questions.FromString(self._issued[provider_pb2.DOWNLOAD_QUESTIONS])
            asks = self._polls <= len(questions.questions)
            step = provider_pb2.STEP_ANSWER if asks else provider_pb2.STEP_WAIT
            return response(step=step, phase=pb.PHASE_VALUING, epoch=1, questions=self._polls)
        if rpc.endswith("Fetch"):
            data = self._issued[request.download]
            if request.download == provider_pb2.DOWNLOAD_QUESTIONS:
                so_far = pb.Questions.FromString(data).questions[: self._polls]
                data = pb.Questions(questions=so_far).SerializeToString()
            chunk = {"digest": outbox.keys.digest(data), "size": len(data), "data": data}
            return response(chunk=chunk)
        return response(received=request.chunk.size) if rpc.endswith("Submit") else response()


@pytest.mark.parametrize("table", TABLES)
def test_one_more_unit_changes_nothing_but_the_sums_and_those_by_little(transcript, table):
    requests, sums = transcript(TABLES[table])
    assert [rpc for rpc, _, _ in requests if rpc in ("Enrol", "Submit", "Decline")] == [
        "Enrol",
        *["Submit"] * (len(transcript.asked) - 1),
    ]
    units = [[row] for row in ROWS.values()]
    if transcript.terms.person:  # one who has all those rows, and one whose rows are all dropped
        units = [[row for row in ROWS.values() if row.endswith(",new")] * 9, [ROWS["a gap"]] * 9]
    for unit in units:
        other_requests, other_sums = transcript([*unit, *TABLES[table]])
        assert other_requests == requests, unit
        for asked, *both in zip(transcript.asked, sums, other_sums, strict=True):
            assert distance(*both) <= asked.noise.sensitivity, unit


def test_a_carried_folder_has_the_same_names_and_bytes_whatever_the_rows(transcript, tmp_path):
    def carried(name, rows):
        transcript(rows, carried=tmp_path / name)
        return {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}

    assert carried("one", USUAL[:1]) == carried("all", [*USUAL, *ROWS.values()]) != {}


@pytest.mark.parametrize(
    ("mean", "deviation", "answered"), [(1999, 1e-300, True), (1.1, 1e9, False), (1e9, 1, False)]
)
def test_whether_a_scale_is_refused_depends_on_the_bounds_alone(
    transcript, mean, deviation, answered
):
    def tamper(kind, data):
        if kind != provider_pb2.DOWNLOAD_QUESTIONS:
            return data
        *earlier, last = pb.Questions.FromString(data).questions
        last = pb.Question.FromString(last)
        last.figures[0], last.figures[len(transcript.terms.features)] = mean, deviation
        return pb.Questions(questions=[*earlier, last.SerializeToString()]).SerializeToString()

    first, other = (transcript(rows, tamper)[0] for rows in (USUAL[:1], [*USUAL, ROWS["far out"]]))
    assert other == first
    assert sum(rpc == "Submit" for rpc, _, _ in first) == len(transcript.asked) - 2 + answered
    declines = [data for rpc, _, data in first if rpc == "Decline"]
    reasons = [provider_pb2.DeclineRequest.FromString(data).reason for data in declines]
    assert reasons == ([] if answered else [outbox.UNSAID])
