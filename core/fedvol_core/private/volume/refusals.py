"""Studies of variety whose shares would be mostly noise. Both are known before anything is sent."""

import math

from fedvol_core.errors import InputError, quoted
from fedvol_core.private.grams import DIAGONAL, LENGTH
from fedvol_core.private.volume.mechanism import Mechanism
from fedvol_core.terms import Terms

FEWEST_CELLS = 200
NUMBER_SPAN = 6  # deviations that a number's cells cover
# A small table under narrower terms may be one among large ones, and does no harm there.
WIDE = 64  # features
# Times the noise on a matrix's entry, in cells. With fewer, four equal tables are too noisy to pay.
ROWS_PER_FEATURE = 2.5


def is_discrete(terms: Terms) -> bool:
    """Whether every column is a category or a yes/no, so that a cell has one possible row."""
    return all(column.has_levels for column in terms.read_columns)


def check_cells(terms: Terms) -> None:
    """Raise InputError if the columns have so few cells that every table would fill them."""
    cells = 1.0
    for column in terms.read_columns:
        levels = max(NUMBER_SPAN / terms.omega, 2)
        cells *= column.width + 1 if column.has_levels else levels ** min(column.width, 8)
    if cells < FEWEST_CELLS:
        raise InputError(
            f"These columns allow only about {cells:,.0f} different rows. Tables would hold much "
            "the same ones, so a private study of variety would measure mostly its own noise: it "
            f"needs {FEWEST_CELLS}. Add columns of numbers. Or name a target, to value the rows "
            "for predicting it."
        )


def check_rows(mechanism: Mechanism, rows: int, name: str) -> None:
    """Raise InputError if wide terms spread so many distinct rows thinner than their noise."""
    terms, width = mechanism.terms, mechanism.shape.width
    noise = mechanism.gram_noise / (DIAGONAL * LENGTH**2) * max(terms.max_influence or 1, 1)
    needed = math.ceil(ROWS_PER_FEATURE * noise * width)
    if width > WIDE and rows < needed:
        widest = max(terms.read_columns, key=lambda column: column.width)
        fewer = "to use fewer columns"
        if widest.is_category:
            fewer = f"to group the {widest.width + 1:,} categories of {quoted(widest.name)}"
        elif widest.dimensions:
            fewer = f"for a shorter embedding in {quoted(widest.name)}"
        raise InputError(
            f"The terms are too wide for the table of {quoted(name)}. At epsilon = "
            f"{terms.epsilon:g}, {width:,} features need about {needed:,} distinct rows to stand "
            f"out from the noise, and it has {rows:,}. Ask the operator {fewer}, so that at most "
            f"{WIDE} features are left, or to raise epsilon. Nothing was sent."
        )
