"""A result as text."""

from collections.abc import Callable

import click

from fedvol.analysis.analysed import AnalysedResult
from fedvol.analysis.sensitivity import WhatIfs
from fedvol.render.explaining import error_sentence, own_entry, reasons, row_summaries
from fedvol.render.paying import basis_sentence, conclusion, pays
from fedvol.render.scores import judge_sentence, score_sentence
from fedvol.render.terminal import print_table, say, table_text
from fedvol_core.errors import printable
from fedvol_core.results.result import ProviderResult
from fedvol_core.wording.money import with_currency
from fedvol_core.wording.utilities import TITLES

VALUES = {
    "shapley": "Shapley",
    "banzhaf": "Banzhaf",
    "beta": "Beta Shapley",
    "leave-one-out": "leave-one-out",
}
MOST_PROVIDERS_ACROSS = 6


def print_result(result: AnalysedResult, as_json: bool) -> None:
    """The result on standard output, and its warnings on standard error."""
    if as_json:
        click.echo(result.to_json())
    else:
        say(f"{headline(result)}\n", style="bold")
        if result.providers:
            print_table(*_table(result))
        else:
            say(judge_sentence(result))
        for sentence in _legend(result):
            say(f"\n{sentence}")
        if own := own_entry(result):
            say(f"\n{' '.join(conclusion(result, own))}")
            for reason in reasons(result, own, row_summaries(result)):
                say(f"- {reason}")
        if result._variations is not None and result.providers:
            _print_sensitivity(result)
    for note in _notes(result):
        say(note, stderr=True, style="yellow")


def result_text(result: AnalysedResult) -> str:
    """The table of shares, followed by any warnings and flags."""
    notes = "\n".join(map(printable, [*_legend(result), *_notes(result)]))
    return f"{printable(headline(result))}\n\n{table_text(*_table(result))}\n\n{notes}".rstrip()


def headline(result: AnalysedResult) -> str:
    unit = "feature" if result._utility.is_judged else "dimension"
    return (
        f"{result.study}: {result.method} {VALUES[result.terms['value']]} shares of "
        f"{TITLES[result.terms['utility']]}, in {result.dimension} "
        f"{unit}{'s' * (result.dimension != 1)}"
    )


def _legend(result: AnalysedResult) -> list[str]:
    """What a reader needs beside the table."""
    about_table = [error_sentence(result), basis_sentence(result)] if result.providers else []
    return [*filter(None, [score_sentence(result), *about_table])]


def _notes(result: AnalysedResult) -> list[str]:
    flags = [f"Flag on {p.name}: {flag.message}" for p in result.providers for flag in p.flags]
    return [f"Warning: {warning}" for warning in result.warnings] + flags


def _table(result: AnalysedResult) -> tuple[list[str], list[list[str]]]:
    """The headings, and a row for each provider."""
    terms, pooled, is_noisy = result._terms, result.pooled_shares, result._mode.adds_noise
    columns: list[tuple[str, Callable[[ProviderResult], str]]] = [
        ("provider", lambda p: p.name),
        ("share", lambda p: f"{p.share:.4f}"),
        ("error", lambda p: f"{p.error:.4f}"),
    ]
    if pooled:
        columns += [
            ("pooled", lambda p: f"{pooled[p.name]:.4f}"),
            ("difference", lambda p: f"{p.share - pooled[p.name]:+.1e}"),
        ]
    if terms.budget:
        columns += [
            (with_currency("payout", terms.currency), lambda p: f"{p.payout:,}"),
            ("error", lambda p: f"{p.payout_error:,.0f}"),
        ]
    elif pays(terms):
        columns += [
            ("paid share", lambda p: f"{p.paid_share:.4f}"),
            ("error", lambda p: f"{p.paid_error:.4f}"),
        ]
    unit = "people" if terms.person else "rows"
    columns.append((unit, lambda p: f"{'about ' * is_noisy}{p.rows:,}"))
    rows = [[figure(entry) for _, figure in columns] for entry in result.providers]
    return [heading for heading, _ in columns], rows


def _print_sensitivity(result: AnalysedResult) -> None:
    variations, agreed = result.sensitivity, result.shares
    found = WhatIfs.of(result, variations)
    what, style = "Shares", ".4f"
    if found.is_money:
        what, style = with_currency("Payouts", result._terms.currency), ",.2f"
    say(f"\n{what} under other terms\n", style="bold")
    if len(agreed) <= MOST_PROVIDERS_ACROSS:
        least, most = ({name: found.extremes(name)[end] for name in agreed} for end in (0, 1))
        rows = {"as agreed": found.agreed, **found.tried, "least": least, "most": most}
        print_table(
            ["terms", *agreed],
            ([label, *(f"{row[name]:{style}}" for name in agreed)] for label, row in rows.items()),
        )
    else:
        moves = {label: found.largest_move(label) for label in found.tried}
        print_table(
            ["terms", "moves most", "by"],
            ([label, name, f"{move:+{style}}"] for label, (name, move) in moves.items()),
            left=(0, 1),
        )
        say("")
        figures = {name: (found.agreed[name], *found.extremes(name)) for name in agreed}
        print_table(
            ["provider", "as agreed", "least", "most"],
            ([name, *(f"{x:{style}}" for x in own)] for name, own in figures.items()),
        )
    say("")
    if any(one.kind == "judge" and one.setting in agreed for one in variations):
        say("A provider that stands in as the judge stays as agreed.")
    if result.score is None and any(one.kind == "column" for one in variations):
        say("With a column left out, rows that differ only in it still count apart.")
    if error := max((one.sampling_error or 0 for one in variations), default=0):
        say(f"Sampling or noise gives the shares errors of up to {error:.1e}.")
    for one in variations:
        if one.reason:
            say(f"No shares for {one.label}. {one.reason}")
