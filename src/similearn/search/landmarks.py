"""Choosing landmarks among the training items."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from similearn._utils.typing import Array, Seed
from similearn._utils.validation import check_count


def draw_landmarks(codes: Array, n_landmarks: Any, random_state: Seed) -> Array:
    """At most `n_landmarks` rows, in order: first the unlabelled ones, whose code is -1.

    Labelled rows make up the number, drawn from the classes in turn, so that a rare class has some.
    """
    shuffled = check_random_state(random_state).permutation(len(codes))
    by_class = shuffled[np.argsort(codes[shuffled], kind="stable")]
    turns = np.empty(len(codes), int)
    turns[by_class] = np.arange(len(codes)) - np.searchsorted(codes[by_class], codes[by_class])
    order = np.argsort(np.where(codes < 0, -1, turns)[shuffled], kind="stable")
    return np.sort(shuffled[order[: check_count(n_landmarks, "landmarks")]])
