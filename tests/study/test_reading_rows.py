"""What an honest operator can read of single rows under the aggregate release.

Each reading uses only the messages that one provider sent. It is first shown to work where the
protection is absent, so that its failure means something.
"""

from contextlib import closing
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from fedvol_client.loaded import load
from fedvol_client.participant import Participant
from fedvol_client.reading import ReadOptions
from fedvol_client.session.user import User
from fedvol_client.transport.calls import Calls
from fedvol_client.trusted.placing import discretise
from fedvol_core.protocol.keys import derive_keys
from fedvol_core.protocol.phases import Phase
from fedvol_core.trusted import codec
from fedvol_core.trusted.disclosure import settle
from fedvol_core.utilities import utility_of
from fedvol_core.utilities.scale import pooled_scale
from fedvol_protos import documents_pb2 as pb
from tests.faults.world import World
from tests.support import gaussian_tables, ledger_of, trusted_terms

HOUSE = ["price", "sqft_living", "sqft_above", "sqft_basement", "lat", "long"]
PATIENT = ["age", "trestbps", "chol", "thalach", "oldpeak"]


def received(folder, frames, **settings):
    """The moments and the summed Gram matrix that provider "a" sends, and the pooled scale."""
    with closing(World(folder)) as world:
        study = world.study(frames, **settings)

        def client(name, user=None, link=None):
            table = load([frames[name]], study.terms, ReadOptions(), name).table
            invitation, transport = study.invitations[name], Calls(link or world)
            return Participant(invitation, table, study.state(name), transport, User())

        study.client = client
        study.reach(Phase.VALUING)
        width = len(study.terms.features)

        def sent(name, kind, content):
            return content.FromString(pb.Signed.FromString(study.sent(name, kind)).payload)

        moments = [codec.read_moments(sent(n, "enrolment", pb.Enrolment), width) for n in frames]
        gram = codec.read_blocks(sent("a", "blocks", pb.BlockList), width)[1].sum(axis=0)
    return moments[0], gram, pooled_scale(moments)


@pytest.fixture(scope="module")
def houses(data):
    frame = pl.read_csv(data / "king_county/kc_house_data.csv", infer_schema_length=None)
    return frame.select(pl.col(HOUSE).cast(pl.Float64))[:3_000]


@pytest.fixture(scope="module")
def patients(data):
    path = data / "heart_disease/processed.cleveland.data"
    return pl.DataFrame(np.loadtxt(path, delimiter=",", usecols=[0, 3, 4, 7, 9]), schema=PATIENT)


@pytest.mark.parametrize("sales", [1, 2])
def test_a_house_with_a_typo_can_no_longer_be_read(houses, tmp_path, monkeypatch, sales):
    house = houses[100].with_columns(pl.col("sqft_living") + 10)
    resold = [house.with_columns(pl.col("price") * (1 + 0.002 * sale)) for sale in range(sales)]
    frames = {"a": pl.concat([houses[101:2_000], *resold]), "b": houses[2_000:]}

    def error(name):
        _, gram, scale = received(tmp_path / name, frames, columns=HOUSE, omega=0.001)
        # Every other house is at right angles to this direction.
        pattern = np.array([0, 1, -1, -1, 0, 0]) * scale.deviation
        z = gram @ pattern / (10 * sales)
        return np.abs((z * scale.deviation + scale.mean) / house.to_numpy()[0] - 1)[0]

    assert error("with the rule") > 0.1
    monkeypatch.setattr("fedvol_core.trusted.leverage.Spread.alone", lambda self: [])
    assert error("without it") < 0.02


def test_a_patient_with_five_visits_can_be_read_unless_people_are_counted(patients, tmp_path):
    others = patients.with_columns(id=pl.int_range(pl.len()), rare=pl.lit(0.0))
    planted = np.array([[31, 181, 402, 99, 5.1]]) + np.arange(-2, 3)[:, None] * [0, 3, 9, 4, 0]
    visits = pl.DataFrame(planted, schema=PATIENT).with_columns(
        id=pl.lit(999, pl.Int64), rare=pl.lit(1.0)
    )
    frames = {"a": pl.concat([others[:200], visits]), "b": others[200:]}

    def reading(name, **settings):
        """The mean of the rows in the rare class, or None if the messages show no such rows."""
        columns = [*PATIENT, "rare"]
        moments, gram, scale = received(tmp_path / name, frames, columns=columns, **settings)
        count = moments.count[-1] * moments.mean[-1]
        if not (count or gram[-1].any()):
            return None
        sums = moments.count * (moments.mean - scale.mean) / scale.deviation
        rare_sums = gram[-1] * scale.deviation[-1] + scale.mean[-1] * sums
        return (rare_sums / count * scale.deviation + scale.mean)[:-1]

    assert reading("rows") == pytest.approx(planted.mean(axis=0), rel=0.01)
    assert reading("people", person="id") is None


def test_two_studies_one_patient_apart_still_give_that_patient_away(patients, tmp_path):
    """This is the limit that the consent screen states. Only noise removes it."""
    sums = []
    for count in (200, 199):
        frames = {"a": patients[:count], "b": patients[200:]}
        moments, _, _ = received(tmp_path / str(count), frames, columns=PATIENT)
        sums.append(moments.count * moments.mean)
    assert sums[0] - sums[1] == pytest.approx(patients.to_numpy()[199], abs=1e-6)


def test_a_block_in_which_one_cell_breaks_a_pattern_is_folded(houses):
    typos = (pl.int_range(pl.len()) < 12) * 10  # enough for the whole table to hide each
    frame = houses[:400].with_columns(pl.col("sqft_living") + typos)
    terms = trusted_terms({"name": "test", "columns": HOUSE, "omega": 0.01})
    table = load([frame], terms, ReadOptions(), "a").table
    scale, keys = pooled_scale([table.moments]), derive_keys(b"secret", b"", b"")
    grid = discretise(table, scale, keys)
    # A plan that asks for one of those houses among 99 others.
    asked = load([frame[11:111]], replace(terms, min_group=1), ReadOptions(), "a").table
    tokens = {token.tobytes() for token in discretise(asked, scale, keys).cells.tokens}
    plan = np.array([token.tobytes() in tokens for token in grid.cells.tokens], dtype=np.uint16)
    assert (table.withheld, plan.sum()) == (0, 100)
    assert settle(grid.planned(plan), terms.min_group).max() + 1 == 1


def test_the_site_hears_which_columns_made_a_row_stand_alone(houses):
    frame = houses.with_columns(pl.col("sqft_living") + (pl.int_range(pl.len()) == 5))
    loaded = load([frame], trusted_terms({"name": "test", "columns": HOUSE}), ReadOptions(), "a")
    assert loaded.table.withheld == 1
    assert loaded.table.withheld_for == ("sqft_living", "sqft_above", "sqft_basement")


@pytest.mark.parametrize("judge", ["peers", "a"])
def test_a_row_that_alone_climbs_a_ramp_cannot_be_read(judge):
    tables = gaussian_tables(400, 400, 400)
    tables["a"][:, 0] = np.random.default_rng(1).uniform(-3, -1, 400)
    tables["a"][0] = [-0.3, 0.5, 1.234]  # just above the pooled mean, and otherwise ordinary

    def reading(**settings):
        """That row's target, or None if the ramp that it climbs shows nothing."""
        ledger = ledger_of(tables, utility="prediction", target="x3", judge=judge, **settings)
        gram = ledger.blocks.gram[ledger.blocks.owner == 0].sum(axis=0)
        names = utility_of(ledger.terms).features_of(len(gram)).names
        ramp = next(at for at, name in enumerate(names) if name.startswith("x1 from 0 "))
        climbed = gram[ramp] + gram[0] / 2  # all other rows are at the ramp's foot, which is -½
        if abs(climbed[0]) < 1e-9:
            return None
        return climbed[-1] / climbed[0] * ledger.scale.deviation[-1] + ledger.scale.mean[-1]

    assert reading(min_group=1) == pytest.approx(1.234)
    assert reading() is None
