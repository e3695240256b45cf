"""No page has the name of a term, an option or a step of the protocol."""

import ast
from pathlib import Path

import pytest

from fedvol.console.plain import plain
from fedvol_core.protocol.phases import Phase
from fedvol_core.wording import results
from fedvol_protos import provider_pb2 as pb
from tests.console.parts import Page, address, technical_words
from tests.core.prediction.tasks import tables_of

PRIVATE = {"epsilon": 3}
DOCUMENTS = ("/report", "/0/statement")  # slow to make, so each is read once


def pages_of(manager, study, with_documents=False):
    """Every page that links lead to from the study's, but those about its other providers."""
    found, waiting = {}, [address(study), "/"]
    while waiting:
        if (path := waiting.pop()) in found or (path.endswith(DOCUMENTS) and not with_documents):
            continue
        found[path] = answer = manager.open(path)
        if answer.mimetype == "text/html":
            yield (page := Page(answer))
            links = (link["href"].partition("#")[0] for link in page.html.select("a[href^='/']"))
            waiting += [
                to for to in links if "?" not in to and ("/providers/" not in to or "/0" in to)
            ]


@pytest.mark.parametrize(
    "settings",
    [PRIVATE, {"match_cells": False}, PRIVATE | {"target": "x4"}, {"target": "x4", "judge": "p3"}],
    ids=["private", "trusted", "private prediction", "trusted prediction"],
)
def test_every_page_of_a_study_speaks_plainly_at_every_step(world, manager, settings):
    tables = tables_of(600, 500, 400, 300)
    tables["p0"][:, 0] *= 30  # for a flag
    study = world.study(tables, review=True, budget="100", enrol_by="2099-01-01", **settings)
    seen, pages = set(), []
    while study.phase < Phase.REVIEW:
        if (step := (study.phase, study.status.providers[0].stage)) not in seen:
            seen.add(step)
            pages += pages_of(manager, study)
        world.work() if study.phase.is_work else study.step(study.due()[0])
    pages += pages_of(manager, study, with_documents=True)
    world.operator.publish("test")
    pages += pages_of(manager, study)
    pages.append(manager.submit(manager.get(address(study, "/choose")), pick="2"))
    assert len(seen) > 3 and sum(page.path.endswith(DOCUMENTS) for page in pages) == 2
    assert {
        page.path: words for page in pages if (words := technical_words(page.response.data))
    } == {}


def test_a_sites_reason_for_declining_is_shown_without_its_options(world, manager):
    study, reason = world.study(), "This study is not private. Pass --trust-coordinator to agree."
    study.calls("a").decline(pb.DeclineRequest(reason=reason), study.invitations["a"].token)
    page = manager.get(address(study))
    assert "This study is not private." in page.text and technical_words(page.response.data) == []
    page = manager.get(address(study, "/providers/0"))
    assert "This study is not private." in page.text and technical_words(page.response.data) == []


def test_no_warning_or_flag_names_an_option_a_command_or_a_term():
    """Pages show them whole. Most are rare, so their wording is read and not provoked."""
    phrases = [
        node.value
        for file in Path(results.__file__).parent.glob("[a-z]*.py")
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.Constant) and " " in str(node.value)
    ]
    assert len(phrases) > 100
    assert [phrase for phrase in phrases if technical_words(f"<body>{phrase}")] == []


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("It is ambiguous. Pass --sheet NAME.", "It is ambiguous."),
        ("It is thin. Leave one out, or set components = 3.", "It is thin. Leave one out."),
        ("It lost rows. `fedvol check` names them. Ask it.", "It lost rows. Ask it."),
        ("Its retention_days are up.", "Its retention days are up."),
        ('A slip. See "a_b. Pass --c".', 'A slip. See "a_b. Pass --c".'),
        ("Unclear. Write F = fully alert.", "Unclear. Write F = fully alert."),
    ],
)
def test_technical_advice_goes_and_the_cause_and_users_words_stay(message, shown):
    assert plain(message) == shown
