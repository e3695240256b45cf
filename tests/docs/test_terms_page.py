"""The reference of the terms has each term once, with the default that the code gives it."""

import json
import re

from fedvol_core.terms import KEYS, columns, parse_terms
from tests.conftest import ROOT

PAGE = (ROOT / "docs/reference/terms.md").read_text(encoding="utf-8")
ROWS = re.findall(
    r"^\| (`.*?) \|(.*?)\| ",
    PAGE.split("## Column settings")[0].split("## The study")[1],
    re.MULTILINE,
)


def test_every_term_has_one_row():
    listed = [key for keys, _ in ROWS for key in re.findall(r"`\[?(\w+)", keys)]
    assert sorted(listed) == sorted(KEYS)


def test_every_plain_default_is_the_codes():
    terms, checked = parse_terms({"name": "test", "columns": ["x"], "target": "y"}), 0
    for key, default in ROWS:
        if plain := re.fullmatch(r' `("[\w-]+"|[\d.]+|true|false|\[.*])` ', default):
            value = getattr(terms, key.strip("`"))
            assert json.loads(plain[1]) == json.loads(json.dumps(value)), key
            checked += 1
    assert checked > 10


def test_every_setting_of_a_column_is_described():
    section = PAGE.split("## Column settings")[1]
    assert [key for key in columns.KEYS if f"`{key}" not in section] == []
