"""Before a study: how far its noise would move the payouts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Unpack

from fedvol.analysis.noise_trial import NoiseEffect, noise_effects
from fedvol.api.keywords import TermKeywords
from fedvol.api.study_file import StrPath, settings_from
from fedvol_client.loaded import Data, load, options_of, sources_of
from fedvol_client.reading import ReadOptions, complete_terms
from fedvol_client.reading.doubts import check_target
from fedvol_client.session.user import User, WarningUser, tell_choices
from fedvol_core.errors import InputError
from fedvol_core.feasibility import check_study
from fedvol_core.notes import Note
from fedvol_core.terms import Terms, parse_terms
from fedvol_core.terms.fields import Fields
from fedvol_core.terms.terms import KEYS
from fedvol_core.threads import one_blas_thread

MOST_NUMBERS = 20_000_000  # in all the tables that are made
SiteRows = Mapping[str, int] | Sequence[int]


def simulate_noise(
    sample: Data,
    sizes: SiteRows,
    study: StrPath | None = None,
    *,
    reading: ReadOptions | None = None,
    **terms: Unpack[TermKeywords],
) -> list[NoiseEffect]:
    """Show how far a private study's noise would move each payout, before any site joins.

    `sizes` gives each site's rows, by name or in the order of the terms' providers, a named judge
    included. Tables of those sizes are made from `sample`, and valued without noise and 20 times
    with it. Each paid site gets its `name` and `rows`, its mean `paid_share` and `payout`, and the
    `paid_move` and `payout_move` that noise stayed within 19 times.
    Terms that trust the coordinator are tried as if they did not.
    """
    settings = settings_from(study, terms)
    return try_noise(sample, sizes, settings, options_of(reading), WarningUser())[0]


@one_blas_thread()
def try_noise(
    sample: Data, sizes: SiteRows, settings: Mapping[str, object], reading: ReadOptions, user: User
) -> tuple[list[NoiseEffect], Terms]:
    """The effects, and the terms under which they were found."""
    sites, sources = _named(sizes, settings), sources_of(sample)
    settings, notes = complete_terms({"sample": sources}, settings, reading)
    tell_choices(notes, user)
    fixed = {"providers": [*sites], "trust_coordinator": False}
    terms = parse_terms({"name": "simulation"} | settings | fixed)
    check_study(terms)
    if sum(sites.values()) > (most := MOST_NUMBERS // len(terms.features)):
        raise InputError(
            f"With these columns the sizes may come to {most:,} rows. Try smaller ones: larger "
            "tables suffer less from noise."
        )
    loaded = load(sources, terms, reading, "sample", status=user.status)
    check_target(terms, [loaded.report])
    if loaded.losses():
        user.left_out(loaded.sentence())
    made = replace(terms, person=None)  # each of the sample's rows now stands for one person
    found = noise_effects(
        loaded.table, sites, made, lambda done: user.status(Note("valuing", {"done": done}))
    )
    return found, terms


def _named(sizes: SiteRows, settings: Mapping[str, object]) -> dict[str, int]:
    if not isinstance(sizes, Mapping):
        names = Fields(settings, KEYS, "the terms").texts("providers")
        if len(names) != len(sizes):
            names = tuple(f"site {number + 1}" for number in range(len(sizes)))
        sizes = dict(zip(names, sizes, strict=True))
    if len(sizes) < 2 or not all(isinstance(n, Integral) and n > 0 for n in sizes.values()):
        raise InputError("Give the sizes of two sites or more, as whole numbers above 0.")
    return {name: int(rows) for name, rows in sizes.items()}
