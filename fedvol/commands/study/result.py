import shlex

import click

from fedvol.commands._operator import Connect, study_command
from fedvol.commands._outputs import Outputs, operator_output_options
from fedvol.receipts.receipt import lacks_submissions
from fedvol.render.terminal import say, working
from fedvol_core.wording.retention import receipt_reminder


@study_command
@click.option("--sensitivity", is_flag=True, help="Also vary the utility, judge and columns.")
@operator_output_options
def result(name: str, connect: Connect, sensitivity: bool, outputs: Outputs) -> None:
    """Print a finished study's result."""
    outputs.check()
    with working("Fetching the result"), connect() as operator:
        study, found = operator.status(name), operator.result(name)
    if sensitivity:
        with working("Valuing again under other terms"):
            found = found.with_sensitivity()
    outputs.emit(found, is_draft=study.can_publish)
    is_whole = not (found._evidence and lacks_submissions(found._evidence))
    if is_whole and not outputs.receipt and (reminder := receipt_reminder(study.terms)):
        say(f"{reminder} Pass --receipt FILE.", stderr=True)
    if outputs.receipt and not is_whole:
        say(
            "Warning: The coordinator has erased submissions, since a provider left or "
            "retention_days are up. This receipt proves the result, but not how it was found.",
            stderr=True,
            style="yellow",
        )
    if study.can_publish:
        command = shlex.join(["fedvol", "study", "publish", name, "--result", study.result_id])
        advice = "This result is under review: no provider has it, and it can still change."
        how = "To publish it, run this with the same --state or --credential:"
        say(f"{advice}\n{how} {command}", stderr=True, style="bold")
