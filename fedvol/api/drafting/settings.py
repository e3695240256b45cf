"""Settings for a new study, drafted from a sample or a data dictionary."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from fedvol_client.reading import ReadOptions, Source
from fedvol_client.reading.completion import pin_encoder
from fedvol_client.reading.dictionary.table import read_dictionary
from fedvol_client.reading.doubts import repeating_identifier
from fedvol_client.reading.matching import Wanted, name_key
from fedvol_client.reading.profile import COMMON_PART, COMMON_PEOPLE, Candidate, measure, profile
from fedvol_core.errors import InputError, listed, quoted
from fedvol_core.terms import Terms, parse_terms
from fedvol_core.terms.columns import Column

DRAFTED_EPSILON = 3
_MOST_MISSING = 0.5  # of a column that is valued unasked
_BUDGET = "10000.00"
_PROTECTIONS = ("utility", "max_influence", "floor", "merge_radius")
_TOO_RARE = (
    f"too few values with {COMMON_PEOPLE} rows or people and {COMMON_PART:.0%} of the sample"
)


@dataclass(frozen=True)
class DraftOptions:
    """What the operator asks of a draft."""

    name: str = "study"
    providers: Sequence[str] = ()
    private: bool = False  # says so outright: a draft is private unless it trusts the coordinator
    trust_coordinator: bool = False
    for_payment: bool = False
    text: Sequence[str] = ()  # columns to embed with the default model
    person: str | None = None  # the column that identifies people
    dictionary: bool | None = None  # whether the source is one; None goes by its headings
    include: Sequence[str] = ()  # columns to value that would be left out, such as identifiers
    leave_out: Sequence[str] = ()  # columns not to value, as the source spells them
    target: str | None = None  # the column to predict
    target_kind: str | None = None  # "category" or "number", for a target of a few whole numbers
    judge: str | None = None  # the provider who scores the predictions; None for the peers

    def __post_init__(self) -> None:
        if self.private and self.trust_coordinator:
            raise InputError("A study is private or trusts the coordinator. Ask for only one.")
        if self.text and not self.trust_coordinator:
            raise InputError("A private study cannot value text. Pass --trust-coordinator too.")
        if (self.judge or self.target_kind) and self.target is None:
            raise InputError("A judge and a target's kind are for prediction. Name the target too.")
        if self.target_kind not in (None, "category", "number"):
            raise InputError('The target\'s kind must be "category" or "number".')


@dataclass
class Draft:
    """Settings in the order of writing, with what explains them. A column's are a draft too."""

    values: dict[str, Any] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)  # by the setting that each precedes
    examples: set[str] = field(default_factory=set)  # settings that are shown but not made
    columns: dict[str, "Draft"] = field(default_factory=dict)
    from_dictionary: bool = False
    profiles: list[Candidate] = field(default_factory=list)  # of every column of the source
    advice: str = ""  # what the operator must hear even without reading the comments

    def put(self, key: str, value: object, why: str = "", *, example: bool = False) -> None:
        """Make a setting, or replace it where it stands."""
        self.values[key], self.comments[key] = value, why
        self.examples.discard(key)
        if example:
            self.examples.add(key)

    @property
    def left_out(self) -> dict[str, str]:
        """Why, for each column that is not valued."""
        return {each.name: each.left_out for each in self.profiles if each.left_out}

    @property
    def settings(self) -> dict[str, Any]:
        """What `parse_terms` takes."""
        made = {key: value for key, value in self.values.items() if key not in self.examples}
        columns = {name: own for name, draft in self.columns.items() if (own := draft.settings)}
        return made | ({"column": columns} if columns else {})


def draft_terms(
    sample: Sequence[Source],
    reading: ReadOptions,
    asked: DraftOptions,
    dictionary: Sequence[Candidate] = (),
) -> Draft:
    """Terms that `parse_terms` accepts, for rows like `sample` or as a dictionary describes.

    A `dictionary` that has been read already takes the place of `sample`.
    """
    declared: list[Candidate] | None = [replace(each) for each in dictionary]
    if not declared and asked.dictionary is not False:
        declared = read_dictionary(sample, reading, insist=bool(asked.dictionary))
    profiles = declared or profile(sample, reading)
    person = _named(profiles, asked.person, "to identify people by") if asked.person else None
    profiles = [each for each in profiles if each is not person]
    target = _named(profiles, asked.target, "to predict") if asked.target else None
    insisted = _choose(profiles, target, asked)
    whose = person.name if person else None
    if not declared:
        valued = Wanted(reading, [Column(each.name) for each in insisted])
        whose = whose or repeating_identifier(sample, valued, "The sample")
        chosen = [each for each in profiles if not each.left_out and each.name != whose]
        measure(sample, reading, chosen, whose)
        for each in chosen:
            _judge_evidence(each, each in insisted, predicts=bool(target))
    if target:
        _settle_target(target, asked.target_kind)
    used = [each for each in profiles if not each.left_out and each is not target]

    draft = Draft(from_dictionary=bool(declared), profiles=profiles)
    left_out = [f"{quoted(name)} ({why})" for name, why in draft.left_out.items()]
    if not used:
        raise InputError(f"The sample has no column to value: {', '.join(left_out[:8])}.")
    draft.put("name", asked.name)
    providers = asked.providers or ["north", "south", "east"][: 3 if target else 2]
    draft.put("providers", list(providers), example=not asked.providers)
    _draft_mode(draft, asked)
    why = f"Left out: {', '.join(left_out)}." if left_out else ""
    draft.put("columns", [each.name for each in used], why)
    _draft_rows(draft, used, whose, is_named=bool(person))
    if reading.names:
        draft.put("names", list(reading.names), "The columns of a file that has no header.")
    if target:
        _draft_prediction(draft, target, asked)
        used.append(target)
    draft.columns = {each.name: _draft_column(each, reading) for each in used}
    if target and target.is_quantity:
        draft.columns[target.name].put("kind", "number", "A quantity, and not classes.")
    if asked.for_payment:
        _draft_payment(draft)
    parse_terms(draft.settings)
    return draft


def _named(profiles: list[Candidate], name: str, purpose: str) -> Candidate:
    """The column that an option names."""
    for each in profiles:
        if name_key(each.name) == name_key(name):
            return each
    raise InputError(
        f"The sample has no column {quoted(name)} {purpose}. Its columns are "
        f"{listed([each.name for each in profiles], 20)}."
    )


def _choose(
    profiles: list[Candidate], target: Candidate | None, asked: DraftOptions
) -> list[Candidate]:
    """Take in and leave out columns as the options say, and return those that they insist on."""
    insisted = [_named(profiles, name, "to include") for name in asked.include]
    for name in asked.text:
        insisted.append(each := _named(profiles, name, "to embed"))
        each.kind = "text"
    for each in profiles:
        if each.name in asked.leave_out:
            each.left_out = each.left_out or "not asked for"
    insisted += [target] if target else []
    for each in insisted:
        if each.kind is None or (each is target and each.kind in ("embedding", "text")):
            raise InputError(
                f"The column {quoted(each.name)} cannot be "
                f"{'predicted' if each is target else 'valued'}: it is "
                f"{each.left_out or 'a list of numbers or a text'}. Name a column of numbers, of "
                "yes and no, or of a few classes."
            )
        each.left_out = ""
    return insisted


def _judge_evidence(column: Candidate, is_insisted_on: bool, predicts: bool) -> None:
    """Narrow a column's kind, or leave it out, by what the sample shows of it."""
    is_yes_or_no = set(column.levels) == {"0", "1"} and not column.may_be_classes
    if column.kind == "number" and is_yes_or_no and predicts:
        column.kind = "boolean"  # one feature of the model, where a number makes several
    if column.kind == "category" and _has_too_few_levels(column):
        if is_insisted_on:
            raise _too_rare(column)
        column.left_out = _TOO_RARE
    elif column.missing > _MOST_MISSING and not is_insisted_on:
        column.left_out = "mostly missing"


def _has_too_few_levels(column: Candidate) -> bool:
    return len(column.levels) + column.has_others < 2


def _too_rare(column: Candidate) -> InputError:
    return InputError(
        f"The column {quoted(column.name)} has {_TOO_RARE}, and rarer ones are not named, since "
        "every party sees the terms. Draft from more rows, or from a data dictionary."
    )


def _settle_target(target: Candidate, kind: str | None) -> None:
    name = quoted(target.name)
    if target.may_be_classes and not kind:
        raise InputError(
            f"The target {name} is a few whole numbers, which may be classes or a quantity, and "
            "the shares depend on which. Pass --target-kind category or --target-kind number. "
            'The terms will then list its categories, or say kind = "number".'
        )
    if kind == "number":
        if target.kind not in ("number", "boolean"):
            raise InputError(f"The target {name} does not hold numbers. Leave out --target-kind.")
        target.kind, target.is_quantity = "number", True
    elif kind == "category" and target.kind not in ("category", "boolean"):
        if target.declared is not None:
            raise InputError(f"In the dictionary, list the values of {name} as its categories.")
        if _has_too_few_levels(target):
            raise _too_rare(target)
        target.kind, target.levels = "category", sorted(target.levels, key=lambda n: (len(n), n))


def _draft_mode(draft: Draft, asked: DraftOptions) -> None:
    if asked.trust_coordinator:
        why = (
            "Providers send exact summaries, from which the coordinator could work out rows. Each "
            "must agree to that, with --trust-coordinator."
        )
        draft.put("trust_coordinator", True, why)
    else:
        why = (
            "All that a provider sends is differentially private. A smaller epsilon protects more, "
            "and makes the shares noisier: `fedvol simulate --sizes` shows how much."
        )
        draft.put("epsilon", DRAFTED_EPSILON, why)


def _draft_rows(draft: Draft, used: list[Candidate], whose: str | None, is_named: bool) -> None:
    if whose and not is_named:
        draft.advice = (
            f"The column {quoted(whose)} looks like an identifier, and repeats. If it identifies "
            "people, name it as person. Otherwise each site must pass --not-person."
        )
    if whose:
        why = "This column is neither valued nor sent. One row stands for each person."
        draft.put("person", whose, draft.advice or why, example=not is_named)
    why = 'A row with a missing value is dropped ("drop") or takes the pooled mean ("mean").'
    # Other sites may have more gaps than the sample.
    too_many = sum(each.missing for each in used) > Terms.max_dropped / 2
    draft.put("missing", "mean" if too_many else "drop", why)


def _draft_prediction(draft: Draft, target: Candidate, asked: DraftOptions) -> None:
    why = (
        "Each table is valued by how much it helps a model to predict the target for someone else. "
        "Take out of columns all that is only known once the target is."
    )
    draft.put("utility", "prediction", why)
    draft.put("target", target.name)
    why = (
        'The provider whose trusted sample scores the predictions. It is not paid. With "peers", '
        "three or more providers score one another: then check that they are independent, since "
        "a second name gains."
    )
    draft.put("judge", asked.judge or "peers", why)


def _draft_payment(draft: Draft) -> None:
    """Write out the protections that a budget would bring, so that they hold without one too."""
    plain, paid = (parse_terms(draft.settings | more) for more in ({}, {"budget": _BUDGET}))
    why = "With these, copies and far or stretched rows gain little."
    for key in _PROTECTIONS:
        if getattr(paid, key) != getattr(plain, key):
            draft.put(key, getattr(paid, key), why)
            why = ""
    if paid.merge_radius:
        draft.put("omega", 0.05, "Cells this small match little but equal rows.")
    draft.put("budget", _BUDGET, "The amount to divide.", example=True)


def _draft_column(column: Candidate, reading: ReadOptions) -> Draft:
    draft = Draft()
    if column.kind == "text":
        pin_encoder(column.name, draft.values, reading)
    elif column.declared is not None:
        draft.values |= column.declared
        draft.comments[next(iter(draft.values), "")] = column.description
    elif column.kind == "embedding":
        draft.put("dimensions", column.dimensions)
    elif column.kind == "category":
        draft.put("categories", list(column.levels))
        if column.has_others:
            # A class of the sample's own may be called Other, and must not take in the unlisted.
            is_taken = "other" in map(name_key, column.levels)
            draft.put("other", "Unlisted" if is_taken else "Other")
    elif column.kind != "number":
        draft.put("kind", column.kind)
    return draft
