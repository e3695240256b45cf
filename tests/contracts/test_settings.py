"""Only the terms, the utilities, the modes and a site's own rules decide by these settings."""

import ast
from fnmatch import fnmatch
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCE = ("core", "client", "server", "fedvol")
OWNERS = [
    "core/fedvol_core/terms/*",
    "core/fedvol_core/utilities/*",
    "*/fedvol_*/private/*",
    "*/fedvol_*/trusted/*",
    "core/fedvol_core/modes.py",
    "core/fedvol_core/retired.py",
    "core/fedvol_core/reference/pooled.py",  # the yardstick, which must not rest on a mode
    "client/fedvol_client/*/policy.py",
    "client/fedvol_client/*/spending.py",
    "fedvol/render/disclosure/trusted.py",  # that mode's own words
    "fedvol/research/*",  # `compare` picks the paper's baselines by them
]
SETTINGS = {"utility", "target", "match_cells", "epsilon"}


def is_setting(node):
    """Whether this reads a setting of something called terms or settings."""
    match node:
        case (
            ast.Attribute(value=owner, attr=key)
            | ast.Subscript(value=owner, slice=ast.Constant(value=key))
            | ast.Call(func=ast.Attribute(value=owner, attr="get"), args=[ast.Constant(key), *_])
        ):
            return key in SETTINGS and ast.unparse(owner).endswith(("terms", "settings"))
        case ast.NamedExpr(value=inner):
            return is_setting(inner)
    return False


def deciding(node):
    """The expressions that this node compares, or tests for truth."""
    match node:
        case ast.Compare():
            return [node.left, *node.comparators]
        case ast.BoolOp(values=tests) | ast.comprehension(ifs=tests):
            return tests
        case ast.If(test=test) | ast.IfExp(test=test) | ast.While(test=test):
            return [test]
        case ast.UnaryOp(op=ast.Not(), operand=test) | ast.Match(subject=test):
            return [test]
        case ast.Call(func=ast.Name(id="bool"), args=tests):
            return tests
    return []


def comparisons(text):
    nodes = ast.walk(ast.parse(text))
    return sorted(test.lineno for node in nodes for test in deciding(node) if is_setting(test))


@pytest.mark.parametrize(
    "line",
    [
        'terms.utility == "volume"',
        "a if self._terms.target else b",
        'not result.terms["match_cells"]',
        'result.terms.get("epsilon") and a',
        'settings.get("target") and a',
        "1 + bool(ledger.terms.target)",
    ],
)
def test_the_scan_finds_a_comparison(line):
    assert comparisons(line) == [1]


def test_no_other_module_compares_them():
    paths = [path for folder in SOURCE for path in (ROOT / folder).rglob("*.py")]
    found = [
        f"{path.relative_to(ROOT)}:{line}"
        for path in paths
        if not any(fnmatch(path.relative_to(ROOT).as_posix(), owner) for owner in OWNERS)
        for line in comparisons(path.read_text(encoding="utf-8"))
    ]
    assert len(paths) > 100
    assert not found


def test_no_template_reads_them():
    pages = [path for folder in SOURCE for path in (ROOT / folder).rglob("*.html")]
    assert pages
    for page in pages:
        text = page.read_text(encoding="utf-8")
        assert not [key for key in SETTINGS if f"terms.{key}" in text], page
