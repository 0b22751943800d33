"""Gradient boosting of an embedding on LMNN's objective."""

import numpy as np

from similearn._utils.typing import Array
from similearn.learners.mahalanobis._impostors import ImpostorSet, view_of
from similearn.learners.mahalanobis._space import working_dtype
from similearn.optim.forms import EmbeddingForm

from ._trees import Tree, TreeGrower

#: The hinge's corner is rounded over ± this.
WIDTH = 0.1
_GUARDS, _PAIRS_PER_ROW, _MAX_HALVINGS = 6, 256, 12


class Booster:
    """Moves the class-sorted rows of `start`, a tree at a time.

    `embedding` is in the units in which the margin is 1; trees and objectives are in those given.
    """

    def __init__(
        self,
        start: Array,
        margin: float,
        pairs: ImpostorSet,
        grower: TreeGrower,
        learning_rate: float,
        rng: np.random.Generator,
    ) -> None:
        self._pairs, self._grower, self._rng = pairs, grower, rng
        self._longest = self._step = learning_rate
        self._margin, self._last_scanned = margin, np.inf
        start = (start - start.mean(axis=0)) / np.sqrt(margin)
        dtype = working_dtype(1e-3, np.sqrt(start.var(axis=0).sum()))
        self._form = EmbeddingForm(len(start), start.shape[1], dtype, pairs.workers)
        self.embedding = self._form.embedding[:, : start.shape[1]]
        self.embedding[:] = start
        self.refresh()

    def refresh(self) -> None:
        """Scan for the impostors."""
        targets, view = self._pairs.targets, view_of(self.embedding)
        values = self._form.values(targets.anchors, targets.others)
        budget = _PAIRS_PER_ROW * len(self.embedding)
        self._pairs.refresh(lambda: [view], values, WIDTH, _GUARDS, budget)
        if self.evaluate() > 1.5 * self._last_scanned:  # The steps have outrun the working set.
            self._longest = self._step = self._step / 2
        self._last_scanned = self._rounded

    def evaluate(self) -> float:
        """The rounded objective. It also sets `objective`, the exact one."""
        values = self._form.values(self._pairs.left, self._pairs.right)
        self._rounded, exact = self._pairs.loss(values, WIDTH)
        self.objective = self._margin * exact
        return self._rounded

    def gradient(self) -> Array:
        """In the embedding, at the last evaluation."""
        pulls = self._form.pulls(self._pairs.left, self._pairs.right, self._pairs.slopes())
        return 2 * pulls[:, : self.embedding.shape[1]]

    def add_tree(self) -> Tree:
        """Fit a tree to the negative gradient, and halve its step until the objective falls."""
        tree, leaf_of_row = self._grower.grow(-self.gradient(), self._rng)
        before, last = self.embedding.copy(), self._rounded
        for step in [*(self._step / 2.0 ** np.arange(_MAX_HALVINGS)), 0.0]:
            leaves = step * tree.leaves
            np.add(before, leaves.astype(before.dtype)[leaf_of_row], out=self.embedding)
            if self.evaluate() < last:
                self._step = min(1.25 * step, self._longest)
                break
        return tree._replace(leaves=(np.sqrt(self._margin) * leaves).astype(np.float32))
