"""Each query with the strings that are similar to it, and with decoys that are not."""

from dataclasses import dataclass

import numpy as np

from similearn._utils.items import concatenate
from similearn._utils.labels import Labels
from similearn._utils.typing import Array
from similearn.constraints import Pairs
from similearn.metrics import SmithWaterman
from similearn.metrics.strings.alphabet import String, Strings


@dataclass(frozen=True)
class Panels:
    """Pair p compares row `query[p]` of `queries` with row `reference[p]` of `references`."""

    queries: Strings
    references: Strings
    query: Array
    reference: Array
    similar: Array
    weights: Array


def draw_panels(
    items: list[String],
    labels: Labels,
    n_queries: int,
    n_similar: int,
    n_decoys: int,
    rng: np.random.Generator,
) -> Pairs:
    """Random queries, each with random members of its class and of the other classes."""
    # Sorted by content within a class, so that the draw does not depend on the order of the rows.
    rows = np.array(
        sorted(labels.order, key=lambda row: (labels.codes[row], [*map(str, items[row])]))
    )
    codes = labels.codes[rows]
    able = np.flatnonzero(labels.sizes[codes] > 1)
    indices, similar = [], []
    for place in rng.choice(able, min(n_queries, len(able)), replace=False):
        start, size = labels.starts[codes[place]], int(labels.sizes[codes[place]])
        near = start + rng.choice(size - 1, min(n_similar, size - 1), replace=False)
        far = rng.choice(len(codes) - size, min(n_decoys, len(codes) - size), replace=False)
        others = np.r_[near + (near >= place), far + size * (far >= start)]
        indices.append(np.c_[np.full(len(others), place), others])
        similar.append(np.arange(len(others)) < len(near))
    return Pairs(rows[np.vstack(indices)], np.hstack(similar), n_samples=len(labels.codes))


def with_decoys(
    strings: Strings, pairs: Pairs, n_decoys: int, rng: np.random.Generator, *, both_ways: bool
) -> Panels:
    """A query's dissimilar partners are decoys. Shuffles of its similar ones make up the number."""
    # Renumbered by content, so that the shuffles do not depend on the order of the rows.
    by_content = np.argsort(np.array([codes.tobytes() for codes in _split(strings)], object))
    strings, indices = strings[by_content], np.argsort(by_content)[pairs.indices]
    n, weights = len(strings), pairs.weights
    near, near_weights = _merged(indices[pairs.similar], weights[pairs.similar], n)
    far, far_weights = indices[~pairs.similar], weights[~pairs.similar]
    if both_ways:
        far, far_weights = np.vstack([far, far[:, ::-1]]), np.tile(far_weights, 2)
    queries, firsts, sizes = np.unique(near[:, 0], return_index=True, return_counts=True)
    used = np.isin(far[:, 0], queries)
    far, far_weights = _merged(far[used], far_weights[used], n)

    lacking = np.maximum(0, n_decoys - np.bincount(far[:, 0], minlength=n)[queries])
    owner = np.repeat(np.arange(len(queries)), lacking)
    turn = np.arange(len(owner)) - np.searchsorted(owner, owner)
    shuffles = strings[near[firsts[owner] + turn % sizes[owner], 1]]
    order = np.argsort(
        np.repeat(np.arange(len(owner)), shuffles.lengths) + rng.random(len(shuffles.codes))
    )
    query, reference = np.vstack([near, far, np.c_[queries[owner], n + np.arange(len(owner))]]).T
    return Panels(
        strings[queries],
        concatenate([strings, Strings(shuffles.codes[order], shuffles.starts)]),
        np.unique(query, return_inverse=True)[1],
        reference,
        np.arange(len(query)) < len(near),
        np.r_[near_weights, far_weights, np.ones(len(owner))],
    )


def _merged(indices: Array, weights: Array, n: int) -> tuple[Array, Array]:
    """Distinct pairs in order, each with the sum of its weights."""
    keys, inverse = np.unique(indices @ np.array([n, 1], np.int64), return_inverse=True)
    return np.column_stack(np.divmod(keys, n)), np.bincount(inverse, weights, len(keys))


def cut_to_windows(panels: Panels, length: int, aligner: SmithWaterman, symbols: String) -> Panels:
    """Cut longer strings down to `length`: similar ones around their best local alignment.

    A query follows its first similar string, and decoys keep their middles.
    """
    queries, references = _split(panels.queries), _split(panels.references)

    def centres(x: Array, y: Array) -> tuple[int, int]:
        found = aligner.align(*([symbols[code - 1] for code in s.tolist()] for s in (x, y)))
        half = found.edits[: len(found.edits) // 2]
        return (
            found.query_start + sum(edit.kind != "insertion" for edit in half),
            found.reference_start + sum(edit.kind != "deletion" for edit in half),
        )

    def window(codes: Array, centre: int) -> Array:
        return codes[max(0, min(centre - length // 2, len(codes) - length)) :][:length]

    cut, reference = [window(y, len(y) // 2) for y in references], panels.reference.copy()
    for pair in np.flatnonzero(panels.similar).tolist():
        row, y = panels.query[pair], references[reference[pair]]
        if len(queries[row]) > length:
            queries[row] = window(queries[row], centres(queries[row], y)[0])
        if len(y) > length:
            reference[pair] = len(cut)
            cut.append(window(y, centres(queries[row], y)[1]))
    sides = (Strings.of_lengths(np.concatenate(s), [*map(len, s)]) for s in (queries, cut))
    return Panels(next(sides), next(sides), panels.query, reference, panels.similar, panels.weights)


def _split(strings: Strings) -> list[Array]:
    return np.split(strings.codes, strings.starts[1:-1])
