"""How much likelier each source row is under the target's distribution than under its own."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from similearn._utils.typing import Array, Matrix
from similearn.learners._kernel import kernel_map
from similearn.learners._maps import distance_map

_LANDMARKS, _MOST_ROWS, _FOLDS = 200, 5000, 3
_INVERSE_PENALTIES = 10.0 ** np.arange(-3, 3)


def log_density_ratios(
    X: Matrix, is_target: Array, scale: str | None, rng: np.random.Generator
) -> Array:
    """Of every row, up to a constant: the log odds of a classifier that tells the domains apart.

    It is a logistic regression on Gaussian kernel features, at the penalty with the best held-out
    likelihood. So domains that cannot be told apart get all but equal ratios.
    """
    if min(is_target.sum(), (~is_target).sum()) < _FOLDS:
        raise ValueError(
            f"Estimating the importance of the rows needs {_FOLDS} of each domain at least. Add "
            "target rows, which need no labels, or give fit the importances."
        )
    seed, points = int(rng.integers(2**31 - 1)), distance_map(X, scale).transform(X)
    features = kernel_map("rbf", points, _LANDMARKS, seed, centre=True).transform(points)
    rows = np.hstack(
        [rng.permutation(np.flatnonzero(side))[:_MOST_ROWS] for side in (is_target, ~is_target)]
    )
    search = GridSearchCV(
        LogisticRegression(solver="newton-cholesky"),
        {"C": _INVERSE_PENALTIES},
        scoring="neg_log_loss",
        cv=StratifiedKFold(_FOLDS),
        error_score="raise",
    )
    return search.fit(features[rows], is_target[rows]).decision_function(features)
