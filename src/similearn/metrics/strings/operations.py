"""Edit operations, numbered so that an array holds a value for each."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from similearn._kernels.strings.slots import GAP, Lookup
from similearn._utils.frozen import Frozen, read_only_copy, read_only_view
from similearn._utils.memory import check_memory
from similearn._utils.typing import Array
from similearn._utils.validation import check_real

from .alphabet import Alphabet, check_strings

#: How the gap is written in tables and alignments.
GAP_LABEL = ""
#: Up to this many symbols, learners give every substitution a value of its own.
SMALL_ALPHABET = 128
#: Past this many symbols a slot is found by bisection, which is several times slower.
_LARGEST_GRID = 2048


class Operations(Frozen):
    """The slots of a table. An operation aligns a query's symbol with a reference's, or a gap.

    Each listed operation has a slot: all those with a gap, every symbol with itself, and the
    `substitutions`, which are pairs of codes and default to all. Slot 0 is the gap with the gap,
    which stochastic models use for the end. After them comes one slot for each reference symbol,
    which its other substitutions share; so the size need not be the square of the alphabet's.

    Attributes
    ----------
    alphabet : Alphabet
    query, reference : arrays of shape (n_slots,)
        The codes of each slot's symbols. `query` is -1 in the shared slots.
    multiplicity : array of shape (n_slots,)
        How many operations a slot stands for, if all unseen symbols count as one.
    """

    def __init__(self, symbols: Iterable[Hashable], substitutions: Array | None = None) -> None:
        self.alphabet = Alphabet(symbols)
        self.symbols, size = self.alphabet.symbols, self.alphabet.unseen + 1
        codes, inner = np.arange(size), np.arange(1, size - 1)
        if substitutions is None:
            check_memory(100 * size**2, f"A table for {size - 2} symbols", "Use fewer symbols")
            self.substitutions, keys = None, (size * inner[:, None] + inner).ravel()
        else:
            pairs = np.asarray(substitutions, np.intp).reshape(-1, 2)
            if ((pairs < 1) | (pairs > len(inner))).any():
                raise ValueError("The substitutions name symbols that are not in the alphabet.")
            keys = np.unique(pairs @ [size, 1])
            self.substitutions = read_only_copy(np.column_stack(np.divmod(keys, size)))
        self._keys = np.unique(np.r_[keys, codes, codes * size, codes * (size + 1)])
        rows, columns = np.divmod(self._keys, size)
        self.query: Array = read_only_copy(np.r_[rows, np.full(size, -1)])
        self.reference: Array = read_only_copy(np.r_[columns, codes])
        shared = size - np.bincount(columns) + (codes == size - 1)
        self.multiplicity: Array = read_only_copy(np.r_[np.ones(len(rows), int), shared])
        grid = np.empty((0, 0), np.int32)
        if size <= _LARGEST_GRID:
            grid = np.tile((len(rows) + codes).astype(np.int32), (size, 1))
            grid[rows, columns] = np.arange(len(rows))
        starts = np.searchsorted(rows, np.arange(size + 1))
        self.lookup: Lookup = tuple(read_only_view(a, np.int32) for a in (grid, starts, columns))

    def __len__(self) -> int:
        return len(self.query)

    @property
    def is_match(self) -> Array:
        return (self.query == self.reference) & (self.query != GAP)

    @property
    def is_insertion(self) -> Array:
        """Edits turn the query into the reference: this adds a symbol of the reference."""
        return (self.query == GAP) & (self.reference != GAP)

    @property
    def is_deletion(self) -> Array:
        return (self.query > GAP) & (self.reference == GAP)

    @property
    def is_substitution(self) -> Array:
        """Of two symbols that differ."""
        return (self.query != self.reference) & (self.query != GAP) & (self.reference != GAP)

    def slots(self, query: Array, reference: Array) -> Array:
        """The slots of operations given by their codes, which broadcast."""
        unseen = self.alphabet.unseen
        u, v = np.minimum(query, unseen), np.minimum(reference, unseen)
        return np.where((u == v) & (query != reference), len(self) - 1, self._slots(u, v))

    def mirror(self) -> Array:
        """For each slot, that of the opposite operation. Shared slots map to the last of them."""
        opposite = self._slots(self.reference, np.maximum(self.query, GAP))
        return np.where((self.query < 0) | (opposite >= len(self._keys)), len(self) - 1, opposite)

    def is_symmetric(self, values: Array) -> bool:
        return bool((values == values[self.mirror()])[self.multiplicity > 0].all())

    def frame(self, values: Array, symbols: Iterable[Hashable] | None, *, gaps: bool = True) -> Any:
        """A data frame with a row for each symbol of a query and a column for a reference's."""
        import pandas as pd

        shown = self.symbols if symbols is None else check_strings([tuple(symbols)], "symbols")[0]
        check_memory(
            48 * len(shown) ** 2, f"A table of {len(shown)} symbols", "Name some with symbols="
        )
        codes = np.array([GAP] * gaps + [self.alphabet.code(symbol) for symbol in shown], np.intp)
        labels = [GAP_LABEL] * gaps + list(shown)
        index, columns = (
            pd.Index(labels, object, name=side, tupleize_cols=False)
            for side in ("query", "reference")
        )
        return pd.DataFrame(values[self.slots(codes[:, None], codes)], index, columns)

    def _slots(self, u: Array, v: Array) -> Array:
        keys = u * np.intp(self.alphabet.unseen + 1) + v
        places = np.searchsorted(self._keys, keys)  # The largest key is always listed.
        return np.where(self._keys[places] == keys, places, len(self._keys) + v)


def joined_operations(parts: Sequence[Operations]) -> Operations:
    """All that any of these lists, which have one alphabet."""
    listed = [part.substitutions for part in parts if part.substitutions is not None]
    return Operations(parts[0].symbols, np.vstack(listed)) if len(listed) > 1 else parts[0]


class EditTable(Frozen):
    """A cost or a score for every operation: `values[slot]`."""

    def __init__(self, operations: Operations, values: Array) -> None:
        self.operations, self.values = operations, read_only_copy(np.asarray(values, np.float64))
        if self.values.shape != (len(operations),) or not np.isfinite(self.values).all():
            raise ValueError(f"The table needs {len(operations)} finite values.")

    def on(self, operations: Operations) -> Array:
        """What this table gives to each slot of other operations."""
        own = self.operations
        codes = np.array([GAP, *map(own.alphabet.code, operations.symbols)])
        unseen = max(codes.max() + 1, own.alphabet.unseen)
        codes = np.r_[codes, unseen, unseen + 1]  # The last stands for a shared slot's query.
        return self.values[own.slots(codes[operations.query], codes[operations.reference])]

    def __repr__(self) -> str:
        return f"<table of {len(self.operations.symbols)} symbols>"


def as_edit_table(
    given: Any, name: str, *, match: float, substitution: float, insertion: float, deletion: float
) -> EditTable:
    """From a data frame, or a mapping keyed by pairs of symbols. The keywords fill the rest."""
    if isinstance(given, EditTable):
        return given
    if hasattr(given, "columns"):
        if not (given.index.is_unique and given.columns.is_unique):
            raise ValueError(f"{name} has a row or a column twice.")
        pairs = [(u, v) for u in given.index.tolist() for v in given.columns.tolist()]
        given = dict(zip(pairs, given.to_numpy().ravel().tolist(), strict=True))
    if not isinstance(given, Mapping) or any(
        not isinstance(key, tuple) or len(key) != 2 for key in given
    ):
        raise TypeError(
            f"{name} must be a data frame whose rows and columns are named by symbols, or a "
            "mapping such as {('a', 'b'): 0.5}, in which '' is the gap."
        )
    entries = {key: value for key, value in given.items() if key != (GAP_LABEL, GAP_LABEL)}
    for key, value in entries.items():
        if not isinstance(value, int | float | np.number) or not np.isfinite(value):
            raise ValueError(f"{name} must hold finite numbers; got {value!r} for {key}.")
    labels = [GAP_LABEL, *(symbol for key in entries for symbol in key)]
    numbers = {symbol: code for code, symbol in enumerate(dict.fromkeys(labels))}
    codes = np.array([numbers[symbol] for symbol in labels[1:]], np.intp).reshape(-1, 2)
    operations = Operations(list(numbers)[1:], codes[codes.all(axis=1)])
    values = by_kind(operations, match, substitution, insertion, deletion)
    values[operations.slots(*codes.T)] = list(entries.values())
    return EditTable(operations, values)


def as_cost_table(
    given: Any, name: str, substitution: float, insertion: float, deletion: float
) -> EditTable:
    """`as_edit_table` for costs, which may be None and cannot be negative."""
    table = as_edit_table(
        {} if given is None else given,
        name,
        match=0.0,
        substitution=check_real(substitution, "substitution"),
        insertion=check_real(insertion, "insertion"),
        deletion=check_real(deletion, "deletion"),
    )
    if (least := table.values.min()) < 0 or table.values[0] != 0:
        raise ValueError(
            f"{name} cannot be negative; got {least:g}. For scores of strings, use NeedlemanWunsch."
        )
    return table


def by_kind(
    operations: Operations, match: float, substitution: float, insertion: float, deletion: float
) -> Array:
    """Values that depend only on the kind of operation."""
    o = operations
    kinds = o.is_match, o.is_substitution, o.is_insertion, o.is_deletion
    return np.select(kinds, np.array([match, substitution, insertion, deletion], np.float64))
