"""Pairs, triplets and chunks from labels."""

from typing import Any

import numpy as np

from similearn._utils.labels import Labels, encode_labels
from similearn._utils.typing import Array, Seed
from similearn._utils.validation import check_count, check_vectors, warn
from similearn.constraints import Pairs
from similearn.search.mining import mine_triplets
from similearn.search.sampling import draw_pairs, make_generator

from ._arguments import DEPRECATED, is_deprecated, warn_of_new_name
from ._util import check_targets


class Constraints:
    """Draws constraints from whole-number labels, of which the negative ones are unknown.

    All the indices are of the rows as they were given.
    """

    def __init__(self, partial_labels: Any) -> None:
        self.partial_labels = np.asarray(partial_labels, dtype=int)

    def positive_negative_pairs(
        self,
        n_constraints: int,
        same_length: bool = False,
        random_state: Seed = None,
        num_constraints: Any = DEPRECATED,
    ) -> tuple[Array, Array, Array, Array]:
        """a, b, c, d: `n_constraints` distinct similar pairs (a, b), and as many dissimilar (c, d).

        It warns if there are fewer. `same_length` then cuts the longer list down.
        """
        wanted = _newest(n_constraints, num_constraints, "n_constraints")
        labels, rng = self._labels(), make_generator(random_state)
        similar, dissimilar = (draw_pairs(labels, wanted, rng, sign) for sign in (True, False))
        for name, pairs in (("positive", similar), ("negative", dissimilar)):
            if len(pairs) < wanted:
                warn(f"Only generated {len(pairs)} {name} constraints, of {wanted}: that is all.")
        kept = min(len(similar), len(dissimilar)) if same_length else None
        (a, b), (c, d) = (rng.permutation(pairs)[:kept].T for pairs in (similar, dissimilar))
        return a, b, c, d

    def generate_knntriplets(self, X: Any, k_genuine: int, k_impostor: int) -> Array:
        """Each row, with each of its closest rows of its class and each of other classes."""
        X, labels = check_vectors(X), self._labels()
        labels.require_contrast()
        if labels.sizes.min() <= k_genuine or len(labels.order) - labels.sizes.max() < k_impostor:
            warn(
                f"Some rows have fewer than {k_genuine} others in their class, or fewer than "
                f"{k_impostor} outside it, and so have fewer triplets."
            )
        settings = {"n_neighbors": k_genuine, "n_impostors": k_impostor}
        return np.array(mine_triplets(X, labels.codes, unlabeled_label=-1, **settings).indices, int)

    def chunks(
        self,
        n_chunks: int = 100,
        chunk_size: int = 2,
        random_state: Seed = None,
        num_chunks: Any = DEPRECATED,
    ) -> Array:
        """For each row, the number of its chunk, or -1. The classes take turns to give one."""
        wanted, rng = _newest(n_chunks, num_chunks, "n_chunks"), make_generator(random_state)
        if wanted > (most := self._most_chunks(chunk_size)):
            raise ValueError(
                f"The labels allow {most} chunks of {chunk_size} rows, and n_chunks is {wanted}."
            )
        labels = self._labels()
        whole = [
            rng.permutation(rows)[len(rows) % chunk_size :].reshape(-1, chunk_size)
            for rows in np.split(labels.order, labels.starts[1:-1])
        ]
        turns = np.concatenate([np.arange(len(own)) + rng.random() for own in whole])
        chunks = np.full(len(labels.codes), -1)
        chunks[np.vstack(whole)[np.argsort(turns)[:wanted]]] = np.arange(wanted)[:, None]
        return chunks

    def _most_chunks(self, chunk_size: int) -> int:
        return int(np.sum(self._labels().sizes // check_count(chunk_size, "chunk_size")))

    def _labels(self) -> Labels:
        return encode_labels(self.partial_labels.clip(-1), unlabeled_label=-1)


def _newest(value: Any, old_value: Any, name: str) -> int:
    if not is_deprecated(old_value):
        warn_of_new_name(name.replace("n_", "num_", 1), name)
    return check_count(value if is_deprecated(old_value) else old_value, name)


def wrap_pairs(X: Any, constraints: Any) -> tuple[Array, Array]:
    """From what `positive_negative_pairs` gives, the pairs of rows of X and their ±1 labels."""
    rows, similar = _listed(*constraints)
    return np.asarray(X)[rows], np.where(similar, 1, -1)


def _listed(a: Any, b: Any, c: Any, d: Any) -> tuple[Array, Array]:
    rows = np.column_stack([np.r_[a, c], np.r_[b, d]]).astype(int)
    return rows, np.arange(len(rows)) < len(a)


def drawn(
    X: Array, y: Any, n_constraints: int | None, random_state: Seed, *, same_length: bool = False
) -> tuple[Array, Array, Array, Array]:
    """A supervised estimator's `positive_negative_pairs`: by default, 20 classes² of each sign."""
    constraints = Constraints(check_targets(y, X))
    (labels := constraints._labels()).require_contrast()
    wanted = 20 * len(labels.classes) ** 2 if n_constraints is None else n_constraints
    return constraints.positive_negative_pairs(wanted, same_length, random_state)


def drawn_pairs(X: Array, y: Any, n_constraints: int | None, random_state: Seed) -> Pairs:
    """`drawn`, as similearn takes them."""
    return Pairs(*_listed(*drawn(X, y, n_constraints, random_state)), n_samples=len(X))
