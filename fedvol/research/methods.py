"""Values the same rows by the paper's five methods."""

import dataclasses
import time
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from fedvol.api.simulation import run_simulation
from fedvol.api.study_file import StrPath, settings_from
from fedvol.research import information
from fedvol.research.baselines import ValidationLoss, volumes
from fedvol.research.comparison import CLIPPED, NOISE, Comparison
from fedvol.research.pool import PooledRows, read_pool
from fedvol_client.loaded import Data, sources_of
from fedvol_client.reading import ReadOptions, Source
from fedvol_client.session.user import User, WarningUser, tell_choices
from fedvol_core.arrays import Floats
from fedvol_core.errors import FedvolError, InputError, listed, quoted
from fedvol_core.games import shapley
from fedvol_core.notes import Note

METHODS = ("RVSV", "VSV", "IGSV", "VLSV", "LOO")  # those of the paper
ALL_METHODS = (*METHODS, "PSV")
VALIDATED = ("VLSV", "LOO")
MAX_PROVIDERS = 16  # every coalition is valued
MAX_IGSV_ROWS = 15_000  # up to four matrices of this side are held, of 1.8 GB each
# The terms that shape RVSV once the rows are parsed.
_STUDY_KEYS = (
    *("missing", "omega", "alpha", "merge_radius", "min_group", "match_cells"),
    *("components", "ridge", "seed"),
)
_PREDICTION_KEYS = ("missing", "omega", "merge_radius", "min_group", "match_cells", "model")
_JUDGE = "(validation)"


def compare(
    tables: Mapping[str, Data],
    study: StrPath | None = None,
    *,
    target: str,
    validation: Data | None = None,
    methods: Sequence[str] | None = None,
    igsv_rows: int | None = None,
    reading: ReadOptions | None = None,
    **terms: object,
) -> Comparison:
    """Value providers' tables by RVSV and the paper's baselines. This pools the rows.

    `tables`, `study`, `reading` and `terms` are as for `simulate`; `target` names the column to
    predict. `methods` are among RVSV, VSV, IGSV, VLSV and LOO; the last two need `validation`.
    A further one, PSV, is the shares under prediction, judged on `validation` or by the peers.
    With more than `igsv_rows` distinct rows, IGSV values a sample, and a warning says so.
    """
    if not isinstance(tables, Mapping):
        raise InputError('The tables must be given by name, such as {"a": "a.csv", "b": frame}.')
    return compare_sources(
        {name: sources_of(data) for name, data in tables.items()},
        [] if validation is None else sources_of(validation),
        settings_from(study, terms | {"target": target}),
        reading or ReadOptions(),
        methods,
        igsv_rows,
        WarningUser(),
    )


def compare_sources(
    tables: Mapping[str, Sequence[Source]],
    validation: Sequence[Source],
    settings: Mapping[str, object],
    options: ReadOptions,
    methods: Sequence[str] | None,
    igsv_rows: int | None,
    user: User,
) -> Comparison:
    """`compare`, with a `user` who hears which columns were chosen and what is running."""
    if not 2 <= len(tables) <= MAX_PROVIDERS:
        raise InputError(
            f"A comparison takes 2 to {MAX_PROVIDERS} providers, not {len(tables):,}, since it "
            "values every coalition. For RVSV alone, simulate takes any number."
        )
    if igsv_rows is None:
        # Each of 2^M coalitions costs about rows³, so this keeps the work level.
        igsv_rows = min(4000, round(8000 / 2 ** (len(tables) / 3)))
    if not isinstance(igsv_rows, int | np.integer) or not 2 <= igsv_rows <= MAX_IGSV_ROWS:
        raise InputError(
            f"The rows for IGSV must be a whole number from 2 to {MAX_IGSV_ROWS:,}, not "
            f"{quoted(igsv_rows)}."
        )
    warnings: list[str] = []
    predicts = settings.get("utility") == "prediction" and methods is None
    methods = _chosen(methods, bool(validation), warnings) + ["PSV"] * predicts
    user.status(Note("reading-tables"))
    pool = read_pool(tables, validation, settings, options)
    tell_choices(pool.notes, user)
    _check_variation(pool, methods)
    run = _Run(pool, settings, igsv_rows, warnings)
    values, seconds = {}, {}
    for method in methods:
        user.status(Note("computing-method", {"method": method}))
        start = time.perf_counter()
        values[method] = dict(zip(tables, run.values(method).tolist(), strict=True))
        seconds[method] = time.perf_counter() - start
        if method in CLIPPED:
            warnings += _about_clipping(method, values[method])
    kernel = dataclasses.asdict(run.kernel) if run.kernel else None
    return Comparison(tuple(tables), values, seconds, kernel, (*pool.warnings, *warnings))


class _Run:
    """The standardised rows, and what the methods have to add about them."""

    def __init__(
        self, pool: PooledRows, settings: Mapping[str, object], igsv_rows: int, warnings: list[str]
    ) -> None:
        self.pool, self.settings, self.igsv_rows = pool, settings, igsv_rows
        self.warnings = warnings
        self.tables = [pool.scale.standardise(table) for table in pool.tables]
        self.kernel: information.Kernel | None = None

    def values(self, method: str) -> Floats:
        """(M,) signed values."""
        if method == "RVSV":
            return self._federated(method, slice(-1), self._kept(_STUDY_KEYS))
        if method == "PSV":
            return self._predicted()
        if method == "VSV":
            return shapley(volumes([table[:, :-1] for table in self.tables]))
        if method == "IGSV":
            return shapley(self._gains())
        assert self.pool.validation is not None
        loss = ValidationLoss(self.tables, self.pool.scale.standardise(self.pool.validation))
        return shapley(loss.falls()) if method == "VLSV" else loss.leave_one_out()

    def _kept(self, keys: Sequence[str]) -> dict[str, object]:
        return {key: self.settings[key] for key in keys if key in self.settings}

    def _predicted(self) -> Floats:
        terms = self.pool.terms
        settings = self._kept(_PREDICTION_KEYS)
        settings |= {"utility": "prediction", "target": terms.target_name}
        # Indicators must not be given ramps.
        levels = (name for one in terms.read_columns if one.has_levels for name in one.features)
        settings["column"] = {name: {"kind": "boolean"} for name in levels}
        return self._federated("PSV", slice(None), settings, self.pool.validation)

    def _federated(
        self, method: str, used: slice, settings: dict[str, object], judge: Floats | None = None
    ) -> Floats:
        """The shares of a real study of the `used` features."""
        terms = self.pool.terms
        # The parsed rows, not the files: a row without a target must be absent from every method.
        columns, tables = (
            list(terms.features[used]),
            dict(zip(terms.providers, self.pool.tables, strict=True)),
        )
        if judge is not None:
            tables[_JUDGE], settings = judge, settings | {"judge": _JUDGE}
        frames = {
            name: pl.DataFrame(table[:, used], columns, orient="row")
            for name, table in tables.items()
        }
        listener = _Listener()
        result, _ = run_simulation(
            frames, settings | {"columns": columns, "method": "exact"}, ReadOptions(), user=listener
        )
        flags = [f"{quoted(p.name)}: {flag.message}" for p in result.providers for flag in p.flags]
        said = [*listener.heard, *result.warnings, *flags]
        if result.approximate:
            said.append(
                f"The largest merge_error is {max(p.merge_error for p in result.providers):.1e}."
            )
        self.warnings += [f"{method}: {text}" for text in said]
        return np.array([result.shares[name] for name in terms.providers])

    def _gains(self) -> Floats:
        rng = np.random.default_rng(self.pool.terms.seed)
        self.kernel = information.fit_kernel(np.concatenate(self.tables), rng)
        rows, counts = information.distinct_rows([table[:, :-1] for table in self.tables])
        if len(rows) > self.igsv_rows:
            self.warnings.append(
                f"IGSV values a random {self.igsv_rows:,} of the {len(rows):,} distinct rows, and "
                "would differ on them all. --igsv-rows sets how many."
            )
            sample = rng.choice(len(rows), self.igsv_rows, replace=False)
            rows, counts = rows[sample], counts[:, sample]
        return information.information_gains(rows, counts, self.kernel)


class _Listener(User):
    """Keeps what the clients say, such as that they withheld rows which the baselines see."""

    def __init__(self) -> None:
        self.heard: list[str] = []

    def tell(self, text: str) -> None:
        self.heard.append(text)


def _check_variation(pool: PooledRows, methods: Sequence[str]) -> None:
    if not pool.scale.deviation[:-1].any():
        raise InputError("Every column is constant across all providers. Name one that varies.")
    if not pool.scale.deviation[-1] and {"IGSV", *VALIDATED} & set(methods):
        raise InputError(
            f"The target {quoted(pool.terms.features[-1])} has one value throughout, so there is "
            "nothing to predict. Name another."
        )


def _chosen(methods: Sequence[str] | None, validated: bool, warnings: list[str]) -> list[str]:
    if methods is None:
        chosen = [method for method in METHODS if validated or method not in VALIDATED]
        try:
            information.require_scikit_learn()
        except FedvolError as error:
            chosen.remove("IGSV")
            warnings.append(str(error))
        return chosen
    given = methods.split(",") if isinstance(methods, str) else methods
    chosen = list(dict.fromkeys(str(method).strip().upper() for method in given))
    if unknown := [method for method in chosen or [""] if method not in ALL_METHODS]:
        raise InputError(
            f"There is no method {quoted(unknown[0])}. Choose among {listed(ALL_METHODS)}."
        )
    if not validated and (needy := [method for method in chosen if method in VALIDATED]):
        raise InputError(f"{needy[0]} needs a validation table. Give one, or leave {needy[0]} out.")
    if "IGSV" in chosen:
        information.require_scikit_learn()
    return chosen


def _about_clipping(method: str, values: Mapping[str, float]) -> list[str]:
    if max(values.values()) <= NOISE:
        return [f"{method} gives no shares: by it, no provider lowers the validation error."]
    if harmful := [name for name, value in values.items() if value < -NOISE]:
        return [f"{method} is negative for {listed(harmful)}, which counts as a share of 0."]
    return []
