"""Notes in English. Each module here words one family of codes, with the decorator `says`."""

import importlib
import pkgutil

from fedvol_core.notes import Note
from fedvol_core.wording.table import WORDINGS

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)


def words(note: Note) -> str:
    """`note` as a person reads it."""
    return WORDINGS[note.code](**note.facts)
