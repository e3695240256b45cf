"""The terms and the method in plain words."""

from fedvol.analysis.analysed import AnalysedResult
from fedvol.analysis.sensitivity import Variation
from fedvol.render.disclosure.leaving import what_leaves_each_site
from fedvol.render.figures import percent
from fedvol.render.paying import payment_rule
from fedvol_core.errors import listed, quoted
from fedvol_core.modes import mode_of
from fedvol_core.results.split import starts_from_size
from fedvol_core.terms import Terms
from fedvol_core.terms.columns import Column
from fedvol_core.terms.terms import PEERS
from fedvol_core.utilities import utility_of
from fedvol_core.wording.utilities import describe_utility, utility_title

_VALUES = {
    "shapley": "what it adds, averaged over every order in which the providers could have joined "
    "(the Shapley value)",
    "banzhaf": "what it adds, averaged over every group of the others (the Banzhaf value), scaled "
    "so that the shares sum to 100%",
    "beta": "what it adds to groups of the others, weighted by their size (Beta Shapley), scaled "
    "so that the shares sum to 100%",
    "leave-one-out": "what all the others lose without it, scaled so that the shares sum to 100%",
}
_BELOW_LIMIT = {"limit": "as 2.5", "half": "as half of that, 1.25"}


def points(difference: float) -> str:
    """A difference between two fractions, in percentage points with its sign."""
    if abs(difference) < 1e-6:
        return "0"
    return ("+" if difference > 0 else "") + percent(difference).removesuffix("%")


def variation_label(variation: Variation) -> str:
    """What was changed, without the names of terms."""
    setting = variation.setting
    return {
        "utility": f"by {utility_title(setting)}",
        "judge": "judged by one another" if setting == PEERS else f"judged by {quoted(setting)}",
        "omega": f"rows within {setting} deviations count as equal",
        "missing": "rows with gaps dropped" if setting == "drop" else "gaps filled with the mean",
    }.get(variation.kind, variation.label)


def measure(terms: Terms) -> str:
    """What the shares are shares of, to follow "measures"."""
    return describe_utility(terms).measures


def accuracy(result: AnalysedResult) -> str:
    sampling = max(provider.sampling_error for provider in result.providers)
    merging = max(provider.merge_error for provider in result.providers)
    sentences = [
        "The computation is exact."
        if result.method == "exact"
        else f"The shares are estimated from {result.evaluations:,} groups of providers, to within "
        f"{_size(sampling)} percentage points (95% interval)."
    ]
    if noise := max(provider.noise_error for provider in result.providers):
        sentences.append(
            "Providers added noise, so the counts are estimates, and a share is within "
            f"{_size(noise)} points of what it would be without noise (95% interval)."
        )
    if result.approximate:
        sentences.append(
            "Providers hold some similar rows and send only summaries, so a share may "
            f"differ from that of the pooled rows: by an estimated {_size(merging)} points or "
            "less, nine times in ten."
        )
    if result.score is not None:
        sentences.append(
            "The tables are themselves samples. With others of the same sizes, a share or a payout "
            "would nine times in ten move by less than its error."
        )
    if result.pooled_shares:
        gap = max(abs(share - result.pooled_shares[n]) for n, share in result.shares.items())
        sentences.append(
            f"Checked against the pooled rows, the largest gap is {_size(gap)} points."
        )
    return " ".join(sentences)


def _size(fraction: float) -> str:
    return percent(fraction).removesuffix("%").replace("<", "under ")


def plain_terms(terms: Terms) -> list[tuple[str, str]]:
    """A heading and a sentence or two for each term that bears on the shares."""
    found = [
        ("Worth", _utility(terms)),
        ("Share", f"A provider's share is {_VALUES[terms.value]}."),
        *_counting(terms),
        ("Missing values", _missing(terms)),
        ("Privacy", what_leaves_each_site(terms)[0]),
        (
            "Results",
            "Each provider is sent only its own entry, whose flags may name another."
            if terms.publish == "own"
            else "Each provider is sent every provider's entry.",
        ),
    ]
    if terms.person:
        people = (
            f"Each value of {quoted(terms.person)} is a person, and only one of a person's rows is "
            "used. A row with no such value is dropped."
        )
        found.append(("People", people))
    if terms.names:
        names = listed(terms.names, len(terms.names))
        found.append(("Headings", f"A file with no headings is read as the columns {names}."))
    if terms.trust_coordinator:
        withheld = (
            f"Each summary covers at least {terms.min_group:,} distinct rows. A row that one would "
            "single out is withheld, and earns nothing."
        )
        found.append(("Withheld rows", withheld))
    if terms.budget:
        found.append(("Payment", payment_rule(terms)))
    return found


def _counting(terms: Terms) -> list[tuple[str, str]]:
    is_noisy = mode_of(terms).adds_noise
    if not (starts_from_size(terms) or (is_noisy and utility_of(terms).fits)):
        return [("Similar rows", _cells(terms)), ("Overlap", _overlap(terms))]
    text = (
        "Every row counts in the model, also one that is repeated or that another provider holds."
    )
    return [("Rows", text + " A far row counts for less than in full." * is_noisy)]


def _utility(terms: Terms) -> str:
    text = describe_utility(terms).worth
    if terms.components and utility_of(terms).fits:
        text += f" An embedding is projected to at most {terms.components} components."
    elif terms.components:
        text += f" At most {terms.components} main directions of the pooled data count."
    if terms.floor and not utility_of(terms).fits:
        text += f" Each direction also counts {terms.floor:g} times the average one, as a floor."
    if terms.ridge:
        text += f" A ridge of {terms.ridge:g} is added in every direction."
    return text


def _cells(terms: Terms) -> str:
    text = f"Rows within about {terms.omega:g} standard deviations in each column count as equal. "
    text += (
        f"Further equal rows count for less and less (α = {terms.alpha:g})."
        if terms.alpha
        else "Further equal rows add next to nothing, so exact copies do not pay."
    )
    if terms.merge_radius:
        text += f" A provider's rows within {terms.merge_radius:g} deviations are merged first."
    if most := terms.max_influence:
        text += f" No row counts for more than {_times(most)}an average one."
    return text


def _times(factor: float | None) -> str:
    return "" if factor in (None, 1) else f"{factor:g} times "


def _missing(terms: Terms) -> str:
    if terms.missing != "drop":
        return "A missing value is taken as the pooled mean, so it adds no spread."
    text = "A row with a missing value is dropped."
    return f"{text} A table may lose up to {percent(terms.max_dropped, 0)} of its rows that way."


def _overlap(terms: Terms) -> str:
    if not mode_of(terms).matches_cells:
        return "The tables are not compared, so rows that two providers hold count twice."
    credit = "none is missed for it" if terms.value == "leave-one-out" else "they split the credit"
    seen = " The noise hides small overlaps." if mode_of(terms).adds_noise else ""
    return f"A row that several providers hold counts once, and {credit}.{seen}"


def plain_columns(terms: Terms) -> dict[str, list[str]]:
    """The columns' names, grouped by their description."""
    groups: dict[str, list[str]] = {}
    for column in terms.read_columns:
        text = _plain_column(column)
        if column not in terms.columns:
            text += "; the target"
        groups.setdefault(text, []).append(column.name)
    return groups


def _plain_column(column: Column) -> str:
    settings = column.to_mapping()
    parts = [
        f"one of {listed(column.categories, len(column.categories))}"
        if column.is_category
        else {
            "number": "a number",
            "boolean": "yes or no",
            "date": "a date",
            "embedding": f"a list of {column.length:,} numbers",
            "text": f"text, encoded by {column.model}",
        }[column.kind]
    ]
    bounds = [
        f"{words} {_plain(settings[key])}"
        for key, words in (("min", "at least"), ("max", "at most"))
        if key in settings
    ]
    if bounds:
        parts.append(f"clipped to {' and '.join(bounds)}")
    if column.is_category:
        parts.append(
            f"anything else counts as {quoted(column.other) if column.other else 'missing'}"
        )
    if column.below_limit in _BELOW_LIMIT:
        parts.append(f"a result such as <2.5 is read {_BELOW_LIMIT[column.below_limit]}")
    if column.transform == "log":
        parts.append("taken as its logarithm")
    if column.missing_values:
        parts.append(f"missing where it is {' or '.join(map(_plain, column.missing_values))}")
    if column.real_values:
        parts.append(f"a true value where it is {' or '.join(map(_plain, column.real_values))}")
    if column.aliases:
        parts.append(f"also found under the heading {listed(column.aliases, len(column.aliases))}")
    return "; ".join(parts)


def _plain(value: object) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)
