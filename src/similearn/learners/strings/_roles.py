"""What the states of a state machine are for, before any data."""

import numpy as np

from similearn._utils.typing import Array
from similearn.learners._edit_tables import Habits

_COPIES = Habits(kept=1.0, changed=0.0, dropped=0.0, added=0.0)
#: The states after the first take these roles in turn: to do anything, change, add, or drop.
_ROLES = (
    Habits(),
    Habits(kept=0.0, changed=0.8, dropped=0.2, added=0.1),
    Habits(kept=0.0, changed=0.5, dropped=0.5, added=0.999),
    Habits(kept=0.0, changed=0.2, dropped=0.8, added=0.1),
)


def roles(n_states: int) -> tuple[list[Habits], Array]:
    """Each state's habits, and the prior on its moves. A zero stays zero.

    Moves cannot see which operation was made. The machine can remember an edit only if some states
    always make one, and EM does not find such states from a random start.
    """
    if n_states < 3:
        return [Habits()] * n_states, np.ones((n_states, n_states))
    habits = [_COPIES, *(_ROLES[state % len(_ROLES)] for state in range(n_states - 1))]
    edits = np.array([own.kept == 0 for own in habits])
    moves = np.tile(np.where(edits, 0.2 / edits.sum(), 0.8 / ((~edits).sum() - 1)), (n_states, 1))
    moves[0, ~edits], moves[:, 0], moves[0, 0] = 0.0, 0.0, 0.8
    return habits, moves
