"""The Levenshtein script, from Myers's bit-parallel table and a walk back through it.

A column of the table is a word for every 64 symbols of the query. For each cell it records which
of the three steps into that cell lie on a shortest script.
"""

import numpy as np

from similearn._kernels.compiler import helper, kernel
from similearn._utils.typing import Array

from .slots import GAP, Lookup, slot_of

#: Codes end to end, and where each string starts.
Packed = tuple[Array, Array]
#: A hash table from a code to a place in the query; for that place, the bits of the symbol's
#: occurrences; the current column's negative differences; the steps into each cell.
Scratch = tuple[Array, Array, Array, Array]

_DIAGONAL, _DELETION, _INSERTION = range(3)
_ONE, _TOP = np.uint64(1), np.uint64(63)


def scratch_bytes(n: int, m: int) -> int:
    return 8 * (n // 64 + 1) * (n + 3 * m + 4)


def make_scratch(n: int, m: int) -> Scratch:
    """For queries of up to n symbols and references of up to m."""
    words = n // 64 + 1
    return (
        np.empty(1 << (4 * n + 64).bit_length(), np.int32),
        np.empty((n + 1) * words, np.uint64),
        np.empty(words, np.uint64),
        np.empty((words * (m + 1), 3), np.uint64),
    )


@helper
def _bucket(places: Array, mask: int, query: Array, code: int) -> int:
    bucket = (code * 2654435761 >> 15) & mask
    while places[bucket] and query[places[bucket] - 1] != code:
        bucket = (bucket + 1) & mask
    return bucket


@helper
def _index_query(query: Array, places: Array, occurrences: Array) -> int:
    """Returns the mask of the hash table. Place 0 stands for a symbol that the query lacks."""
    words, mask = (len(query) + 63) >> 6, 63
    while mask < 4 * len(query):
        mask = 2 * mask + 1
    for k in range(mask + 1):
        places[k] = 0
    for k in range((len(query) + 1) * words):
        occurrences[k] = 0
    for i in range(len(query)):
        bucket = _bucket(places, mask, query, query[i])
        if not places[bucket]:
            places[bucket] = i + 1
        occurrences[places[bucket] * words + (i >> 6)] |= _ONE << np.uint64(i & 63)
    return mask


@helper
def _fill(query: Array, reference: Array, mask: int, scratch: Scratch) -> int:
    """Record the steps into every cell, and return the Levenshtein distance."""
    places, occurrences, falls, steps = scratch
    words, last_bit = (len(query) + 63) >> 6, np.uint64((len(query) - 1) & 63)
    if not words:
        return len(reference)
    for word in range(words):
        steps[word, _DELETION], falls[word] = ~np.uint64(0), 0
    distance = np.intp(len(query))
    for j in range(len(reference)):
        first = places[_bucket(places, mask, query, reference[j])] * words
        carried_gain, carried_loss = _ONE, np.uint64(0)
        gain = loss = np.uint64(0)
        for word in range(words):
            # Differences of +1 and -1: rise and fall down a column, gain and loss along a row.
            rise, fall = steps[j * words + word, _DELETION], falls[word]
            equal = occurrences[first + word]
            free = equal | carried_loss
            level = (((free & rise) + rise) ^ rise) | free | fall
            gain, loss = fall | ~(level | rise), level & rise
            gain_above, loss_above = gain << _ONE | carried_gain, loss << _ONE | carried_loss
            carried_gain, carried_loss = gain >> _TOP, loss >> _TOP
            cell = (j + 1) * words + word
            steps[cell, _DIAGONAL], steps[cell, _INSERTION] = equal | ~level, gain
            steps[cell, _DELETION] = loss_above | ~(level | gain_above)
            falls[word] = gain_above & level
        distance += np.intp(gain >> last_bit & _ONE) - np.intp(loss >> last_bit & _ONE)
    return int(distance)


@helper
def _last_edit(
    query: Array, reference: Array, i: int, j: int, steps: Array, backwards: bool
) -> tuple[int, int]:
    """The codes that end the script of two prefixes; `backwards`, of the script the other way."""
    if not i:
        return GAP, reference[j - 1]
    if not j:
        return query[i - 1], GAP
    cell, bit = j * ((len(query) + 63) >> 6) + ((i - 1) >> 6), _ONE << np.uint64((i - 1) & 63)
    if steps[cell, _DIAGONAL] & bit:
        return query[i - 1], reference[j - 1]
    deletes = not steps[cell, _INSERTION] & bit if backwards else steps[cell, _DELETION] & bit != 0
    if deletes:
        return query[i - 1], GAP
    return GAP, reference[j - 1]


@kernel
def script_costs(
    queries: Packed,
    references: Packed,
    left: Array,
    right: Array,
    lookup: Lookup,
    costs: Array,
    n_ways: int,
    floors: tuple[float, float],
    limits: Array,
    scratch: Scratch,
    values: Array,
) -> None:
    """The mean cost of each pair's script, one way or both; infinity once it must pass a limit.

    `limits` has an entry for each query. `floors` are below the cost of any gap and of any edit.
    """
    mask, (gap_floor, edit_floor) = 0, floors
    for pair in range(len(left)):
        query = queries[0][queries[1][left[pair]] : queries[1][left[pair] + 1]]
        reference = references[0][references[1][right[pair]] : references[1][right[pair] + 1]]
        if pair == 0 or left[pair] != left[pair - 1]:
            mask = _index_query(query, scratch[0], scratch[1])
        values[pair], limit = np.inf, limits[left[pair]]
        if abs(len(query) - len(reference)) * gap_floor > limit:
            continue
        if _fill(query, reference, mask, scratch) * edit_floor > limit:
            continue
        mean = 0.0
        for way in range(n_ways):
            i, j, total = len(query), len(reference), 0.0
            while (i or j) and total <= n_ways * limit:
                u, v = _last_edit(query, reference, i, j, scratch[3], way == 1)
                total += costs[slot_of(lookup, v if way else u, u if way else v)]
                i, j = i - (u != GAP), j - (v != GAP)
            mean += np.inf if i or j else total / n_ways
        values[pair] = mean


@kernel
def write_scripts(
    strings: Packed, left: Array, right: Array, scratch: Scratch, edits: Array, starts: Array
) -> None:
    """Pair p's script, last edit first, as the rows `starts[p]:starts[p + 1]` of pairs of codes."""
    codes, bounds = strings
    mask = filled = starts[0] = 0
    for pair in range(len(left)):
        query = codes[bounds[left[pair]] : bounds[left[pair] + 1]]
        reference = codes[bounds[right[pair]] : bounds[right[pair] + 1]]
        if pair == 0 or left[pair] != left[pair - 1]:
            mask = _index_query(query, scratch[0], scratch[1])
        _fill(query, reference, mask, scratch)
        i, j = len(query), len(reference)
        while i or j:
            u, v = _last_edit(query, reference, i, j, scratch[3], False)
            edits[filled, 0], edits[filled, 1] = u, v
            i, j, filled = i - (u != GAP), j - (v != GAP), filled + 1
        starts[pair + 1] = filled
