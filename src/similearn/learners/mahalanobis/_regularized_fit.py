"""The fit of `RegularizedMahalanobis`, and of the named methods that are instances of it."""

from typing import Any

import numpy as np

from similearn._utils.parallel import Workers
from similearn._utils.progress import progress_bar
from similearn.constraints import Constraints
from similearn.metrics import Mahalanobis
from similearn.metrics.matrices import to_dense
from similearn.optim.convex import solve
from similearn.optim.losses import LARGEST_EXPONENT
from similearn.optim.problem import Problem

from ._base import MahalanobisLearner
from ._evidence import Evidence, Listed
from ._penalties import Costs, choose_penalties
from ._recipe import Recipe
from ._shapes import Diagonal, DiagonalInBasis, Dominant, Full, Shape
from ._space import WorkingSpace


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
        return self._minimise(space, Listed(constraints), recipe, costs or {})

    def _minimise(
        self, space: WorkingSpace, evidence: Evidence, recipe: Recipe, costs: Costs
    ) -> float:
        unit = recipe.natural_square(evidence.kind)
        space.magnify(np.sqrt(unit / evidence.typical_square(space)))
        with (
            Workers(self.n_jobs) as workers,
            progress_bar(type(self).__name__, self.max_iter, show=self.verbose) as report,
        ):
            shape = self._shape(space, recipe, workers)
            loss, scatter, weight = evidence.pose(shape, recipe, unit)
            identity = shape.near_identity(scatter / (unit * weight))
            slope = loss.tangent(0 * identity).slope
            penalties, alphas = choose_penalties(
                shape, evidence.load, recipe.penalties, self.alpha, costs, slope
            )
            ridge = sum(penalty.stiffness * penalty.alpha for penalty in penalties)
            descent = shape.descent(scatter, ridge + 1e-9 * weight, least_size=unit * weight / 10)
            problem = Problem([loss, *penalties], loss.exact(0 * identity)[0], shape.convex)
            start = shape.start(identity, slope)
            if self._resumes:  # The last fit may have been to quite other data.
                start = min(shape.resume(self.metric_), start, key=problem.objective)
            optimum = solve(problem, descent, start, self.max_iter, self.tol, report)
            self.metric_ = Mahalanobis(factor=shape.factor(optimum.point, self.n_components))
            is_cut = evidence.kind == "pairs" and self.n_components is not None
            cut = space.from_features(to_dense(self.metric_.factor)) if is_cut else None
            worst, threshold = evidence.verdict(optimum.point, cut)

        if recipe.loss == "exponential" and worst > LARGEST_EXPONENT:
            raise ValueError(
                f"A constraint misses its margin by {worst:.3g}, which is too far for the "
                "exponential loss. Lower the threshold or the margin, or use loss='logistic'."
            )
        self._record(optimum)
        self.duality_gap_ = optimum.duality_gap
        self.alpha_ = alphas[0] if len(alphas) == 1 else np.array(alphas)
        return threshold

    def _shape(self, space: WorkingSpace, recipe: Recipe, workers: Workers) -> Shape:
        if recipe.basis is not None:
            return DiagonalInBasis(space, workers, recipe.basis)
        if recipe.form == "low_rank":
            return Full(space, workers, int(self.n_components or 0))
        return {"full": Full, "diagonal": Diagonal, "dominant": Dominant}[recipe.form](
            space, workers
        )
