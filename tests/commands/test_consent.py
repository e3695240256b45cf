"""What a provider can see and decide before, while and after its data is summarised."""

import json
import os
import stat
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fedvol as api
from fedvol.analysis.preflight import preflight
from fedvol.render.disclosure.leaving import what_leaves_each_site
from fedvol_client.loaded import load
from fedvol_client.transport.link import GrpcLink
from fedvol_core.errors import InputError
from fedvol_core.terms import parse_terms
from fedvol_protos.operator_pb2 import STAGE_ENROLLED, STAGE_INVITED, STAGE_LEFT
from tests.support import fedvol, gaussian_tables, trusted_terms, write_csv


def join(study, name, *options, **how):
    options += ("--no-wait", "--trust-coordinator")
    return fedvol("join", study.invitations[name], study.files[name], *options, **how)


def test_nothing_is_sent_until_the_user_agrees(study):
    assert "pass --yes" in join(study, "a", status=2).stderr
    screen = " ".join(join(study, "a", input="n\n", status=1).stderr.split())
    for phrase in ("What leaves", "correlations", "not differential privacy", "200 rows read"):
        assert phrase in screen
    assert study.federation._operator.status("pilot").providers[0].last_seen == 0

    assert 'Waiting for "b" and "c" to enrol' in join(study, "a", input="y\n").stderr
    assert study.stages()["a"] == STAGE_ENROLLED


def test_the_consent_screen_says_that_a_targets_moments_leave(make_study):
    study = make_study(utility="prediction", target="x3")
    screen = " ".join(join(study, "a", input="n\n", status=1).stderr.split())
    assert 'The target "x3" leaves in the same way: its mean, its spread' in screen


def test_a_heavily_clipped_column_needs_its_own_yes(make_study):
    study = make_study(column={"x2": {"max": 0}})
    screen = " ".join(join(study, "a", input="n\n", status=1).stderr.split())
    assert '"x2"' in screen.split("Warning:")[-1]
    assert "Go on with so many values clipped?" in screen and "Join on" not in screen
    assert study.stages()["a"] == STAGE_INVITED


def test_a_dry_run_sends_nothing_and_writes_a_page_without_secrets(make_study, tmp_path):
    study = make_study(name="<script>pilot")
    join(study, "a", "--dry-run", cwd=tmp_path)
    page = (tmp_path / "a-disclosure.html").read_text(encoding="utf-8")
    for phrase in ("What leaves", "Who learns what", "Limits", "12 numbers", "&lt;script&gt;pilot"):
        assert phrase in page
    assert "<script>" not in page
    assert json.loads(study.invitations["a"].read_text())["token"] not in page
    assert study.federation._operator.status(study.name).providers[0].last_seen == 0
    assert not Path(os.environ["FEDVOL_STATE"]).exists()


def test_review_shows_each_message_and_stops_where_the_user_says(study):
    study.step("b", "c")
    shown = join(study, "a", "--yes", "--review", input="y\ny\nn\n", status=1).stderr
    assert [line.split()[3] for line in shown.splitlines() if line.startswith("About to send")] == [
        "enrolment,",
        "key,",
        "cells,",
    ]
    assert repr(float(study.tables["a"][:, 0].mean()))[:10] in shown
    assert study.stages()["a"] == STAGE_ENROLLED
    assert "cells to" not in fedvol("audit", study.invitations["a"]).stdout
    assert study.finish()


def test_the_audit_log_holds_every_message_that_was_sent(study, monkeypatch):
    sent, call = [], GrpcLink.call

    def recording(link, rpc, secret, request, response):
        if rpc.endswith("Enrol"):
            sent.append(request.enrolment.SerializeToString())
        elif rpc.endswith("Submit"):
            sent.append(request.chunk.data)
        else:
            assert len(request.SerializeToString()) < 8
        return call(link, rpc, secret, request, response)

    monkeypatch.setattr(GrpcLink, "call", recording)
    study.finish()
    logs = json.loads(fedvol("audit", "--json").stdout)
    logged = [Path(log["folder"], m["file"]).read_bytes() for log in logs for m in log["messages"]]
    assert sorted(logged) == sorted(sent)
    assert len(sent) == 10

    text = fedvol("audit", study.invitations["c"], "--full").stdout
    assert "Rows: 80\n    Cells: 80\n" in text
    assert "Each cell's token (80)" in text and "Gram matrices" in text
    assert ' 80 "x2"\n' in text
    assert "Rows: 200" not in text


def test_all_providers_and_the_operator_see_one_roster_fingerprint(study):
    study.step("a", "b", "c")
    status = fedvol("study", "status", "pilot", "--state", study.federation.state, "--json")
    assert json.loads(status.stdout)["roster_fingerprint"] in join(study, "a").stderr


def test_a_wrong_provider_key_blocks_the_study_until_it_is_mended(study, tmp_path):
    right, wrong = tmp_path / "right.key", tmp_path / "wrong.key"
    for key in (right, wrong):
        fedvol("keygen", key)
    fedvol("keygen", right, status=2)
    study.step("a", "b", "c", provider_key=right)
    for key in (wrong, None):
        with pytest.raises(api.InputError, match="provider key"):
            study.step("a", provider_key=key)
    status = study.federation._operator.status("pilot")
    assert status.blocked
    assert "provider key" in status.providers[0].declined
    study.finish(provider_key=right)
    assert study.federation.result("pilot").shares == pytest.approx(
        api.simulate(study.tables, trust_coordinator=True).shares
    )


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_secrets_are_readable_by_their_owner_alone_and_never_printed(study, tmp_path):
    fedvol("keygen", key := tmp_path / "provider.key")
    done = join(study, "a", "--yes", "--provider-key", key)
    printed = done.stdout + done.stderr + fedvol("audit", "--full").stdout
    [state] = Path(os.environ["FEDVOL_STATE"]).glob("*/state.json")
    for path in (key, state, study.invitations["a"], *study.federation.state.glob("*.json")):
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
    record = json.loads(state.read_text())
    token = json.loads(study.invitations["a"].read_text())["token"]
    for secret in (token, key.read_text().strip(), record["credential"], record["signing_key"]):
        assert secret not in printed


@pytest.mark.parametrize("width", [6, 5], ids=["the same columns", "others"])
def test_a_table_a_few_rows_from_one_that_was_sent_is_refused(make_study, width):
    def first_columns(tables):
        return {name: rows[:, :width] for name, rows in tables.items()}

    tables = gaussian_tables(400, 100, columns=6)
    make_study(tables, name="first").step("a")
    grown = tables | {"a": np.vstack([tables["a"], tables["b"][:3]])}
    second = make_study(first_columns(grown), name="second")
    refusal = join(second, "a", "--yes", status=2).stderr
    assert 'sent to "first"' in refusal and "a private study" in refusal
    assert second.stages()["a"] == STAGE_INVITED

    make_study(first_columns(tables), name="same").step("a")
    make_study(first_columns(gaussian_tables(400, 100, columns=6, seed=1)), name="new").step("a")
    make_study(first_columns(grown), name="private", epsilon=3).step("a")


@pytest.mark.parametrize("change", ["a bound", "other names", "copies"])
def test_a_small_change_of_terms_or_copies_hides_no_near_repeat(make_study, change):
    tables = gaussian_tables(400, 100)
    make_study(tables, name="first").step("a")
    renamed = {f"y{n}": {"aliases": [f"x{n}"]} for n in (1, 2, 3)}
    settings = {
        "a bound": {"column": {"x2": {"min": -0.5, "max": 0.5}}},
        "other names": {"columns": [*renamed], "column": renamed},
    }.get(change, {})
    rows = np.vstack(
        [tables["a"][1:], tables["a"][1:26] if change == "copies" else np.empty((0, 3))]
    )
    second = make_study(tables | {"a": rows}, name="second", **settings)
    with pytest.raises(InputError, match="only a few rows"):
        second.step("a")


def test_a_damaged_tally_lets_no_near_repeat_through(make_study, tmp_path):
    tables = gaussian_tables(400, 100)
    make_study(tables, name="first").step("a", state=tmp_path / "state")
    (tally,) = tmp_path.glob("state/*/tally-*")
    tally.write_bytes(b"\x7f" + tally.read_bytes()[1:])
    second = make_study(tables | {"a": tables["a"][1:]}, name="second")
    with pytest.raises(InputError, match="only a few rows"):
        second.step("a", state=tmp_path / "state")


def test_unrelated_tables_that_hold_nearly_every_possible_row_are_both_sent(make_study):
    random = np.random.default_rng(0)
    for name, rows in (("first", 500), ("second", 800)):
        tables = {site: random.integers(5, size=(rows, 3)) * 1.0 for site in "ab"}
        (study := make_study(tables, name=name)).step("a")
        assert study.stages()["a"] != STAGE_INVITED


def test_equal_samples_of_one_column_are_not_taken_for_one_table(make_study):
    study = make_study(gaussian_tables(*[40] * 12, columns=1))
    study.step(*study.tables)
    assert STAGE_INVITED not in study.stages().values()


@pytest.mark.parametrize(
    ("settings", "said", "unsaid"),
    [
        ({}, ["epsilon 3", "not zero", "several rows", "fingerprint"], ["exact", "a code"]),
        ({"epsilon": 9, "person": "id"}, ["one person", "promises little"], ["several rows"]),
        ({"trust_coordinator": True}, ["work out some rows", "in common"], ["differential"]),
        (
            {"trust_coordinator": True, "match_cells": False},
            ["personal data", "a code"],
            ["in common"],
        ),
    ],
)
def test_a_manager_is_told_what_leaves_under_these_terms(settings, said, unsaid):
    terms = parse_terms({"name": "s", "providers": ["a", "b"], "columns": ["x"]} | settings)
    text = " ".join(what_leaves_each_site(terms))
    assert [words for words in said + unsaid if words in text] == said


def test_the_paragraph_that_stands_alone_says_that_a_refusal_is_not_covered():
    terms = parse_terms({"name": "s", "providers": ["a", "b"], "columns": ["x"]})
    assert "does not cover whether a site joins, refuses" in what_leaves_each_site(terms)[0]


def test_yes_is_not_enough_for_a_study_that_is_not_private(study):
    done = fedvol("join", study.invitations["a"], study.files["a"], "--yes", status=2)
    assert "pass --trust-coordinator" in done.stderr
    with pytest.raises(api.InputError, match="trust_coordinator=True"):
        study.step("a", trust_coordinator=False)
    assert study.federation._operator.status("pilot").providers[0].last_seen == 0
    study.step("a")
    assert study.step("a", trust_coordinator=False) == [None]  # once enrolled, a site carries on


def test_a_table_that_one_cell_dominates_needs_a_second_yes(make_study):
    tables = gaussian_tables(60, 2000, 2000)
    tables["a"][0, 0] = 18  # farther out, it would stand alone and be withheld
    study = make_study(tables)
    study.step("b", "c")
    assert "over half" in join(study, "a", input="y\nn\n", status=1).stderr
    assert study.stages()["a"] == STAGE_ENROLLED


def test_the_study_goes_on_without_a_provider_that_leaves(study):
    fedvol("leave", study.invitations["c"], "--yes", status=2)
    assert study.stages()["c"] == STAGE_INVITED
    study.step("a", "b", "c")
    fedvol("leave", study.invitations["c"], "--yes")
    assert study.stages()["c"] == STAGE_LEFT

    mean = np.float64(study.tables.pop("c")[:, 0].mean()).tobytes()[2:]
    assert not any(mean in path.read_bytes() for path in study.federation.state.glob("store*"))
    study.finish()
    result = study.federation.result("pilot")
    assert result.removed == ("c",)
    assert result.shares == pytest.approx(api.simulate(study.tables, trust_coordinator=True).shares)


def test_check_accounts_for_every_row(tmp_path):
    random = np.random.default_rng(0)
    rows = np.c_[random.normal(120, 25, 200), random.normal(50, 5, 200), np.zeros(200)]
    rows[0, 0], rows[1:4, 1], rows[4:6, 2], rows[6, 1] = 950, np.nan, 1, 99
    file = write_csv(tmp_path / "site.csv", np.vstack([rows, rows[-10:]]))
    terms = tmp_path / "study.toml"
    terms.write_text(
        'trust_coordinator = true\ncolumns = ["x1", "x2", "x3"]\n[column.x2]\nmax = 80\n'
    )

    checked = json.loads(fedvol("check", file, "--study", terms, "--json").stdout)
    counts = {"rows_read": 210, "rows_dropped": 3, "rows_withheld": 2, "rows": 205}
    assert counts.items() <= checked.items()
    assert (checked["clipped"], checked["withheld_for"]) == ({"x2": 1}, ["x3"])
    assert 195 == checked["distinct_rows"] >= checked["cells"] > 100
    text = fedvol("check", file, "--study", terms).stdout
    assert "950" in text
    assert "The terms can be met" in text

    terms.write_text('trust_coordinator = true\ncolumns = ["x1", "x2"]\nmin_group = 500\n')
    assert "would do" in fedvol("check", file, "--study", terms, status=2).stderr


def test_terms_drafted_from_a_sample_run(study, tmp_path):
    terms = tmp_path / "drafted.toml"
    fedvol("study", "init", study.files["a"], "--output", terms, "--for-payment")
    fedvol("study", "init", study.files["a"], "--output", terms, status=2)
    result = api.simulate(study.files, terms, budget="100.00")
    assert (result.terms["epsilon"], result.terms["max_influence"]) == (3, 0.25)
    assert not any("budget" in warning for warning in result.warnings)


def test_guesses_and_strays_are_shown_before_consent_and_kept_off_the_page(study, tmp_path):
    rows = "".join(f"{50 + row % 20}%,{row / 4},{row % 7}\n" for row in range(99))
    study.files["a"].write_text(f"x1,x2,x3\n{rows}55%,98765.5,1\n")
    screen = " ".join(join(study, "a", input="n\n", status=1).stderr.split())
    assert "Assumed: In" in screen
    assert "one value, 98765.5," in screen
    assert "12% is read as 12" in join(study, "a", "--dry-run", cwd=tmp_path).stderr
    page = (tmp_path / "a-disclosure.html").read_text(encoding="utf-8")
    assert "2 remarks" in page
    assert "98765" not in page


def test_python_warns_of_the_strays_that_the_command_shows(study):
    rows = study.tables["a"].copy()
    rows[0, 1] = 98765.5
    with pytest.warns(UserWarning) as caught:
        api.join(study.invitations["a"], rows, wait=False, trust_coordinator=True)
    assert any("one value, 98765.5," in str(warning.message) for warning in caught)


def test_a_disclosure_page_is_replaced_in_one_step_and_never_written_into(study, tmp_path):
    page, filed = tmp_path / "a-disclosure.html", tmp_path / "filed.html"
    earlier = "<!doctype html>\n<!-- fedvol disclosure -->\nThe earlier page"
    page.write_text(earlier)
    filed.hardlink_to(page)
    join(study, "a", "--dry-run", cwd=tmp_path)
    assert "What leaves" in page.read_text(encoding="utf-8")
    assert filed.read_text(encoding="utf-8") == earlier


def test_joining_again_with_a_mended_file_is_refused(study):
    join(study, "a", "--yes")
    state, folder = study.federation.state, study.invitations["a"].parent
    fedvol("study", "invite", "pilot", "a", "--state", state, "--invitations", folder / "again")
    study.invitations["a"] = folder / "again" / "a.invite"
    assert "Join on these" in join(study, "a", input="n\n", status=1).stderr
    write_csv(study.files["a"], study.tables["a"][1:])
    assert 'sent to "pilot"' in join(study, "a", "--yes", status=2).stderr


def test_a_damaged_folder_does_not_hide_the_audit_of_another(study):
    for name in "ab":
        join(study, name, "--yes")
    next(Path(os.environ["FEDVOL_STATE"]).glob("pilot-a-*/terms.json")).unlink()
    done = fedvol("audit", status=1)
    assert "Provider: b" in done.stdout
    assert "pilot-a-" in done.stderr


def examined(table, **settings):
    terms = trusted_terms({"name": "pilot", "columns": list(table.columns), **settings})
    with load([table], terms, api.ReadOptions(), "site") as loaded:
        return preflight(loaded, "site")


def test_strays_among_dates_and_logarithms_are_quoted_as_written():
    days = [f"2021-03-{1 + row % 28:02}" for row in range(99)]
    table = pl.DataFrame({"seen": [*days, "1900-01-01"], "price": [*range(100, 199), 5_000_000]})
    kinds = {"seen": {"kind": "date", "real_values": ["1900-01-01"]}, "price": {"transform": "log"}}
    *_, seen, price = examined(table, column=kinds).warnings
    assert "1900-01-01, far from the rest, which run from 2021-03-01 to 2021-03-28" in seen
    assert "5000000, far from the rest, which run from 100 to 198" in price


def test_check_warns_if_merging_leaves_a_rare_value_in_one_row():
    rows = np.c_[np.random.default_rng(0).normal(size=(300, 2)), np.zeros(300)]
    rows[:8] = [[1 + row / 100, 0, 1] for row in range(8)]
    table = pl.DataFrame(rows, schema=["age", "weight", "rare"])
    assert any("merge_radius" in risk for risk in examined(table, merge_radius=0.4).risks)
    rows[:8, 0] = np.linspace(-2, 2, 8)
    assert not examined(pl.DataFrame(rows, schema=table.columns), merge_radius=0.4).risks
