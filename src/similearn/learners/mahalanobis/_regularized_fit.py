"""The fit of `RegularizedMahalanobis`, and of the named methods that are instances of it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn.constraints import Constraints
from similearn.learners._supervision import curvature_weights, squared_lengths, typical_square
from similearn.metrics import Mahalanobis
from similearn.metrics.matrices import to_dense
from similearn.optim.comparisons import Comparisons, MarginLoss
from similearn.optim.convex import solve
from similearn.optim.losses import LARGEST_EXPONENT, MARGIN_LOSSES
from similearn.optim.problem import Problem

from ._base import MahalanobisLearner
from ._penalties import Costs, choose_penalties
from ._shapes import Diagonal, DiagonalInBasis, Dominant, Full, Shape
from ._space import WorkingSpace


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A loss, one or more penalties, and a form."""

    loss: str
    penalties: tuple[str, ...]
    form: str
    margin: float = 1.0
    threshold: float | None = None
    basis: Any = None

    @property
    def rotates(self) -> bool:
        """Whether the problem is the same in any orthonormal basis."""
        return self.form in ("full", "low_rank") and not {"l1", "l21"} & set(self.penalties)

    def natural_square(self, constraints: Constraints) -> float:
        """The median d² of the compared pairs under the natural metric, M₀."""
        return self.threshold or (self.margin or 1.0) * (10 if constraints.kind == "pairs" else 1)


class RegularizedLearner(MahalanobisLearner):
    """Minimises a loss on constraints plus penalties."""

    alpha: Any
    n_jobs: int | None
    verbose: bool

    def _solve(
        self,
        space: WorkingSpace,
        constraints: Constraints,
        recipe: Recipe,
        costs: Costs | None = None,
    ) -> float:
        """Set the fitted attributes, and return the threshold of the pairs."""
        pairs, unit = Comparisons(constraints), recipe.natural_square(constraints)
        space.magnify(np.sqrt(unit / typical_square(space.points, pairs.left, pairs.right)))
        with (
            Workers(self.n_jobs) as workers,
            progress_bar(type(self).__name__, self.max_iter, show=self.verbose) as report,
        ):
            shape = self._shape(space, recipe, workers)
            form, weights = shape.form, curvature_weights(space.points, pairs, unit)
            loss = MarginLoss(
                form, pairs, MARGIN_LOSSES[recipe.loss], recipe.margin, recipe.threshold
            )
            scatter = form.scatter(pairs.left, pairs.right, weights)
            identity = shape.near_identity(scatter / (unit * weights.sum()))
            slope = loss.tangent(0 * identity).slope
            penalties, alphas = choose_penalties(
                shape, constraints, recipe.penalties, self.alpha, costs or {}, slope
            )
            ridge = sum(penalty.stiffness * penalty.alpha for penalty in penalties)
            descent = shape.descent(
                scatter, ridge + 1e-9 * weights.sum(), least_size=unit * weights.sum() / 10
            )
            problem = Problem([loss, *penalties], loss.exact(0 * identity)[0], shape.convex)
            start = shape.start(identity, slope)
            if self._resumes:  # The last fit may have been to quite other data.
                start = min(shape.resume(self.metric_), start, key=problem.objective)
            optimum = solve(problem, descent, start, self.max_iter, self.tol, report)
            self.metric_ = Mahalanobis(factor=shape.factor(optimum.point, self.n_components))
            worst = loss.excess(optimum.point).max()  # This also moves the threshold there.
            if pairs.signs is not None and self.n_components is not None:
                embedding = space.points @ space.from_features(to_dense(self.metric_.factor)).T
                loss.excess_at(squared_lengths(embedding, np.c_[pairs.left, pairs.right]))

        if recipe.loss == "exponential" and worst > LARGEST_EXPONENT:
            raise ValueError(
                f"A constraint misses its margin by {worst:.3g}, which is too far for the "
                "exponential loss. Lower the threshold or the margin, or use loss='logistic'."
            )
        self._record(optimum)
        self.duality_gap_ = optimum.duality_gap
        self.alpha_ = alphas[0] if len(alphas) == 1 else np.array(alphas)
        return loss.threshold

    def _shape(self, space: WorkingSpace, recipe: Recipe, workers: Workers) -> Shape:
        if recipe.basis is not None:
            return DiagonalInBasis(space, workers, recipe.basis)
        if recipe.form == "low_rank":
            return Full(space, workers, int(self.n_components or 0))
        return {"full": Full, "diagonal": Diagonal, "dominant": Dominant}[recipe.form](
            space, workers
        )
