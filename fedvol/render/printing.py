"""A result as text, and in a notebook."""

from collections.abc import Callable
from html import escape

import click

from fedvol.analysis.analysed import AnalysedResult
from fedvol.analysis.sensitivity import largest_move, ranges
from fedvol.render.explaining import own_entry, reasons, row_summaries
from fedvol.render.figures import percent
from fedvol.render.scores import judge_sentence, score_sentence
from fedvol.render.terminal import print_table, say, table_text
from fedvol_core.errors import printable
from fedvol_core.results.result import ProviderResult
from fedvol_core.wording.money import with_currency
from fedvol_core.wording.utilities import utility_title

VALUES = {
    "shapley": "Shapley",
    "banzhaf": "Banzhaf",
    "beta": "Beta Shapley",
    "leave-one-out": "leave-one-out",
}
MOST_PROVIDERS_ACROSS = 6
MOST_NOTEBOOK_ROWS = 50


def print_result(result: AnalysedResult, as_json: bool) -> None:
    """The result on standard output, and its warnings on standard error."""
    if as_json:
        click.echo(result.to_json())
    else:
        say(f"{headline(result)}\n", style="bold")
        if result.providers:
            columns = _columns(result)
            cells = ([cell(p) for cell in columns.values()] for p in result.providers)
            print_table([*columns], cells)
        else:
            say(judge_sentence(result))
        for sentence in _scores(result):
            say(f"\n{sentence}")
        if own := own_entry(result):
            rows, share = percent(own.rows / result.rows), percent(own.share)
            about = "about " if result._mode.adds_noise else ""
            say(f"\n{own.name} has {about}{rows} of the rows and a share of {share}.")
            for reason in reasons(result, own, row_summaries(result)):
                say(f"- {reason}")
        if result._variations is not None and result.providers:
            _print_sensitivity(result)
    for note in _notes(result):
        say(note, stderr=True, style="yellow")


def result_text(result: AnalysedResult) -> str:
    """The table of shares, followed by any warnings and flags."""
    columns = _columns(result)
    rows = ([cell(p) for cell in columns.values()] for p in result.providers)
    notes = "\n".join(map(printable, [*_scores(result), *_notes(result)]))
    return f"{printable(headline(result))}\n\n{table_text([*columns], rows)}\n\n{notes}".rstrip()


def headline(result: AnalysedResult) -> str:
    unit = "feature" if result._utility.is_judged else "dimension"
    return (
        f"{result.study}: {result.method} {VALUES[result.terms['value']]} shares of "
        f"{utility_title(result.terms['utility'])}, in {result.dimension} "
        f"{unit}{'s' * (result.dimension != 1)}"
    )


def _scores(result: AnalysedResult) -> list[str]:
    if result.score is None:
        return []
    legend = (
        '"alone" is the score of one provider\'s data, and "adds" what the others\' score gains '
        'with it. "± data" is how far a share would move with other samples of the same sizes.'
    )
    return [score_sentence(result), *([legend] if result.providers else [])]


def _notes(result: AnalysedResult) -> list[str]:
    flags = [f"Flag on {p.name}: {flag.message}" for p in result.providers for flag in p.flags]
    return [f"Warning: {warning}" for warning in result.warnings] + flags


def _columns(result: AnalysedResult) -> dict[str, Callable[[ProviderResult], str]]:
    pooled = result.pooled_shares
    columns: dict[str, Callable[[ProviderResult], str]] = {
        "provider": lambda p: p.name,
        "share": lambda p: f"{p.share:.4f}",
    }
    if result._mode.adds_noise:
        columns["± noise"] = lambda p: f"{p.noise_error:.4f}"
    if result.score is not None:
        columns["± data"] = lambda p: f"{p.data_error or 0:.3f}"
    if result.method == "sampled":
        columns["± sampling"] = lambda p: f"{p.sampling_error:.1e}"
    if result.approximate:
        columns["± merging"] = lambda p: f"{p.merge_error:.1e}"
    if pooled:
        columns["without noise" if result._mode.adds_noise else "pooled"] = lambda p: (
            f"{pooled[p.name]:.4f}"
        )
        columns["difference"] = lambda p: f"{p.share - pooled[p.name]:+.1e}"
    if result.score is not None:
        columns["alone"] = lambda p: f"{p.score_alone or 0:.1%}"
        columns["adds"] = lambda p: f"{p.score_added or 0:+z.1%}"
    if result.terms.get("budget"):
        columns[with_currency("payout", result.terms.get("currency"))] = lambda p: f"{p.payout:,}"
    about = "about " if result._mode.adds_noise else ""
    columns["people" if result.terms.get("person") else "rows"] = lambda p: f"{about}{p.rows:,}"
    columns["cells"] = lambda p: f"{about}{p.cells:,}"
    if result._mode.matches_cells:
        columns["shared"] = lambda p: f"{p.shared_cells:,}"
    return columns


def _print_sensitivity(result: AnalysedResult) -> None:
    variations, agreed = result.sensitivity, result.shares
    tried = {one.label: one.shares for one in variations if one.shares}
    extremes = ranges(result, variations)
    say("\nShares under other terms\n", style="bold")
    if len(agreed) <= MOST_PROVIDERS_ACROSS:
        least, most = ({name: pair[end] for name, pair in extremes.items()} for end in (0, 1))
        rows = {"as agreed": agreed, **tried, "least": least, "most": most}
        print_table(
            ["terms", *agreed],
            ([label, *(f"{row[name]:.4f}" for name in agreed)] for label, row in rows.items()),
        )
    else:
        moves = {label: largest_move(result, shares) for label, shares in tried.items()}
        print_table(
            ["terms", "moves most", "by"],
            ([label, name, f"{move:+.4f}"] for label, (name, move) in moves.items()),
            left=(0, 1),
        )
        say("")
        print_table(
            ["provider", "as agreed", "least", "most"],
            ([name, *(f"{x:.4f}" for x in (agreed[name], *extremes[name]))] for name in agreed),
        )
    say("")
    if any(one.kind == "column" for one in variations):
        say("With a column left out, cells stay as they were.")
    if error := max((one.sampling_error or 0 for one in variations), default=0):
        say(f"These shares are sampled, with errors of up to {error:.1e}.")
    for one in variations:
        if one.reason:
            say(f"No shares for {one.label}. {one.reason}")


def notebook_html(result: AnalysedResult) -> str:
    def text(value: str) -> str:
        return escape(printable(value))

    columns = _columns(result)
    head = "".join(f"<th>{text(name)}</th>" for name in columns)
    body = "".join(
        f"<tr>{''.join(f'<td>{text(cell(p))}</td>' for cell in columns.values())}</tr>"
        for p in result.providers[:MOST_NOTEBOOK_ROWS]
    )
    notes = [*_scores(result), *_notes(result)]
    if len(notes) > MOST_NOTEBOOK_ROWS:
        notes[MOST_NOTEBOOK_ROWS:] = [f"{len(notes) - MOST_NOTEBOOK_ROWS:,} more are not shown."]
    if (hidden := len(result.providers) - MOST_NOTEBOOK_ROWS) > 0:
        notes.insert(0, f"{hidden:,} more providers are in to_frame().")
    # The classes keep MathJax from reading a name such as $x$ as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{text(headline(result))}</b></p>'
        f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
        f"<ul>{''.join(f'<li>{text(note)}</li>' for note in notes)}</ul></div>"
    )
