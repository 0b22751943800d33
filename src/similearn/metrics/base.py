"""The metric object."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from similearn._kernels.nearest import push_block
from similearn._utils.frozen import Frozen
from similearn._utils.items import check_column_order, count, take
from similearn._utils.memory import check_memory, row_blocks, slices
from similearn._utils.typing import Array, Items, Matrix
from similearn._utils.validation import check_vectors

#: Takes encoded queries, and their heaps of keys and of rows.
Searcher = Callable[[Items, Array, Array], None]


class Metric(Frozen, ABC):
    """An immutable distance or similarity between a query and a reference.

    A subclass implements `_paired` and `_pairwise`. If it has work to do once for each item,
    such as a projection, it does that in `_encode`; searches then reuse the result.

    Attributes
    ----------
    greater_is_closer : bool
        True for a similarity, false for a distance.
    symmetric, non_negative, triangle_inequality : bool
        The properties that hold for all inputs. False means "not promised".
    input_kind : str
        "vector" for rows of a matrix.
    """

    greater_is_closer: bool = False
    symmetric: bool = False
    non_negative: bool = False
    triangle_inequality: bool = False
    input_kind: str = "any"
    _thread_safe: bool = True
    #: Whether an item's side information may be None.
    _info_is_optional: bool = False
    #: Whether queries have other columns than references.
    _is_two_sided: bool = False
    #: How many queries a thread of a search takes at a time.
    _query_block: int = 256
    #: "distance" or "product", if encoded rows are ranked by Euclidean distance or inner product.
    _dense_rule: str | None = None

    def paired(
        self, A: Items, B: Items, *, query_info: Items = None, reference_info: Items = None
    ) -> Array:
        """The values for (`A[i]`, `B[i]`), of shape (len(A),).

        `query_info` and `reference_info` have an entry for each item, such as the cluster that a
        local metric needs. Metrics that need none ignore them.
        """
        queries, references = self._encode_both(A, B, query_info, reference_info)
        if count(queries) != count(references):
            raise ValueError(
                f"paired needs as many queries as references; got {count(queries)} and "
                f"{count(references)}. For every combination, use pairwise."
            )
        return self._checked(self._paired(queries, references))

    def pairwise(
        self, A: Items, B: Items = None, *, query_info: Items = None, reference_info: Items = None
    ) -> Array:
        """The values for every (`A[i]`, `B[j]`), of shape (len(A), len(B)). B defaults to A."""
        mirror = self.symmetric and B is None and reference_info is None
        if B is None:
            B, reference_info = A, query_info if reference_info is None else reference_info
        shape = count(A), count(B)
        check_memory(
            8 * shape[0] * shape[1],
            f"A {shape[0]} x {shape[1]} matrix of values",
            "Use top_k or NeighborSearch, which work in blocks",
        )
        queries, references = self._encode_both(A, B, query_info, reference_info)
        if mirror and (whole := self._symmetric_matrix(queries)) is not None:
            return self._checked(whole)
        values = np.empty(shape)
        for rows in row_blocks(shape[0], min(shape[1], 4096)):
            for columns in slices(shape[1], 4096):
                block = self._pairwise(take(queries, rows), take(references, columns))
                values[rows, columns] = self._checked(block)
        if mirror:  # Rounding differs between the halves, and SciPy checks symmetry exactly.
            for row in range(1, len(values)):
                values[row, :row] = values[:row, row]
        return values

    def __call__(
        self, a: Any, b: Any, *, query_info: Any = None, reference_info: Any = None
    ) -> float:
        """The value for two items, so that a metric fits a `metric=` argument.

        Other libraries take smaller as closer: give them `lambda a, b: -similarity(a, b)`.
        """
        A, B = (item.reshape(1, -1) if sparse.issparse(item) else [item] for item in (a, b))
        query_info, reference_info = (
            None if info is None else [info] for info in (query_info, reference_info)
        )
        return float(self.paired(A, B, query_info=query_info, reference_info=reference_info)[0])

    def _declare(self, **properties: bool | str | None) -> None:
        """For constructors: set the properties that depend on their arguments."""
        vars(self).update(properties)

    def _check_whole(self, items: Items, name: str) -> Items:
        """Validate items before blocks are taken of them, so that an error names the right row."""
        return items

    def _encode(self, items: Items, info: Items, *, query: bool) -> Items:
        """Validate one side's items, and return a list, array or sparse matrix, a row to each."""
        return items if getattr(items, "ndim", 1) > 1 else list(items)

    @abstractmethod
    def _paired(self, queries: Items, references: Items) -> Array:
        """The values of aligned encoded items."""

    @abstractmethod
    def _pairwise(self, queries: Items, references: Items) -> Array:
        """The values of a block of encoded queries against a block of encoded references."""

    def _symmetric_matrix(self, items: Items) -> Array | None:
        """All the values of encoded items, for a symmetric metric that saves half the work."""
        return None

    def _check_compatible(self, queries: Items, references: Items) -> None:
        """Raise if the two encoded sides cannot be compared."""

    def _push_best(
        self, queries: Items, references: Items, first_row: int, keys: Array, rows: Array
    ) -> None:
        """Merge a block of references into each query's heap of its smallest keys.

        A metric that can search faster than it can fill a block overrides this, and
        `_values_of_keys` if its keys are not the signed values.
        """
        block = self._checked(self._pairwise(queries, references))
        block = np.ascontiguousarray(-block if self.greater_is_closer else block)
        push_block(block, first_row, keys, rows)

    def _closest(self, queries: Items, references: Items, k: int) -> Array:
        """The rows of each encoded query's k closest encoded references, best first."""
        self._check_compatible(queries, references)
        keys, rows = np.full((count(queries), k), np.inf), np.zeros((count(queries), k), np.intp)
        for part in row_blocks(len(keys), count(references) // 8):
            self._push_best(take(queries, part), references, 0, keys[part], rows[part])
        return np.take_along_axis(rows, np.lexsort((rows, keys)), 1)

    def _searcher(self, references: Items) -> Searcher | None:
        """A function that fills the heaps from all the references, if an index of them helps."""
        return None

    def _values_of_keys(self, keys: Array) -> Array:
        return -keys if self.greater_is_closer else keys

    def _encode_side(self, items: Items, info: Items, *, query: bool) -> Items:
        n_items = count(items)
        if info is not None and count(info) != n_items:
            raise ValueError(
                f"{'query' if query else 'reference'}_info has {count(info)} entries "
                f"for {n_items} items."
            )
        return self._encode(items, info, query=query)

    def _encode_both(
        self, A: Items, B: Items, query_info: Items, reference_info: Items
    ) -> tuple[Items, Items]:
        check_column_order(A, B)
        queries = self._encode_side(A, query_info, query=True)
        references = self._encode_side(B, reference_info, query=False)
        self._check_compatible(queries, references)
        return queries, references

    def _check_width(self, vectors: Matrix, width: int) -> None:
        if vectors.shape[1] != width:
            raise ValueError(
                f"The items have {vectors.shape[1]} features, but {self!r} expects {width}."
            )

    def _checked(self, values: Array) -> Array:
        values = np.asarray(values, dtype=np.float64)
        if not np.isfinite(values).all():
            raise ValueError(
                f"{self!r} gave NaN or infinity on these items. If they are very large, "
                "rescale them."
            )
        return values


class VectorMetric(Metric):
    """A metric on the rows of dense or sparse matrices, computed in float64."""

    input_kind = "vector"

    def _check_whole(self, items: Items, name: str) -> Matrix:
        return check_vectors(items, name, allow_empty=True)

    def _encode(self, items: Items, info: Items, *, query: bool) -> Matrix:
        vectors = self._check_whole(items, "queries" if query else "references")
        if sparse.issparse(vectors):
            return vectors.astype(np.float64, copy=False)
        return np.ascontiguousarray(vectors, dtype=np.float64)

    def _check_compatible(self, queries: Matrix, references: Matrix) -> None:
        if queries.shape[1] != references.shape[1]:
            raise ValueError(
                f"The queries have {queries.shape[1]} features and the references "
                f"{references.shape[1]}. To compare different widths, use Bilinear."
            )
