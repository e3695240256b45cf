"""The hidden rows of an .xlsx sheet, which the workbook's reader does not report."""

import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

_HIDDEN_ROW = re.compile(rb"""<(?:\w+:)?row\s[^<>]*?\bhidden=["'](?:1|true)["'][^<>]*>""")
_NUMBER = re.compile(rb"""\sr=["']([0-9]{1,9})["']""")


def hidden_rows(path: Path, sheet: str) -> list[int] | None:
    """Their numbers, from 1. Other kinds of workbook give None."""
    if not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        if (part := _part_of(archive, sheet)) not in archive.namelist():
            return None
        cells = archive.read(part)
    tags = _HIDDEN_ROW.findall(cells) if b"hidden=" in cells else []
    return [int(number[1]) for tag in tags if (number := _NUMBER.search(tag))]


def _part_of(archive: zipfile.ZipFile, sheet: str) -> str:
    """The name of the member that holds a sheet, or "" if the archive does not say."""
    try:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    except (KeyError, ElementTree.ParseError):
        return ""
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    for entry in book.iterfind(".//{*}sheet"):
        for key, value in entry.items():
            if entry.get("name") == sheet and key.endswith("}id"):
                return "xl/" + targets.get(value, "").removeprefix("/xl/")
    return ""
