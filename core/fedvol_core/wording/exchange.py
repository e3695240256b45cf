"""What to carry next, when a provider takes part by files."""

from fedvol_core.wording.table import says


@says("carry-out")
def _carry_out(folder: str, message: str, twin: str, answer: str | None) -> str:
    back = f" Then carry {answer} back, and run `fedvol join` again." if answer else ""
    return (
        f"{message} is ready in {folder}, and {twin} spells it out. Carry the folder to a machine "
        f"with a network, and run `fedvol relay` on it.{back}"
    )


@says("answer-outdated")
def _answer_outdated(found: str, message: str) -> str:
    return f"The newest answer in the folder, {found}, is not the one to {message}."


@says("delivered")
def _delivered(message: str, address: str) -> str:
    return f"Delivered {message} to {address}."


@says("delivered-before")
def _delivered_before(message: str, address: str) -> str:
    return f"The coordinator at {address} has {message} already, or no longer needs it."


@says("relay-waiting")
def _relay_waiting(others: str) -> str:
    return f"Waiting for {others}." if others else "Waiting for the study's next step."


@says("carry-in")
def _carry_in(folder: str, answer: str) -> str:
    return f"Wrote {answer} in {folder}. Carry the folder back, and run `fedvol join` there again."


@says("no-answer-yet")
def _no_answer_yet() -> str:
    return "There is no answer yet. Run this again later."


@says("nothing-to-carry")
def _nothing_to_carry() -> str:
    return "There is nothing to carry back."
