"""The form of what a mode promises a provider. `private.py` and `trusted.py` fill it in."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Promise:
    guarantee: list[str]  # paragraphs; the first says which kind of protection this is
    coordinator_learns: str
    providers_learn: str
    limits: list[str]
    sizes: str  # how the size of what is sent depends on the table
    items: dict[str, str]  # what each item that the mode declares says of the table, by code
