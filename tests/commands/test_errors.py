"""Each mistake gets one clear message, and costs nothing: the study can still finish."""

import json
import socket

import pytest

import fedvol as api
from fedvol_protos.operator_pb2 import STAGE_INVITED
from tests.support import fedvol, write_csv


def error_of(*arguments, status=2):
    done = fedvol(*arguments, status=status)
    errors = [line for line in done.stderr.splitlines() if line.startswith("Error: ")]
    assert len(errors) == 1
    assert not done.stdout
    return errors[0]


def test_faulty_files_do_not_use_up_the_invitation(study, tmp_path):
    def join(file):
        return error_of("join", study.invitations["a"], file, "--yes", "--trust-coordinator")

    text = study.files["a"].read_text()
    (renamed := tmp_path / "renamed.csv").write_text(text.replace("x2", "x2(£)"), encoding="utf-8")
    (wordy := tmp_path / "wordy.csv").write_text(text + "1.5,lots,2.5\n")

    assert "nowhere.csv" in join(tmp_path / "nowhere.csv")
    assert '--rename "x2(£)=x2"' in join(renamed)
    message = join(wordy)
    assert all(part in message for part in ("wordy.csv", "202", '"x2"', '"lots"'))
    assert study.stages()["a"] == STAGE_INVITED
    assert study.finish()


def test_too_few_rows_decline_with_the_min_group_that_would_do(study, tmp_path):
    few = write_csv(tmp_path / "few.csv", study.tables["a"][:12])
    assert "Nothing was sent" in error_of(
        "join", study.invitations["a"], few, "--trust-coordinator"
    )
    assert "min_group = 12 would do" in error_of(
        "join", study.invitations["a"], few, "--yes", "--trust-coordinator"
    )

    status = ["study", "status", "pilot", "--state", study.federation.state]
    assert "blocked" in fedvol(*status).stdout
    assert "too few" in json.loads(fedvol(*status, "--json").stdout)["providers"][0]["declined"]
    assert study.finish()


def test_terms_below_the_default_min_group_need_the_users_word(make_study):
    study = make_study(min_group=10)
    for accepted in (None, 11):
        with pytest.raises(api.InputError, match="--accept-min-group 10"):
            study.step("a", accept_min_group=accepted)
    assert study.finish(accept_min_group=10)


def test_an_unknown_key_suggests_the_nearest(study, tmp_path):
    (terms := tmp_path / "study.toml").write_text('name = "s"\ncolumns = ["x1"]\nomgea = 0.2\n')
    create = ["study", "create", terms, "--state", study.federation.state]
    assert 'Did you mean "omega"?' in error_of(*create)
    assert 'Did you mean "omega"?' in error_of("simulate", *study.files.values(), "--study", terms)
    with pytest.raises(api.InputError, match='Did you mean "omega"'):
        api.simulate(study.tables, omgea=0.2)


def test_a_used_invitation_is_refused_and_its_first_user_carries_on(study, tmp_path):
    study.step("a")
    again = [
        "join",
        study.invitations["a"],
        study.files["a"],
        "--yes",
        "--trust-coordinator",
        "--state",
        tmp_path / "other",
    ]
    assert "already been used" in error_of(*again, status=1)
    assert study.finish()


def test_an_unreachable_coordinator_is_named(study, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        text = study.invitations["a"].read_text().replace(study.federation.address, address)
        (invite := tmp_path / "a.invite").write_text(text)
        message = error_of(
            "join", invite, study.files["a"], "--yes", "--trust-coordinator", status=1
        )
    assert f"Cannot reach the coordinator at {address}" in message
    assert study.finish()


def test_one_file_or_two_of_one_name_cannot_be_simulated(study):
    assert "at least two providers" in error_of("simulate", study.files["a"])
    assert "NAME=FILE" in error_of("simulate", study.files["a"], study.files["a"])


def test_with_json_standard_output_is_the_result_alone(study):
    files = [f"{name}={path}" for name, path in reversed(study.files.items())]
    result = json.loads(fedvol("simulate", *files, "--json", "--check", "--omega", "0.05").stdout)
    assert [provider["name"] for provider in result["providers"]] == ["c", "b", "a"]
    assert result["terms"]["omega"] == 0.05
    assert result["check"]["largest_difference"] < 1e-3


def test_python_hears_of_columns_left_out_and_of_assumed_readings(study, tmp_path):
    text = study.files["a"].read_text()
    (misspelt := tmp_path / "misspelt.csv").write_text(text.replace("x3", "x33"))
    with pytest.warns(UserWarning, match='"x3".*not in every file'):
        api.simulate(study.files | {"a": misspelt})
    (percent := tmp_path / "percent.csv").write_text(text.replace("\n", "%\n").replace("x3%", "x3"))
    with pytest.warns(UserWarning, match="--percent"):
        api.simulate(study.files | {"a": percent})


def test_python_arguments_of_the_wrong_kind_are_refused(study):
    with pytest.raises(api.InputError, match="by name"):
        api.simulate(dict(enumerate(study.tables.values())))
    with pytest.raises(api.InputError, match="ReadOptions"):
        api.simulate(study.tables, reading={"decimal": ","})


def test_a_saved_result_is_shown_as_such_unless_the_user_asks_again(study):
    study.finish()
    study.federation._operator.delete("pilot")
    join = ["join", study.invitations["a"], study.files["a"], "--trust-coordinator"]
    assert "saved earlier" in fedvol(*join).stderr
    assert "does not know" in error_of(*join, "--again", status=1)


def test_serve_refuses_an_address_that_is_no_dask_scheduler(tmp_path):
    serve = ["serve", "--state", tmp_path, "--listen", "127.0.0.1:0"]
    assert "tcp://" in error_of(*serve, "--dask", "http://127.0.0.1:1")
