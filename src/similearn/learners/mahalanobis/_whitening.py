"""What `Covariance`, `RCA` and `LFDA` share: the inverse root of a shrunk scatter."""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from similearn._utils.typing import Array
from similearn._utils.validation import warn
from similearn.learners._alpha import resolve_alpha
from similearn.learners._embedding import fix_signs
from similearn.learners._reduction import count_components
from similearn.metrics import Mahalanobis

from ._base import MahalanobisLearner
from ._space import WorkingSpace, check_solver_memory

DENSE = "it whitens the data, which makes every row dense"


class Whitened(NamedTuple):
    #: W, with WᵀW the inverse of the shrunk covariance. Its rows are the axes, widest first.
    factor: Array
    #: Along those axes, before shrinking.
    variances: Array
    #: The least tr MC - log det M, for the shrunk covariance C.
    objective: float


class WhiteningLearner(MahalanobisLearner):
    """A closed form."""

    alpha: Any

    def _space(self, X: Array) -> WorkingSpace:
        space = WorkingSpace(X, standardise=self.scale == "auto")
        check_solver_memory(space.rank, space.rank, "Use fewer rows")
        return space

    def _whiten(self, space: WorkingSpace, root: Array, shares: Array | None = None) -> Whitened:
        """For the covariance `root`ᵀ `root` / n, to whose trace the rows add `shares` / n.

        By default those are the squared lengths of its own rows. It sets `alpha_`. Working from
        the root keeps the small axes beside a far row's.
        """
        n_rows, rank = space.n_rows, space.rank
        _, lengths, axes = linalg.svd(linalg.qr(root, mode="r")[0][:rank])
        variances = np.pad(lengths**2, (0, rank - len(lengths))) / n_rows
        alpha = resolve_alpha(self.alpha, space.n_features, n_rows, rank)
        if alpha == 0 and self._is_singular(space, axes, variances):
            alpha = resolve_alpha("auto", space.n_features, n_rows, rank)
            warn(
                f"Similar rows do not differ along some direction, which {type(self).__name__} "
                f"would weigh infinitely at alpha=0. It used alpha={alpha:.3g}."
            )
        typical = _typical(np.einsum("ij,ij->i", root, root) if shares is None else shares, space)
        shrunk = (n_rows * variances + alpha * typical / rank) / (n_rows + alpha)
        in_units = shrunk if self.scale == "auto" else shrunk / space.column_scales[0] ** 2
        self.alpha_, self.n_iter_ = alpha, 1
        objective = rank + float(np.log(in_units).sum())
        return Whitened(axes / np.sqrt(shrunk)[:, None], variances, objective)

    @staticmethod
    def _is_singular(space: WorkingSpace, axes: Array, variances: Array) -> bool:
        return bool(np.any(variances <= 1e-18 * (space.points @ axes.T).var(axis=0)))

    def _keep_leading(self, space: WorkingSpace, factor: Array, spectrum: Array) -> None:
        """The rows of `factor` are in the order of the falling `spectrum`."""
        n_rows = count_components(self.n_components, spectrum)
        kept = fix_signs(space.to_features(factor[:n_rows]))
        self.metric_ = Mahalanobis(factor=np.pad(kept, [(0, n_rows - len(kept)), (0, 0)]))


def _typical(squares: Array, space: WorkingSpace) -> float:
    """The median of the rows' squared lengths that are not zero; failing that, the whole spread."""
    spread = float(space.points.var(axis=0).sum())
    squares = squares[squares > 1e-24 * spread]
    return float(np.median(squares)) if len(squares) else spread
