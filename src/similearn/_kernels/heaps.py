"""Heaps of the k smallest values."""

from similearn._utils.typing import Array

from .compiler import helper


@helper
def replace_worst(values: Array, rows: Array, query: int, value: float, row: int) -> None:
    """`values[query]` is a max-heap; among equal values the higher row counts as worse."""
    slot, size = 0, values.shape[1]
    while 2 * slot + 1 < size:
        child = 2 * slot + 1
        if child + 1 < size:
            left, right = values[query, child], values[query, child + 1]
            if right > left or (right == left and rows[query, child + 1] > rows[query, child]):
                child += 1
        if values[query, child] < value or (
            values[query, child] == value and rows[query, child] < row
        ):
            break
        values[query, slot], rows[query, slot] = values[query, child], rows[query, child]
        slot = child
    values[query, slot], rows[query, slot] = value, row
