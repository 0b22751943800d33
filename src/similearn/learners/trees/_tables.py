"""The probabilities of tree edits, written as choices for the EM driver."""

import numpy as np

from similearn._utils.typing import Array
from similearn.learners._edit_tables import Habits, add_tied, joint_prior, joint_ties, prior_shares
from similearn.metrics.strings.operations import Operations
from similearn.optim.choices import Choices, ChoicesBuilder


def joint_choices(operations: Operations, symmetric: bool) -> Choices:
    """One distribution over all the operations, and the end."""
    builder, slots = ChoicesBuilder(len(operations)), np.arange(len(operations))
    ties, sizes = joint_ties(operations, symmetric), operations.multiplicity
    add_tied(builder, slots, joint_prior(operations), ties, sizes, len(operations.symbols))
    return builder.build()


def add_conditional(builder: ChoicesBuilder, operations: Operations, n_go_on: Array) -> Array:
    """The choices of p(query | reference), by slot. Slot 0 is "go on": to add no node.

    A slot's weight is its own choice, times "go on" as often as `n_go_on` says.
    """
    prior = prior_shares(operations, Habits())
    slots, choices = np.flatnonzero(prior), np.zeros(len(prior), np.intp)
    choices[slots] = builder.add(prior[slots], operations.reference[slots])
    for power in range(n_go_on.max()):
        builder.also_link(slots[n_go_on[slots] > power], choices[0])
    builder.link(slots, choices[slots], shared_by=operations.multiplicity[slots])
    return choices
