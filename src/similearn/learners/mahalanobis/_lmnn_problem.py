"""LMNN's objective over a working set of impostors."""

import numpy as np
from scipy import linalg

from similearn._kernels.impostors import hinge_triplets
from similearn._kernels.simd import aligned_zeros
from similearn._utils.memory import row_blocks
from similearn._utils.parallel import Workers
from similearn._utils.typing import Array
from similearn.optim.duality import lower_bound
from similearn.optim.forms import FactorForm
from similearn.optim.penalties import logdet_divergence
from similearn.search.impostors import find_impostors, share_room
from similearn.search.targets import Neighborhoods

from ._space import principal_axes, working_dtype

#: The most (anchor, impostor) pairs held at once, about 300 MB. Beyond it they are sampled.
MAX_PAIRS = 2**23
_PILOT_ANCHORS = 32


class LargeMarginProblem:
    """The objective as a function of a map A of the whitened points.

    Whitening by the scatter of the target differences makes the pull term a multiple of ‖A‖²,
    which is what lets L-BFGS converge in few steps. `points` are centred and sorted by class.
    """

    def __init__(
        self,
        points: Array,
        class_starts: Array,
        targets: Neighborhoods,
        push_weight: float,
        alpha: float,
        n_components: int,
        tol: float,
        workers: Workers,
    ) -> None:
        self.class_starts, self.targets, self.workers = class_starts, targets, workers
        self.push_weight, self.alpha = push_weight, alpha
        n_rows, width = points.shape
        n_targets = len(targets.anchors)

        scatter, self.share_of_copies = np.zeros((width, width)), 0.0
        for part in row_blocks(n_targets, width):
            differences = points[targets.anchors[part]] - points[targets.others[part]]
            scatter += differences.T @ differences
            self.share_of_copies += np.sum(~differences.any(axis=1)) / n_targets
        variances, self._axes = linalg.eigh(scatter / n_targets, driver="evd")
        points = points @ self._axes
        overall = np.einsum("ij,ij->j", points, points) / n_rows
        # Where every row coincides with its targets, only the classes have a scale.
        typical = variances.sum() if variances.sum() > 1e-20 * overall.sum() else overall.sum()
        #: M₀ is the identity after division by this.
        self._unit = np.sqrt(typical)
        floor = np.minimum(overall, typical / width) * 1e-2 + 2 * alpha * typical / n_targets
        self._gains = 1 / np.sqrt((np.maximum(variances, 0) + floor) * width)
        points *= self._gains
        self._pull = np.diag(n_targets * np.maximum(variances, 0) * self._gains**2)
        spread = np.sqrt(overall @ self._gains**2)
        self.form = FactorForm(points.astype(working_dtype(tol, spread)), n_components, workers)
        self._codes = np.repeat(np.arange(len(class_starts) - 1), np.diff(class_starts))
        self._counts: Array | None = None
        self._last: tuple[Array, float, tuple[float, Array]] | None = None

    def whitened(self, factor: Array | None) -> Array:
        """A from L. Without L: the whitened directions in which the points vary most."""
        if factor is None:
            return principal_axes(self.form.X).T[: self.form.n_components]
        return factor @ self._axes / self._gains

    def unwhitened(self, A: Array) -> Array:
        return (A * self._gains) @ self._axes.T

    def target_values(self, A: Array) -> Array:
        self.form.embed(A)
        return self.form.values(self.targets.anchors, self.targets.others)

    def refresh(self, A: Array, width: float, guards: float, budget: int) -> None:
        """Scan all pairs for the impostors under A, and about `guards` more for each anchor.

        The guards are the pairs that are closest to becoming impostors. They keep the next
        steps from opening violations that the working set cannot see.
        """
        values, offsets = self.target_values(A), self.targets.offsets
        has_targets = np.diff(offsets) > 0
        reaches = np.zeros(len(has_targets))
        reaches[has_targets] = 1 + width + np.maximum.reduceat(values, offsets[:-1][has_targets])
        embedding = self.form.embedding[:, : len(A)]
        # With the most variance first, the scan gives up on far pairs soonest.
        axes = principal_axes(embedding[:: 1 + len(embedding) // 1024])
        embedding = embedding @ axes.astype(embedding.dtype)
        reaches *= self._stretch(embedding, reaches, guards)

        n_rows = len(reaches)
        rivals = n_rows - np.diff(self.class_starts)[self._codes]
        wanted = rivals if self._counts is None else np.minimum(rivals, 3 * self._counts + 64)
        room = share_room(wanted, min(budget, MAX_PAIRS))
        impostors, counts = find_impostors(
            embedding, self.class_starts, reaches, room, self.workers
        )
        self._counts, self._impostor_offsets = counts, impostors.offsets + len(values)
        self._multiplicities, self._last = np.maximum(counts / room, 1.0), None
        self._left = np.concatenate([self.targets.anchors, impostors.anchors])
        self._right = np.concatenate([self.targets.others, impostors.others])
        self.is_sampled = bool(self._multiplicities.max() > 1)
        #: The objective's relative sampling error, once the working set can grow no further.
        self.noise = 0.0
        if self.is_sampled and budget >= MAX_PAIRS and room.sum() > MAX_PAIRS // 2:
            self.noise = 4 / np.sqrt(MAX_PAIRS)

    def _stretch(self, embedding: Array, reaches: Array, guards: float) -> float:
        """By how much to lengthen every reach to take in the guards, judged on a few anchors."""
        anchors = np.flatnonzero(reaches)
        anchors = anchors[:: -(-len(anchors) // _PILOT_ANCHORS)]
        norms = np.einsum("ij,ij->i", embedding, embedding)
        ratios = norms[anchors, None] + norms - 2 * embedding[anchors] @ embedding.T
        ratios /= reaches[anchors, None]
        outside = ratios[(ratios > 1) & (self._codes[anchors, None] != self._codes)]
        if not len(outside):
            return 2.0
        place = min(int(guards * len(anchors)), len(outside) - 1)
        return 1.01 * float(np.partition(outside, place)[place])

    def evaluate(self, A: Array, width: float) -> tuple[float, Array]:
        """The objective with the hinge rounded over ±`width`, and its gradient.

        Also sets `exact`, the objective with the exact hinge.
        """
        if self._last is None or self._last[0] is not A or self._last[1] != width:
            self._last = A, width, self._evaluate(A, width)
        return self._last[2]

    def _evaluate(self, A: Array, width: float) -> tuple[float, Array]:
        self.form.embed(A)
        values = self.form.values(self._left, self._right)
        slopes, losses = np.empty_like(values), np.empty((len(self._codes), 2))
        self.workers.run(
            lambda rows: hinge_triplets(
                values, self.targets.offsets, self._impostor_offsets, self._multiplicities,
                width, rows.start, rows.stop, slopes, losses, aligned_zeros(1, 1, values.dtype),
            ),
            self.workers.share(len(losses), 16 * len(values)),
            16 * len(values),
        )  # fmt: skip
        n_targets, mu = len(self.targets.anchors), self.push_weight
        self._push_slopes = slopes
        gradient = self.form.gradient(self._left, self._right, self._weights())
        rest = (1 - mu) * values[:n_targets].sum(dtype=np.float64)
        if self.alpha:
            to_prior = self._gains * self._unit
            divergence, slope = logdet_divergence(A * to_prior)
            rest += self.alpha * divergence
            gradient += self.alpha * slope * to_prior
        rounded, exact = losses.sum(axis=0)
        self.exact = float(rest + mu * exact)
        return float(rest + mu * rounded), gradient

    def gradient_in_matrix(self) -> Array:
        """The gradient of the pull and push terms in AᵀA, at the last point evaluated."""
        return self.form.scatter(self._left, self._right, self._weights())

    def _weights(self) -> Array:
        weights = self.push_weight * self._push_slopes
        weights[: len(self.targets.anchors)] += 1 - self.push_weight
        return weights

    def lower_bound(self) -> float:
        """A bound on the optimum, from the hinge's slopes at the last point evaluated."""
        n_targets, mu = len(self.targets.anchors), self.push_weight
        # Any slopes in [0, 1] give a tangent below the hinge, so sampling weights must go.
        slopes = mu * self._push_slopes / self._multiplicities[self._left]
        pull = self._pull
        push = self.form.scatter(self._left, self._right, slopes)
        to_prior = self._gains * self._unit if self.alpha else np.ones(len(pull))
        units = np.outer(to_prior, to_prior)
        offset = float(slopes[:n_targets].sum())
        return lower_bound(offset, push / units, (1 - mu) * pull / units, self.alpha)
