"""Checks that need no network: of a table before a study, and of a receipt after one."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Unpack

from fedvol.analysis.preflight import Preflight, preflight
from fedvol.api.joining import opened
from fedvol.api.keywords import TermKeywords
from fedvol.api.study_file import StrPath, settings_from
from fedvol.receipts.checking import Verification, verify_receipt
from fedvol_client.loaded import Data, load, options_of, sources_of
from fedvol_client.private import commitment
from fedvol_client.reading import ReadOptions, complete_terms
from fedvol_client.reading.doubts import check_doubts
from fedvol_client.session.invitation import read_invitation
from fedvol_client.session.user import User
from fedvol_core.errors import InputError
from fedvol_core.notes import Note
from fedvol_core.terms import parse_terms


def check(
    data: Data,
    study: StrPath | None = None,
    *,
    invitation: StrPath | None = None,
    reading: ReadOptions | None = None,
    **terms: Unpack[TermKeywords],
) -> Preflight:
    """See how a table is read and whether it meets the terms, as `fedvol check` does.

    The terms are those of an `invitation`, or else of the file `study` and the keywords. Nothing
    is sent. What is returned can be printed, and is true if the terms can be met. Otherwise its
    `obstacle` says why not. `warnings` lists what deserves a look, and `to_dict()` gives all that
    `--json` prints.
    """
    return check_table(data, study, invitation, options_of(reading), terms, User())


def check_table(
    data: Data,
    study: StrPath | None,
    invitation: StrPath | None,
    reading: ReadOptions,
    keywords: Mapping[str, object],
    user: User,
) -> Preflight:
    """Read and examine a table under an invitation's terms, or a file's and the keywords."""
    sources = sources_of(data)
    user.status(Note("reading-files"))
    if invitation is None:
        first = next(iter(sources), None)
        name = Path(first).name if isinstance(first, str | PathLike) else "table"
        settings, notes = complete_terms({name: sources}, settings_from(study, keywords), reading)
        terms = parse_terms({"name": "check"} | settings)
        for note in notes:
            user.tell(note.sentence)
    elif study is None and not keywords:
        invited = read_invitation(Path(invitation))
        name, terms = invited.provider, invited.terms
    else:
        raise InputError("An invitation holds its own terms. Pass either it or other terms.")
    with load(sources, terms, reading, name, status=user.status) as loaded:
        user.status(Note("examining-table"))
        check_doubts(sources, terms, reading, loaded.report, name)
        return preflight(loaded, name)


def verify(
    receipt: StrPath,
    tables: Mapping[str, Data] | None = None,
    *,
    salts: Iterable[StrPath] = (),
    invitation: StrPath | None = None,
    reading: ReadOptions | None = None,
) -> Verification:
    """Check a receipt, and delivered rows against it, as `fedvol verify` does.

    `tables` maps providers to the rows that they delivered. In a private study, `salts` lists the
    files from `write_salt` that came with them. `invitation`, to the same study, says which
    coordinator must have signed. A mismatch raises nothing, but makes what is returned false.
    Print that, or read its `findings`, for what was confirmed and what was not.
    """
    if not isinstance(tables, Mapping | None):
        raise InputError('Give the delivered tables by provider, such as {"audi": "audi.csv"}.')
    if isinstance(salts, str | PathLike | Mapping):
        raise InputError('Give the files of salt as a list, such as salts=["audi.salt"].')
    deliveries = {name: sources_of(data) for name, data in (tables or {}).items()}
    invite = None if invitation is None else Path(invitation)
    files = [*map(Path, salts)]
    return verify_receipt(Path(receipt), deliveries, files, invite, options_of(reading))


def write_salt(invitation: StrPath, file: StrPath, *, state: StrPath | None = None) -> None:
    """Write the salt of your commitment in a private study, as `fedvol salt` does.

    Hand the file over only with the rows: whoever has it can test guesses of your table.
    """
    commitment.write_salt(opened(invitation, state)[1], Path(file))
