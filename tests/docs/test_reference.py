"""The reference pages say what the code does."""

import pytest

from tests.docs.reference import pages


@pytest.mark.parametrize("name", ["commands.md", "python.md"])
def test_a_reference_page_is_what_the_code_gives(name):
    ((path, page),) = [(path, page) for path, page in pages().items() if path.name == name]
    assert path.read_text(encoding="utf-8") == page, "run `make reference`"
