"""When the coordinator erases a study's submissions, in words."""

from fedvol_core.terms import Terms


def erasure(terms: Terms) -> str:
    """A sentence for the operator and the sites alike."""
    if not (days := terms.retention_days):
        return "Submissions are kept until the study is deleted, or their site leaves it."
    erased = f"Submissions are erased {days:,} day{'s' * (days > 1)} after"
    if terms.is_from_earlier_release:
        return f"{erased} the last of them."
    return (
        f"{erased} the result is published. If it never is, they go {terms.idle_days:,} days after "
        "the last of them."
    )


def receipt_reminder(terms: Terms) -> str:
    """What the operator must hear before that, if anything is to be erased."""
    if not terms.retention_days:
        return ""
    return f"{erasure(terms)} Save the receipt before then: checking the shares needs it."
