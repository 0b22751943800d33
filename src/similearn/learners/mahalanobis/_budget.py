"""What `MMC` and `DMLEig` share: a budget for the similar pairs, and a floor under M.

The constraints are Σ w d² + α tr M ≤ 1 and M ⪰ cI. Of the budget that the identity would take, a
share is due to α, and c is such that the floor takes that same share.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg

from similearn._utils.parallel import Workers
from similearn._utils.progress import Report
from similearn._utils.typing import Array
from similearn._utils.validation import check_real, is_auto
from similearn.constraints import Pairs
from similearn.learners._supervision import typical_square, usable_of_both_signs
from similearn.metrics import Mahalanobis
from similearn.optim.comparisons import Comparisons
from similearn.optim.convex import Optimum
from similearn.optim.descent import FactorDescent, whitening
from similearn.optim.forms import FactorForm
from similearn.optim.frank_wolfe import UnitTrace, frank_wolfe
from similearn.optim.joint_losses import JointLoss
from similearn.optim.projections import psd_factor

from ._base import MahalanobisLearner
from ._space import WorkingSpace, check_solver_memory


class BudgetLearner(MahalanobisLearner):
    alpha: Any

    @staticmethod
    def _auto_ridge(features_per_row: float) -> float:
        """alpha="auto", over the similar pairs' scatter along a typical direction."""
        return 4 * features_per_row

    def _split(self, pairs: Pairs, space: WorkingSpace) -> tuple[Comparisons, Comparisons]:
        """The similar pairs and the dissimilar ones."""
        pairs = usable_of_both_signs(pairs, space.points, type(self).__name__)
        return Comparisons(pairs.select(pairs.similar)), Comparisons(pairs.select(~pairs.similar))

    def _regularisers(
        self, space: WorkingSpace, similar: Comparisons, total_scatter: float
    ) -> tuple[float, float, float]:
        """α and c for the working coordinates, and the budget that M = cI leaves. Sets `alpha_`."""
        square = typical_square(space.points, similar.left, similar.right)
        typical = similar.weights.sum() * square / space.rank
        conversion = space.unit_conversion(1)
        if is_auto(self.alpha, "alpha"):
            n_rows = len(np.union1d(similar.left, similar.right))
            alpha = typical * self._auto_ridge(min(space.n_features / n_rows, 2))
        else:
            alpha = check_real(self.alpha, "alpha") * conversion
        self.alpha_ = alpha / conversion
        cost = total_scatter + alpha * space.rank
        return max(alpha, 1e-12 * typical), alpha * space.rank / cost**2, total_scatter / cost

    def _spread(
        self,
        space: WorkingSpace,
        similar: Comparisons,
        workers: Workers,
        report: Report,
        loss_on: Callable[[Array], JointLoss],
    ) -> Optimum:
        """Set the full metric that, within the budget, maximises minus the loss on the points."""
        check_solver_memory(space.rank, space.rank, "Use MMC(form='diagonal')")
        identity = np.eye(space.rank)
        scatter = FactorForm(space.points, 1, workers).scatter(
            similar.left, similar.right, similar.pair_weights(+1)
        )
        alpha, floor, spare = self._regularisers(space, similar, np.trace(scatter))
        # In these coordinates, what M adds to its floor has trace 1.
        whitener, inverse = whitening((scatter + alpha * identity) / spare)
        domain = UnitTrace(loss := loss_on(space.points @ whitener.T))
        loss.offsets = floor * loss.levels(inverse)
        start = identity
        if self._resumes:
            last = space.from_features(self.components_)
            added = psd_factor(last.T @ last - floor * identity) @ inverse
            start = added if added.any() else start
        optimum = frank_wolfe(
            domain, domain.settle(start), FactorDescent(None), self.max_iter, self.tol, report
        )
        factor = optimum.point @ whitener
        if floor:
            factor = linalg.qr(np.vstack([factor, np.sqrt(floor) * identity]), mode="economic")[1]
        self.metric_ = Mahalanobis(factor=space.components(factor, self.n_components))
        return optimum._replace(objective=-optimum.objective)
