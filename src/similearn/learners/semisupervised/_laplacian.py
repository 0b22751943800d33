"""What LRML and M-DML share: a linear objective with a LogDet barrier, and its closed form."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg

from similearn._utils.labels import Labels
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_count, check_real, is_auto
from similearn.learners._alpha import resolve_alpha
from similearn.learners._scaling import within_class_unit
from similearn.learners._scatter import scatter_of_pairs, scatters_of_classes
from similearn.learners._supervision import rows_used, squared_lengths, typical_square, usable
from similearn.learners.mahalanobis._base import MahalanobisLearner
from similearn.learners.mahalanobis._space import WorkingSpace, check_solver_memory
from similearn.metrics import Euclidean, Mahalanobis
from similearn.optim.descent import whitening
from similearn.search.graph import neighbour_edges

EXEMPTIONS = {"sparse": "it whitens the data, which makes every row dense"}
#: dissimilar_weight="auto", as a share of the weight at which there would be no minimum.
_SHARE_OF_LIMIT = 0.5
_ALPHA, _GRAPH_ROWS = 2.0, 50


@dataclass(frozen=True)
class Supervised:
    """The scatters of the similar and of the dissimilar pairs, in the coordinates of `space`."""

    space: WorkingSpace
    similar: Array
    dissimilar: Array
    #: The weight of one pair for each row with supervision.
    unit_weight: float
    #: The d² of a typical similar pair.
    unit_square: float
    #: At least the automatic α.
    usual_alpha: float


class LaplacianLearner(MahalanobisLearner):
    alpha: Any
    smoothness: Any
    dissimilar_weight: Any
    n_graph_neighbors: int
    unlabeled_label: Any
    n_jobs: int | None

    def _supervised(self, X: Items, y: Any) -> tuple[Array, Supervised]:
        """X as vectors, and what y says of it. Sets `alpha_`."""
        check_count(self.n_graph_neighbors, "n_graph_neighbors")
        X, kind = self._check_fit_input(X, y)
        if kind == "labels":
            y = self._partial_labels(y, self.unlabeled_label)
            self._warn_of_small_classes(y, 2)
        space = WorkingSpace(X, standardise=self.scale == "auto")
        check_solver_memory(space.rank, space.rank, "Use RegularizedMahalanobis(form='diagonal')")
        if kind == "labels":
            n_rows, total = len(y.order), float(y.sizes @ (y.sizes - 1) / 2)
            own = Labels(y.classes, y.codes[y.order])
            square = 2 * within_class_unit(space.points[y.order], own) ** 2
        else:
            y = usable(y, space.points)
            some = y.select(y.similar) if y.similar.any() else y
            n_rows, total = rows_used(y), float(some.weights.sum())
            square = typical_square(space.points, *some.indices.T)
        before = space.column_scales.max()
        if self.scale is None and not is_auto(self.alpha, "alpha"):
            space.restore_units()
        else:
            space.magnify(1 / np.sqrt(square))
        square *= (space.column_scales.max() / before) ** 2

        if kind == "labels":
            similar, dissimilar = scatters_of_classes(space.points, y)
        else:
            similar, dissimilar = (
                scatter_of_pairs(space.points, y.indices[sign], y.weights[sign])
                for sign in (y.similar, ~y.similar)
            )
        strength = _ALPHA * total / n_rows * min(1, space.rank / n_rows)
        self.alpha_ = resolve_alpha(self.alpha, strength, n_rows, space.rank, positive=True)
        return X, Supervised(space, similar, dissimilar, total / n_rows, square, strength)

    def _euclidean_edges(self, points: Array) -> Array:
        # On a grid, equal distances tie in the same way whatever the units of X.
        points = (points / np.sqrt(np.mean(points**2))).round(12)
        return neighbour_edges(Euclidean(), points, self.n_graph_neighbors, self.n_jobs)

    def _resolve_smoothness(self, given: Supervised, edges: Array) -> float:
        if not is_auto(self.smoothness, "smoothness"):
            return check_real(self.smoothness, "smoothness")
        space, squares = given.space, squared_lengths(given.space.points, edges)
        typical = np.median(squares[squares > 0]) if squares.any() else given.unit_square
        n_rows = min(space.n_rows - space.rank, 2 * space.rank, _GRAPH_ROWS)
        return float(given.unit_weight * n_rows / len(edges) * given.unit_square / typical)

    def _resolve_dissimilar_weight(self, given: Supervised, costs: list[Array]) -> float:
        """The problem must have a minimum with each of the graphs' `costs`."""
        is_automatic = is_auto(self.dissimilar_weight, "dissimilar_weight")
        # Or a larger α would only be met by a larger weight.
        alpha = min(self.alpha_, given.usual_alpha) if is_automatic else self.alpha_
        steepest = max(_repulsions(given, cost, alpha)[0][-1] for cost in costs)
        if is_automatic:
            return _SHARE_OF_LIMIT / steepest if steepest > 0 else 0.0
        weight = check_real(self.dissimilar_weight, "dissimilar_weight")
        if weight * steepest >= 1:
            raise ValueError(
                f"With dissimilar_weight={weight:g} the objective has no minimum: stretching one "
                f"direction gains without end. Set it below {1 / steepest:.3g}, or raise alpha."
            )
        return weight

    def _optimum(self, given: Supervised, cost: Array, weight: float) -> tuple[Array, float]:
        """A factor of (I + C / α)⁻¹, and the objective there, which is α log det(I + C / α)."""
        spectrum, axes, whitener = _repulsions(given, cost, self.alpha_)
        factor = (axes * np.sqrt(self.alpha_ / (1 - weight * spectrum))).T @ whitener
        return factor, float(-2 * self.alpha_ * np.linalg.slogdet(factor)[1])

    def _keep(self, given: Supervised, factor: Array) -> None:
        self.metric_ = Mahalanobis(factor=given.space.components(factor, self.n_components))


def _repulsions(given: Supervised, cost: Array, alpha: float) -> tuple[Array, Array, Array]:
    """The spectrum and axes of the dissimilar scatter, after the whitener of all the rest."""
    whitener = whitening(given.similar + cost + alpha * np.eye(len(cost)))[0]
    spectrum, axes = linalg.eigh(whitener @ given.dissimilar @ whitener.T, driver="evd")
    return spectrum, axes, whitener
