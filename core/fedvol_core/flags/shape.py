"""Flags from Gram matrices: unusual correlations, and value that rests on a few rows.

How far two honest samples differ depends on the tails of the data, which no moment reveals. So a
provider's distance from its peers is measured against the peers' distances from one another.
"""

import math
from itertools import combinations

import numpy as np

from fedvol_core.arrays import Bools, Floats, Ints
from fedvol_core.errors import listed
from fedvol_core.flags.survey import Findings, Survey, correlations, figure, roughly
from fedvol_core.results.result import Flag

RIDGE = 1e-3  # keeps collinear and locally constant columns comparable
LONE_PEER_NOISE = 3.0  # in Gaussian errors, assumed where there is no pair of peers to measure
FAR_CORRELATIONS = 2.3  # standard errors
SMALLEST_CHANGE = 1.5  # the ratio of variances along some direction
DEAR_CELLS = 1.65  # standard errors
# Without bounds an honest sample may hold a wild row that no peer's does; a planted one is wilder.
DEAR_UNBOUNDED_CELLS = 2.7
SMALLEST_PREMIUM = 1.1  # the ratio of value per cell
# Merging and cells thin a crowded table's core, which widens what is left: this much, in the
# logarithm of value per cell, per logarithm of the ratio of distinct rows per cell.
CROWDING_BIAS = 0.4


class Shapes:
    """One (k, k) matrix per provider, each compared with the mean of its peers'."""

    def __init__(self, matrices: Floats, cells: Ints, panel: Ints, freedom: int) -> None:
        self.matrices = matrices + RIDGE * np.eye(matrices.shape[1])
        self.cells, self.panel, self.freedom = cells, panel, freedom
        self.pair_noise = {
            (a, b): self.distance(_log_ratios(self.matrices[a], self.matrices[b]))
            / math.sqrt(1 / cells[a] + 1 / cells[b])
            for a, b in combinations(panel.tolist(), 2)
        }

    def distance(self, log_ratios: Floats) -> float:
        """Between Gaussian samples of n and m rows this is about √(1/n + 1/m)."""
        return math.sqrt((log_ratios**2).sum() / self.freedom)

    def compare(self, provider: int) -> tuple[Floats, Floats, float]:
        """The peers' matrix, the log ratios of variance to it, and the error of `distance`."""
        peers = self.panel[self.panel != provider]
        usual = self.matrices[peers].mean(axis=0)
        noises = [noise for pair, noise in self.pair_noise.items() if provider not in pair]
        noise = max(float(np.median(noises)), 1.0) if noises else LONE_PEER_NOISE
        # The heavier the tails, the more often one sample strays much further than the rest.
        noise *= min(noise, 2) ** 0.6
        # Few pairs or few columns measure the noise poorly.
        noise *= 1 + 2 / (self.freedom * max(len(peers) - 1, 1)) ** 0.75
        error = math.sqrt(1 / self.cells[provider] + np.mean(1 / self.cells[peers]) / len(peers))
        return usual, _log_ratios(self.matrices[provider], usual), noise * error


def _log_ratios(own: Floats, other: Floats) -> Floats:
    """Logarithms of the eigenvalues of `own` relative to `other`."""
    spectrum, axes = np.linalg.eigh(other)
    whitening = axes / np.sqrt(np.maximum(spectrum, RIDGE))
    return np.log(np.maximum(np.linalg.eigvalsh(whitening.T @ own @ whitening), 1e-12))


def shape_flags(survey: Survey, shares: Floats, displaced: Bools) -> Findings:
    """`displaced` marks the providers whose means are far from the others'."""
    width = len(survey.shape_features)
    comparable = (survey.cells >= max(30, 2 * width)) & ~displaced & (width > 0)
    premiums: dict[int, float] = {}
    if len(panel := survey.panel(comparable)) > 1:
        providers = np.flatnonzero(comparable).tolist()
        if width > 1:
            shapes = Shapes(correlations(survey.products), survey.cells, panel, width * (width - 1))
            yield from ((p, flag) for p in providers if (flag := _correlated(survey, shapes, p)))
        # An outlier shrinks everyone else's standardised values, so take the units from the panel.
        squares = np.median(np.einsum("mii->mi", survey.products[panel]), axis=0)
        unit = np.sqrt(np.maximum(squares, 1e-24))
        products = survey.products / np.outer(unit, unit)
        shapes = Shapes(products, survey.cells, panel, width * (width + 1))
        premiums = {p: ratio for p in providers if (ratio := _premium(survey, shapes, p))}

    typical_rows, typical_share = np.median(survey.distinct), np.median(shares)
    for provider, share in enumerate(shares.tolist()):
        rows = int(survey.distinct[provider])
        evidence: dict[str, object] = {"distinct_rows": rows}
        if provider in premiums:
            evidence["ratio"] = ratio = roughly(premiums[provider])
            message = (
                f"On average a cell of its table is worth about {figure(ratio)} times one of the "
                "others', yet it covers no more ground. Its share may rest on a few extreme rows, "
                "or on added noise."
            )
        elif 10 * rows < typical_rows and share > typical_share > 0:
            message = (
                f"It earns more than the typical provider with only {rows:,} distinct rows, under "
                "a tenth as many. Its share rests on rows that are few and unlike the others'."
            )
        else:
            continue
        yield provider, survey.flag("value-in-few-rows", message, **evidence)


def _crowding_bias(survey: Survey, shapes: Shapes, provider: int) -> float:
    peers = shapes.panel[shapes.panel != provider]
    crowding = np.log(survey.distinct / survey.cells)
    return CROWDING_BIAS * float(crowding[provider] - crowding[peers].mean())


def _correlated(survey: Survey, shapes: Shapes, provider: int) -> Flag | None:
    usual, log_ratios, error = shapes.compare(provider)
    # Crowding can change every one of the log ratios by about the bias.
    bias = shapes.distance(np.full(len(usual), _crowding_bias(survey, shapes, provider)))
    if shapes.distance(log_ratios) < math.hypot(FAR_CORRELATIONS * error, bias):
        return None
    if np.abs(log_ratios).max() < math.log(SMALLEST_CHANGE):
        return None
    # Fisher's transform, on which 0.98 against 0.90 is the large change that it is.
    own, theirs = (np.clip(m, -0.9999, 0.9999) for m in (shapes.matrices[provider], usual))
    change = np.triu(np.abs(np.arctanh(own) - np.arctanh(theirs)), 1)
    pair = divmod(int(change.argmax()), len(change))
    names = [survey.ledger.terms.features[survey.shape_features[place]] for place in pair]
    if own[pair] * theirs[pair] < -0.01:
        relation = "related the other way round"
    else:
        relation = f"{'less' if abs(own[pair]) < abs(theirs[pair]) else 'more'} closely related"
    return survey.flag(
        "unusual-correlations",
        f"Its correlations are unlike the others': above all, {listed(names)} are {relation}. "
        "Noise, invented rows or swapped columns do that, and so does another population.",
        columns=names,
        correlation=round(float(own[pair]), 2),
        standard_errors=roughly(shapes.distance(log_ratios) / error),
    )


def _premium(survey: Survey, shapes: Shapes, provider: int) -> float | None:
    """Its per-dimension value per cell over the peers', if high without more ground covered."""
    _, log_ratios, error = shapes.compare(provider)
    error *= max(1, math.sqrt(5 / len(log_ratios)))
    errors = DEAR_CELLS if survey.bounded else DEAR_UNBOUNDED_CELLS
    least = max(math.log(SMALLEST_PREMIUM), errors * error)
    if log_ratios.mean() < least + max(_crowding_bias(survey, shapes, provider), 0):
        return None
    peers = shapes.panel[shapes.panel != provider]
    accounts = survey.ledger.accounts
    ground = np.array(
        [(survey.cells[i], *accounts[i].coarse_cells)[-1] for i in (provider, *peers)]
    )
    larger = np.maximum(survey.distinct[provider] / survey.distinct[peers], 1)
    if ground[0] > 1.15 * np.median(ground[1:] * larger):
        return None
    return math.exp(log_ratios.mean())
