"""How much each of several kernels should count."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from similearn._utils.items import take
from similearn._utils.labels import is_indicator, label_indicator
from similearn._utils.progress import inner_step
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import warn
from similearn.constraints import Constraints, Pairs
from similearn.constraints.checks import require_signs
from similearn.metrics import KernelSum, Metric
from similearn.optim.comparisons import Comparisons, MarginLoss
from similearn.optim.losses import squared_hinge
from similearn.optim.penalties import Frobenius
from similearn.optim.weight_forms import ListedForm
from similearn.optim.weights import solve_weights
from similearn.search.sampling import make_generator, sample_triplets

MAX_CONSTRAINTS = 5000
#: The weight of ‖μ‖², for each unit of the constraints' weight.
RIDGE = 1e-3


def combine(
    kernels: Sequence[Metric], items: Items, y: Any, random_state: Seed
) -> tuple[KernelSum, Array]:
    """The best combination, and each kernel's share of its mean squared distance."""
    pairs = Comparisons(_constraints(y, random_state))
    left, right = take(items, pairs.left), take(items, pairs.right)
    table = np.transpose(
        [k.paired(left, left) + k.paired(right, right) - 2 * k.paired(left, right) for k in kernels]
    ).clip(0)
    if not (units := table.mean(axis=0)).any():
        raise ValueError("No kernel can tell the items apart: their values do not vary.")
    units = np.where(units > 0, units, np.inf)
    loss = MarginLoss(ListedForm(table / units), pairs, squared_hinge, 1.0)
    penalty = Frobenius(RIDGE * pairs.weights.sum())
    weights = solve_weights(loss, penalty, 1000, 1e-8, inner_step).point
    if not weights.any():
        warn("No kernel's own distance agrees with y, so all of them count alike.")
        weights = 1.0 * np.isfinite(units)
    shares = weights / weights.sum()
    return KernelSum(kernels, shares / units), shares


def _constraints(y: Any, random_state: Seed) -> Constraints:
    if not (isinstance(y, Constraints) or is_indicator(y)):
        return sample_triplets(y, MAX_CONSTRAINTS, random_state=random_state)
    rng = make_generator(random_state)
    if not isinstance(y, Constraints):
        indicator = label_indicator(y)
        ends = rng.choice(np.flatnonzero(np.diff(indicator.indptr)), (MAX_CONSTRAINTS, 2))
        share_a_label = (indicator[ends[:, 0]] * indicator[ends[:, 1]]).sum(axis=1) > 0
        y = Pairs(ends, share_a_label, n_samples=indicator.shape[0])
    y = y.select(np.sort(rng.permutation(np.flatnonzero(y.weights))[:MAX_CONSTRAINTS]))
    if isinstance(y, Pairs):
        require_signs(y, "Weighing several kernels")
    return y
