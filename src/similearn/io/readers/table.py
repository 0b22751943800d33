"""What every reader takes and gives, and the limits that they share."""

from dataclasses import dataclass, field

import pandas as pd

from similearn._utils.memory import check_memory
from similearn._utils.typing import Matrix

MOST_CELLS = 50_000_000
#: The bytes of memory that a cell takes as a Python string, with its share of the text.
_CELL_BYTES = 100


@dataclass(frozen=True)
class Dialect:
    """What the user says of how files are written. None leaves it to the file."""

    encoding: str | None = None
    delimiter: str | None = None
    #: The line of the column names, from 1; 0 for none.
    header: int | None = None
    decimal: str | None = None
    dates: str | None = None


@dataclass
class Table:
    """The named columns of a file; and its `matrix`, if it holds its features as one.

    The frame's index has the line of each row in the file, or else its number from 0.
    """

    frame: pd.DataFrame
    matrix: Matrix = None
    #: What was skipped or assumed.
    notes: list[str] = field(default_factory=list)
    name: str = ""
    #: The column that the format itself makes the items: FASTA's sequence.
    sequence: str | None = None
    #: Whether the matrix stops at its last non-zero column, as in svmlight.
    is_open_ended: bool = False


def check_cells(n_cells: float, *, as_text: bool = True) -> None:
    cure = "Use fewer rows, or a .npy file"
    if as_text and n_cells > MOST_CELLS:
        raise ValueError(
            f"It has about {n_cells:,.0f} cells, over the limit of {MOST_CELLS:,}. {cure}."
        )
    check_memory(n_cells * (_CELL_BYTES if as_text else 32), "Reading it", "Use fewer rows")
