"""A coordinator's folder, backup and invitations from each release open whole."""

import json
import sqlite3
from contextlib import closing

import pytest

import fedvol
from fedvol.api.study_file import settings_from
from fedvol_client.session.invitation import read_invitation
from fedvol_core.protocol.phases import Phase
from fedvol_core.terms import parse_terms
from fedvol_io.access import read_access, read_credential
from fedvol_server.storage.backup import back_up
from tests.faults.world import World


def test_a_store_lists_every_study_with_the_terms_of_its_invitations(release):
    names = sorted(folder.name for folder in (release / "invitations").iterdir())
    with closing(World(release)) as world:
        assert sorted(study.name for study in world.operator.studies()) == names
        for name in names:
            status = world.operator.status(name)
            invitations = map(read_invitation, sorted(release.glob(f"invitations/{name}/*")))
            assert [(one.provider, one.terms) for one in invitations] == [
                (provider.name, status.terms) for provider in status.providers
            ]
            assert status.terms.to_stored() | json.loads(status.terms_json) == (
                status.terms.to_stored()
            )


@pytest.mark.parametrize("folder", ["coordinator", "backup"])
def test_a_store_and_its_backup_give_every_result_as_it_was(modes, folder):
    phases = json.loads((modes / "phases.json").read_text())
    saved = sorted(modes.glob("results/*.json"))
    assert len(saved) == 11
    with closing(World(modes)) as world:
        world.restart(modes / folder)
        for path in saved:
            assert world.operator.status(path.stem).phase is Phase[phases[path.stem]]
            result, then = (
                world.operator.result(path.stem),
                fedvol.Result.from_json(path.read_text()),
            )
            assert (result.providers, result.warnings) == (then.providers, then.warnings)


def test_an_operators_credential_opens(modes):
    assert read_credential(modes / "operator.credential").credential == (
        read_access(modes / "coordinator").credential
    )


def test_a_draft_keeps_every_term_that_it_names(modes):
    drafts = sorted(modes.glob("drafts/*.toml"))
    assert len(drafts) == 3
    for path in drafts:
        named = settings_from(path, {})
        if "merge_radius" in named:  # the upgrade step for terms that only exact summaries can meet
            with pytest.raises(fedvol.InputError, match="trust_coordinator = true"):
                parse_terms(named)
            named = {**named, "trust_coordinator": True}
        resolved = parse_terms(named).to_mapping()
        assert {key: resolved[key] for key in named} == named


def test_a_backup_keeps_format_1_and_a_start_gives_every_row_a_checksum(modes):
    def version(folder):
        with closing(sqlite3.connect(folder / "store.sqlite")) as db:
            return db.execute("PRAGMA user_version").fetchone()[0]

    studies = back_up(modes / "coordinator", modes / "before")
    World(modes).close()
    assert back_up(modes / "coordinator", modes / "after") == studies
    assert (version(modes / "before"), version(modes / "after")) == (1, 2)
    assert "checksum" in json.loads((modes / "after" / "identity.json").read_text())
