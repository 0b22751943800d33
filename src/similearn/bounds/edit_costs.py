"""The uniform bound for a fitted `GESL`.

Its table prices operations on symbols that the sample never showed, so ‖C‖_F is infinite. But C is
c times the unit costs, for the price c of an unseen edit, plus a table D that is zero wherever the
sample was silent:

    e_C = c · Levenshtein + ⟨D, #⟩

That is linear in (c, D), whose norm is finite, with features that depend on no alphabet. A script
of strings of up to ℓ symbols has at most ℓ edits and ℓ matches, so their norm is below k = 2ℓ.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from similearn._utils.typing import Array
from similearn.learners.strings.gesl import LN_2
from similearn.metrics.strings.alphabet import check_strings
from similearn.metrics.strings.operations import EditTable, by_kind

from .certificate import Certificate
from .fitted import Fitted
from .theorem import IN_BALL, UnionBound, at_fitted_norm, check_delta
from .tuple_theorems import UniformBound

_SHORT = "The maximum length holds for every possible string, not only for those of the sample."


def gesl_uniform(fitted: Fitted, delta: float) -> Certificate:
    model, sample = fitted.model, fitted.sample
    if model.metric_.input_kind != "string":
        raise ValueError(
            "bounds.uniform is stated for GESL on strings. For trees and graphs, use "
            "similearn.certify on held-out items."
        )
    if not model.all_pairs_:
        raise ValueError(
            "bounds.uniform is stated for GESL on all pairs, not for mined or listed ones. Fit it "
            "on labels with pairing='all', or use similearn.certify on held-out items."
        )
    sample.labels.require_contrast()
    length = model.max_length or max(1, *map(len, check_strings(sample.items)))
    k, largest_b1 = 2.0 * length, model.margin + LN_2

    def theorem_at(norm: float) -> UniformBound:
        # A pair on the wrong side of the threshold, midway between B₂ and B₁, loses η/2 or more.
        return UniformBound(
            lipschitz=k,
            max_norm=norm,
            max_offset=LN_2,
            loss_range=max(largest_b1, k * norm),
            margin=model.margin / 2,
        )

    def losses(distances: Array, similar: Array) -> Any:
        beyond = np.where(similar, distances - model.threshold_, model.threshold_ - distances)
        return np.maximum(model.margin / 2 + beyond, 0).sum()

    norm, n = cost_norm(model.metric_.costs), len(sample)
    rung = at_fitted_norm(theorem_at, norm, largest_b1 / k, n, check_delta(delta))
    empirical = float(sample.pair_mean(model.metric_, losses))
    found = UnionBound.evenly([rung], fitted.n_settings).certificate(empirical, n, delta)
    assumptions = tuple(_SHORT if line == IN_BALL else line for line in found.assumptions)
    return replace(found, assumptions=assumptions)._qualified(
        quantity="the mean hinge loss on new pairs",
        assumptions=fitted.assumptions,
        reasons=fitted.reasons(),
    )


def cost_norm(table: EditTable) -> float:
    """‖(c, D)‖, for a table in which every unseen edit has the last slot's cost."""
    unseen = table.values[-1]
    rest = table.values - by_kind(table.operations, 0.0, unseen, unseen, unseen)
    return float(np.hypot(unseen, np.linalg.norm(rest[table.operations.multiplicity > 0])))
