from contextlib import ExitStack

import pytest

from tests.console.parts import Visitor, console_of
from tests.faults.world import World


@pytest.fixture
def keep():
    """Enters a context manager for the rest of the test."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def page(browser):
    from tests.console.browsing import tab_in  # only these tests need Playwright

    with tab_in(browser) as tab:
        yield tab


@pytest.fixture
def world(tmp_path):
    made = World(tmp_path)
    yield made
    made.close()


@pytest.fixture
def app(world):
    return console_of(world)


@pytest.fixture
def manager(app):
    """Someone who has logged in."""
    return Visitor(app).log_in()
