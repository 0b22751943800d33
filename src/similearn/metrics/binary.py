"""Binary codes, packed eight bits to a byte, and the Hamming distance between them."""

import numpy as np

from similearn._kernels.hamming import hamming_block, push_hamming
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_vectors

from .base import Metric
from .maps import FeatureMap
from .matrices import to_dense


class SignMap(FeatureMap):
    """A bit for each entry, set if it is above zero, packed into uint8 as FAISS packs them.

    Entry i is bit i % 8, from the lowest, of byte i // 8.

    Examples
    --------
    >>> SignMap().transform([[1.0, -1.0, 1.0]])
    array([[5]], dtype=uint8)
    """

    def transform(self, items: Items) -> Array:
        signs = to_dense(check_vectors(items, allow_empty=True)) > 0
        return np.ascontiguousarray(np.packbits(signs, axis=1, bitorder="little"))


class PackedHamming(Metric):
    """The number of bits in which two rows of bytes differ.

    Examples
    --------
    >>> PackedHamming()([0b0101, 255], [0b0110, 0])
    10.0
    """

    symmetric = non_negative = triangle_inequality = True
    input_kind = "codes"

    def _check_whole(self, items: Items, name: str) -> Array:
        codes = np.asarray(items)
        if codes.dtype != np.uint8 and codes.dtype.kind in "iu" and np.all(codes >> 8 == 0):
            codes = codes.astype(np.uint8)
        if codes.dtype != np.uint8 or codes.ndim != 2:
            raise ValueError(
                f"{name} must be rows of bytes; got {codes.dtype} of shape {codes.shape}. Pack "
                "bits or signs with SignMap().transform."
            )
        return codes

    def _encode(self, items: Items, info: Items, *, query: bool) -> Array:
        return self._check_whole(items, "queries" if query else "references")

    def _check_compatible(self, queries: Array, references: Array) -> None:
        if queries.shape[1] != references.shape[1]:
            raise ValueError(
                f"The queries have {queries.shape[1]} bytes and the references "
                f"{references.shape[1]}."
            )

    def _paired(self, queries: Array, references: Array) -> Array:
        return np.bitwise_count(queries ^ references).sum(axis=1)

    def _pairwise(self, queries: Array, references: Array) -> Array:
        counts = np.empty((len(queries), len(references)), np.uint32)
        hamming_block(_words(queries), _words(references).T.copy(), counts)
        return counts

    def _push_best(
        self, queries: Array, references: Array, first_row: int, keys: Array, rows: Array
    ) -> None:
        sides = _words(queries), _words(references).T.copy()
        push_hamming(*sides, first_row, keys, rows, np.empty(256, np.uint32))


def _words(codes: Array) -> Array:
    padded = np.zeros((len(codes), -(-codes.shape[1] // 8) * 8), np.uint8)
    padded[:, : codes.shape[1]] = codes
    return padded.view(np.uint64)
