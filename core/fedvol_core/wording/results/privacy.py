"""What a result says about a private study's noise."""

from fedvol_core.wording.table import says


@says("noisy-result")
def _noisy_result(epsilon: float) -> str:
    return (
        f"Providers added noise for privacy (epsilon {epsilon:g}). Each share has a noise error, "
        "and the counts are estimates. Rows that two providers hold count twice under prediction, "
        "and otherwise if they are too few to see. Only plain signs of cheating get a flag."
    )


@says("too-noisy-to-pay")
def _too_noisy_to_pay(error: float, part: float, fit_for_choosing: bool) -> str:
    choosing = " The order of the shares is still a guide for choosing." * fit_for_choosing
    return (
        f"The noise errors are too wide to pay by the shares alone: the largest is {error:.3f}, "
        f"over {part:.0%} of an average share.{choosing} A new study with a larger epsilon or "
        "fewer columns would narrow them, and would spend more privacy."
    )
