"""Valuing tables that are all on this machine, through a real federation."""

import dataclasses
from collections.abc import Mapping
from typing import Literal, Unpack

import numpy as np

from fedvol.analysis.sensitivity import rerun_variations
from fedvol.api.federation import Federation
from fedvol.api.keywords import TermKeywords
from fedvol.api.result import Result
from fedvol.api.study_file import StrPath, settings_from, with_target_kind
from fedvol.api.threads import ProviderThreads
from fedvol_client.loaded import Data, Loaded, load, options_of, sources_of
from fedvol_client.modes import wing_of
from fedvol_client.reading import ReadOptions, Source, complete_terms
from fedvol_client.reading.doubts import check_target
from fedvol_client.reading.formats.arrays import Labelled
from fedvol_client.reading.grouping import split_by
from fedvol_client.session.user import User, WarningUser, tell_choices
from fedvol_core.arrays import Floats
from fedvol_core.errors import InputError, quoted
from fedvol_core.feasibility import check_study
from fedvol_core.notes import Note
from fedvol_core.reference.pooled import check_poolable, pooled_shares
from fedvol_core.terms import Terms, simulated_terms
from fedvol_core.threads import one_blas_thread
from fedvol_core.wording import words


def simulate(
    tables: Mapping[str, Data] | Source,
    study: StrPath | None = None,
    *,
    by: str | None = None,
    target_kind: Literal["category", "number"] | None = None,
    check: bool = False,
    sensitivity: bool = False,
    reading: ReadOptions | None = None,
    **terms: Unpack[TermKeywords],
) -> Result:
    """Value tables as a federation would, with a real coordinator and a client for each.

    `tables` maps each provider's name to a path, an array or a data frame, or a list of them. Or it
    is one data frame, and `by` names the column that says which provider holds each row. `study`
    is a file of terms, and keywords such as `omega=0.1` set terms on top of it. A `target` means
    prediction, as do tables given as `(X, y)`. If it is a few whole numbers, give `target_kind`.
    With `epsilon` or `trust_coordinator=True` this rehearses such a study. With neither it values
    the rows as they are: no noise, nothing withheld, no least size, and no receipt.

    `check=True` adds `pooled_shares`, computed the plain way from all the rows. With
    `sensitivity=True`, the result's `sensitivity` also holds the shares under other values of omega
    (for a `target`, under variety instead) and the other treatment of missing values. Each takes a
    further study. What had to be assumed in reading a table, and the columns and rows left out, are
    raised as warnings.
    """
    settings, options = settings_from(study, terms), options_of(reading)
    named = tables if by is None else split_by(tables, by, options)
    if not (isinstance(named, Mapping) and named and all(isinstance(n, str) for n in named)):
        raise InputError(
            'Give the tables by name, such as {"audi": frame, "bmw": "bmw.csv"}, or give one data '
            'frame and the column that names the providers, such as by="site".'
        )
    if target_kind:
        pairs = (s for data in named.values() for s in sources_of(data) if isinstance(s, Labelled))
        if pair := next(pairs, None):
            settings.setdefault("target", pair.target)
        settings = with_target_kind(settings, target_kind)
    return run_simulation(named, settings, options, check, WarningUser(), sensitivity)[0]


def run_simulation(
    tables: Mapping[str, Data],
    settings: Mapping[str, object],
    reading: ReadOptions,
    check: bool = False,
    user: User | None = None,
    sensitivity: bool = False,
) -> tuple[Result, dict[str, Loaded]]:
    """The result, and each table as it was read."""
    user = user or User()
    result, loaded = _run_once(tables, settings, reading, check, user)

    def rerun(change: Mapping[str, object]) -> Result:
        kept = result.shares if "judge" in change else tables
        changed = {key: value for key, value in {**settings, **change}.items() if value is not None}
        return run_simulation({name: tables[name] for name in kept}, changed, reading)[0]

    if sensitivity:
        user.status(Note("valuing-other-terms"))
        reruns = rerun_variations(
            result,
            has_gaps=any(any(one.report.missing.values()) for one in loaded.values()),
            rerun=rerun,
        )
        result = result.with_sensitivity(*reruns)
    return result, loaded


@one_blas_thread()  # the providers and the coordinator have threads of their own
def _run_once(
    tables: Mapping[str, Data],
    settings: Mapping[str, object],
    reading: ReadOptions,
    check: bool,
    user: User,
) -> tuple[Result, dict[str, Loaded]]:
    sources = {name: sources_of(data) for name, data in tables.items()}
    user.status(Note("reading-tables"))
    settings, notes = complete_terms(sources, settings, reading)
    tell_choices(notes, user)
    fixed = {"providers": list(tables), "enrol_by": None}  # all enrol at once, whatever the date
    terms = simulated_terms({"name": "simulation"} | settings | fixed)
    check_study(terms)
    if check:
        check_poolable(len(tables))

    pool = ProviderThreads(user)
    # With a table for every processor, threads within a table would only take more memory.
    each = 1 if len(sources) >= pool.processors else None
    read = pool.map(
        lambda name: load(
            sources[name], terms, reading, name, status=pool.stop_if_asked, threads=each
        ),
        list(sources),
        Note("reading-tables"),
        cores=2,  # Polars reads ahead on threads of its own
    )
    loaded = dict(zip(sources, read, strict=True))
    check_target(terms, [one.report for one in read])
    for name, one in loaded.items():
        wing_of(terms).check_table(one.table, name)
        for assumption in one.report.assumptions:
            user.warn(assumption)
        for note in one.heavy_clipping():
            user.warn(f"{quoted(name)}: {words(note)}")
        if one.losses():
            user.left_out(f"{quoted(name)}: {one.sentence()}")

    with Federation() as federation:
        result = federation._run(terms, loaded, user, pool)
    if check:
        user.status(Note("valuing-pooled-rows"))
        try:
            pooled = dict(zip(loaded, _yardstick(loaded, terms).tolist(), strict=True))
            result = dataclasses.replace(result, pooled_shares=pooled)
        except InputError as error:
            user.warn(f"The pooled rows give no shares to compare with. {error}")
    return result, loaded


def _yardstick(loaded: Mapping[str, Loaded], terms: Terms) -> Floats:
    rows = [np.repeat(*one.table.in_memory(), axis=0) for one in loaded.values()]
    return pooled_shares(rows, terms)
