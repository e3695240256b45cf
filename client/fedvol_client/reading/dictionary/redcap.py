"""REDCap's data dictionary, turned into the rows of a plain one. It describes a raw export."""

import re
from collections.abc import Iterator, Mapping

HEADINGS = {
    "choices": ("choices calculations or slider labels", "select choices or calculations"),
    "validation": ("text validation type or show slider number",),
    "branching": ("branching logic", "branching logic show field only if"),
}
_KINDS = {
    "yesno": "boolean",
    "truefalse": "boolean",
    "dropdown": "category",
    "radio": "category",
    "calc": "number",
    "slider": "number",
    "notes": "text",
    "file": "ignore",
    "sql": "ignore",
}
_MOVING = re.compile(r"today|now|\[.*\]")  # bounds that differ from record to record


def plain_rows(cells: Mapping[str, str], is_first: bool) -> Iterator[dict[str, str]]:
    """A row for each column that a field is exported as. The first field is the record's id."""
    row, field = dict(cells), cells.get("kind", "").lower()
    choices = [one.partition(",") for one in re.split(r"[|\n]", row.get("choices", "")) if one]
    for key in ("min", "max"):
        if _MOVING.fullmatch(row.get(key, "")):
            del row[key]
    row["kind"] = _KINDS.get(field, field)
    if field == "text":
        validation = row.get("validation", "")
        if validation.startswith(("integer", "number", "int", "float", "date")):
            row["kind"] = "date" if validation.startswith("date") else validation.split("_")[0]
    elif field == "slider":
        row = {"min": "0", "max": "100"} | row
    elif row["kind"] == "category":
        row["categories"] = "|".join(f'"{code.strip()}"' for code, _, _ in choices)
        row["meanings"] = "; ".join(f"{code.strip()} ={meaning}" for code, _, meaning in choices)
        row["kind"] = "category" if len(choices) > 1 else "ignore"
    if is_first:
        yield row | {"kind": "id"}
    elif field == "checkbox":
        for code, _, meaning in choices:
            name = f"{row.get('name', '')}___{re.sub(r'[^a-z0-9]', '_', code.strip().lower())}"
            yield row | {"name": name, "kind": "boolean", "meanings": meaning.strip()}
    elif field != "descriptive":
        yield row
