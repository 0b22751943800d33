"""Tables of edit probabilities, written as choices for the EM driver."""

from typing import NamedTuple

import numpy as np

from similearn._utils.typing import Array
from similearn.metrics.strings.operations import Operations, by_kind
from similearn.optim.choices import ChoicesBuilder


class Habits(NamedTuple):
    """Before any data: what becomes of a reference's symbol, and how often the query adds one."""

    kept: float = 0.7
    changed: float = 0.2
    dropped: float = 0.1
    added: float = 0.1


def prior_shares(operations: Operations, habits: Habits) -> Array:
    """By slot. Those of one reference symbol sum to 1; so do those of the gap, the end included."""
    n_symbols = len(operations.symbols)
    others = n_symbols + (operations.reference == operations.alphabet.unseen)
    shares = by_kind(operations, *habits[:3], habits.added / (n_symbols + 1))
    shares[0] = 1 - habits.added
    return shares * operations.multiplicity / np.where(operations.is_substitution, others, 1)


def add_conditional_table(
    builder: ChoicesBuilder, operations: Operations, weights: Array, habits: Habits
) -> None:
    """p(query | reference), for the `weights` of one state's slots.

    One choice is to add a symbol to the query or not. If not, another says what the next symbol of
    the reference becomes; or, where there is none, the query ends. What the habits rule out
    stays impossible.
    """
    prior = prior_shares(operations, habits)
    slots = np.flatnonzero(prior)
    choices = builder.add(prior[slots], operations.reference[slots])
    builder.link(weights[slots[operations.reference[slots] > 0]], choices[0])
    builder.link(weights[slots], choices, shared_by=operations.multiplicity[slots])


def joint_prior(operations: Operations) -> Array:
    """As `prior_shares`, with equally likely symbols in a reference of about ten."""
    shares = prior_shares(operations, Habits())
    shares[operations.reference > 0] *= 0.9 * shares[0] / (len(operations.symbols) + 1)
    shares[0] *= 0.1
    return shares


def joint_ties(operations: Operations, symmetric: bool) -> Array:
    """Slots with equal numbers have one probability. So do all the unlisted substitutions."""
    ties = np.where(operations.query < 0, len(operations) - 1, np.arange(len(operations)))
    return np.minimum(ties, operations.mirror()) if symmetric else ties


def add_tied(
    builder: ChoicesBuilder,
    weights: Array,
    prior: Array,
    ties: Array,
    sizes: Array,
    mass: float = 1.0,
) -> Array:
    """One distribution over the last axis of `weights`, whose entry k is `sizes[k]` outcomes.

    Outcomes with equal `ties` are equally likely. Rows of `weights` share the distribution.
    Returns each entry's choice.
    """
    tied = np.unique(ties, return_inverse=True)[1]
    choices = builder.add(np.bincount(tied, prior), mass=mass)
    builder.link(weights, choices[tied], shared_by=np.bincount(tied, sizes)[tied])
    return choices[tied]
