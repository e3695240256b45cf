"""The terms in plain words, for the consent screen, the report and the console alike."""

from fedvol.analysis.sensitivity import Variation
from fedvol.render.figures import moment, percent
from fedvol.render.paying import payment_rule
from fedvol_core.errors import listed, quoted
from fedvol_core.modes import mode_of
from fedvol_core.results.split import starts_from_size
from fedvol_core.terms import Terms
from fedvol_core.terms.columns import Column
from fedvol_core.terms.terms import PEERS
from fedvol_core.utilities import utility_of
from fedvol_core.wording.retention import erasure
from fedvol_core.wording.utilities import TITLES, describe_utility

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


def variation_label(variation: Variation) -> str:
    """What was changed, without the names of terms."""
    setting = variation.setting
    return {
        "utility": f"by {TITLES.get(setting)}",
        "judge": "judged by one another" if setting == PEERS else f"judged by {quoted(setting)}",
        "omega": f"rows within {setting} deviations count as equal",
        "missing": "rows with gaps dropped" if setting == "drop" else "gaps filled with the mean",
    }.get(variation.kind, variation.label)


def measure(terms: Terms) -> str:
    return f"A share measures {describe_utility(terms).measures}."


def arrangements(terms: Terms) -> dict[str, str]:
    """How the study is run, by heading."""
    seen = "every provider's entry"
    if terms.publish == "own":
        seen = "only its own entry, whose flags may name another"
    review = " Before publishing it, the operator reviews it and may leave any provider out."
    said = {
        "Run by": terms.operator,
        "Purpose": terms.purpose,
        "Payment": payment_rule(terms) if terms.budget else None,
        "Result": f"The operator sees all of it, and each provider {seen}.{review * terms.review}",
        "Enrolment": terms.enrol_by
        and f"It goes on without whoever has not enrolled by {moment(terms.enrol_by.timestamp())}.",
        "Deadline": terms.deadline
        and f"Unless all have answered by {moment(terms.deadline.timestamp())}, it has no result.",
        "Kept": erasure(terms),
    }
    return {heading: text for heading, text in said.items() if text}


def rules(terms: Terms) -> dict[str, str]:
    """How each table is read and valued, by heading."""
    said = {
        "Worth": _utility(terms),
        "Share": f"A provider's share is {_VALUES[terms.value]}.",
        **_counting(terms),
        "Missing values": _missing(terms),
    }
    if terms.person:
        said["People"] = (
            f"Each value of {quoted(terms.person)} is a person, and only one of a person's rows is "
            "used. A row with no such value is dropped."
        )
    if terms.names:
        names = listed(terms.names, len(terms.names))
        said["Headings"] = f"A file with no headings is read as the columns {names}."
    if terms.trust_coordinator:
        said["Withheld rows"] = (
            f"Each summary covers at least {terms.min_group:,} distinct rows. A row that one would "
            "single out is withheld, and earns nothing."
        )
    return said


def _counting(terms: Terms) -> dict[str, str]:
    is_noisy = mode_of(terms).adds_noise
    if not (starts_from_size(terms) or (is_noisy and utility_of(terms).fits)):
        return {"Similar rows": _cells(terms), "Overlap": _overlap(terms)}
    text = "Every row counts in the model, also one that is repeated or that another holds too."
    return {"Rows": text + " A far row counts for less than in full." * is_noisy}


def _utility(terms: Terms) -> str:
    text = describe_utility(terms).worth
    if terms.components and utility_of(terms).fits:
        text += f" An embedding is projected to at most {terms.components} components."
    elif terms.components:
        text += f" At most {terms.components} main directions of the pooled data count."
    if terms.floor and not utility_of(terms).fits:
        text += f" Rows that hardly vary in a column keep some worth (a floor of {terms.floor:g})."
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
        limit = "an ordinary one" if most <= 1 else f"{most:g} ordinary ones"
        text += f" A row that lies far from the rest counts for no more than {limit}."
    return text


def _missing(terms: Terms) -> str:
    if terms.missing != "drop":
        text = "A missing value is taken as the pooled mean, so it adds no spread."
        return text + " A row with only one value left is dropped." * terms.drops_lone_values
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
    kinds = {
        "boolean": "yes or no",
        "embedding": f"a list of {column.length} numbers",
        "text": f"text, encoded by {column.model}",
    }
    parts = [kinds.get(column.kind, f"a {column.kind}")]
    if column.is_category:
        other = quoted(column.other) if column.other else "missing"
        levels = listed(column.categories, len(column.categories))
        parts = [f"one of {levels}", f"anything else counts as {other}"]
    bounds = [
        f"{words} {_plain(settings[key])}"
        for key, words in (("min", "at least"), ("max", "at most"))
        if key in settings
    ]
    if bounds:
        parts.append(f"clipped to {' and '.join(bounds)}")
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
