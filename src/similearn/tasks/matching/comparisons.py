"""How alike two values of a field are, in several ways, each from 0 to 1."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA, JaroWinkler

from similearn._utils.parallel import thread_count
from similearn._utils.silence import ignoring_warnings
from similearn._utils.typing import Array, Matrix
from similearn.constraints import stack_pairs
from similearn.learners.strings.bilenko_mooney import BilenkoMooney
from similearn.metrics import Metric

from .fields import Field
from .tokens import rarities, squared_lengths, weighted

COMPARISONS = (
    *("equal", "equal and rare", "words", "words within", "triples", "triples within"),
    *("edits", "Jaro-Winkler", "learned edits", "near", "far"),
)
#: Edit distances take time in the square of the length, and read only this many letters.
_EDIT_LETTERS = 64
_LEAST_EXAMPLES, _MOST_EXAMPLES = 5, 500


def count_tokens(sets: Sequence[Matrix], repeats: Sequence[Array]) -> tuple[Array, Array, int]:
    """The arguments of `rarities`, where each row of `sets` stands for its number of `repeats`."""
    counts = sum(times @ part for part, times in zip(sets, repeats, strict=True))
    hashes = np.flatnonzero(counts > 1)
    return hashes.astype(np.int32), np.asarray(counts)[hashes], int(sum(map(np.sum, repeats)))


def describe(left: Field, right: Field, matches: Array) -> dict[str, Any]:
    """What is kept of a field: how common its tokens are, and the sizes of its gaps."""
    sides = [left] if left is right else [left, right]
    repeats = [np.r_[np.bincount(f.codes + 1, minlength=len(f.texts) + 1)[1:], 0] for f in sides]
    state: dict[str, Any] = {
        name: count_tokens([field.sets[name] for field in sides], repeats) for name in left.sets
    }
    state["notations"] = left.notation, right.notation
    ours, theirs = (np.r_[f.numbers, np.nan][f.codes] for f in (left, right))
    if np.isfinite(ours).any():
        far = _typical(ours - np.nanmedian(ours), 1.0)
        near = _typical(ours[matches[:, 0]] - theirs[matches[:, 1]], far / 10)
        state["gaps"] = {"near": min(2 * near, far / 3), "far": far}
    return state


def _typical(gaps: Array, otherwise: float) -> float:
    sizes = abs(gaps[abs(gaps) > 0])
    return float(np.median(sizes)) if len(sizes) else otherwise


def learn_edits(left: Field, right: Field, matches: Array, n_jobs: int | None) -> Metric | None:
    """The edit model of the ways in which matching values differ; None if too few do."""
    ours, theirs = (
        _heads(np.r_[field.texts, [""]][field.codes[rows]])
        for field, rows in zip((left, right), matches.T, strict=True)
    )
    differ = np.flatnonzero((ours != theirs) & (ours != "") & (theirs != ""))[:_MOST_EXAMPLES]
    if len(differ) < _LEAST_EXAMPLES:
        return None
    with ignoring_warnings():  # A few passes of EM are enough here.
        learner = BilenkoMooney(max_iter=10, n_jobs=n_jobs)
        return learner.fit(*stack_pairs(list(ours[differ]), list(theirs[differ]))).metric_


def _heads(texts: Array) -> Array:
    return np.array([text[:_EDIT_LETTERS] for text in texts], object)


class Comparer:
    """Compares the rows of one field in two tables."""

    def __init__(
        self, left: Field, right: Field, state: dict[str, Any], n_jobs: int | None
    ) -> None:
        self.sides, self.gaps = (left, right), state.get("gaps", {})
        self.n_threads = thread_count(n_jobs)
        self.heads = [_heads(field.texts) for field in self.sides]
        self.tokens, self.squares = {}, {}
        for name in left.sets:
            idf = rarities(*state[name])
            self.tokens[name] = [weighted(field.sets[name], idf) for field in self.sides]
            self.squares[name] = list(map(squared_lengths, self.tokens[name]))
        self.unique_square = (np.log(state["words"][2] + 1) + 1) ** 2

    def __call__(self, pairs: Array, edits: Metric | None, wanted: Array | None = None) -> Array:
        """A column for each of `COMPARISONS`; NaN where a value is missing.

        Those that are not `wanted` may be left at zero.
        """
        left, right = (field.codes[rows] for field, rows in zip(self.sides, pairs.T, strict=True))
        known, width = (left >= 0) & (right >= 0), len(self.sides[1].texts)
        result = np.full((len(pairs), len(COMPARISONS)), np.nan, np.float32)
        if known.any():
            keys, inverse = np.unique(left[known] * width + right[known], return_inverse=True)
            skips_edits = wanted is not None and not wanted[COMPARISONS.index("learned edits")]
            found = self._compare(*np.divmod(keys, width), None if skips_edits else edits)
            columns = [found.get(name, np.zeros(len(keys))) for name in COMPARISONS]
            result[known] = np.column_stack(columns)[inverse]
        return result

    def _compare(self, i: Array, j: Array, edits: Metric | None) -> dict[str, Array]:
        (left, right), found = self.sides, {}
        gap = abs(left.numbers[i] - right.numbers[j])
        # As text, -5 would equal 5; as floats, two long account numbers would be equal.
        is_exact = np.isfinite(gap) & (abs(left.numbers[i]) < 2**53)
        found["equal"] = np.where(is_exact, gap == 0, left.texts[i] == right.texts[j])
        for name, (ours, theirs) in self.tokens.items():
            shared = ours[i].multiply(theirs[j]).sum(axis=1)
            a, b = self.squares[name][0][i], self.squares[name][1][j]
            found[name], found[f"{name} within"] = (
                shared / np.sqrt(a * b),
                shared / np.minimum(a, b),
            )
        rarity = np.minimum(self.squares["words"][0][i] / self.unique_square, 1)
        found["equal and rare"] = found["equal"] * np.sqrt(rarity)
        a, b = self.heads[0][i], self.heads[1][j]
        for name, measure in (("edits", OSA), ("Jaro-Winkler", JaroWinkler)):
            scorer = measure.normalized_similarity
            found[name] = process.cpdist(a, b, scorer=scorer, workers=self.n_threads)
        if edits is not None:
            # Less what each string costs against itself, which is more for rarer letters.
            own = _own_costs(edits, self.heads[0], i) + _own_costs(edits, self.heads[1], j)
            found["learned edits"] = np.exp(np.minimum(own / 2 - edits.paired(a, b), 0))
        for name, scale in self.gaps.items():
            found[name] = np.where(np.isnan(gap), found["equal"], 1 / (1 + gap / scale))
        return found


def _own_costs(edits: Metric, texts: Array, codes: Array) -> Array:
    distinct, inverse = np.unique(codes, return_inverse=True)
    return edits.paired(texts[distinct], texts[distinct])[inverse]
