"""Edit lattices by enumeration."""

from functools import cache
from itertools import product

import numpy as np


@cache
def scripts(query, reference):
    """Every alignment, as (query's symbol, reference's symbol) pairs in which "" is the gap."""
    if not query and not reference:
        return [()]
    return [
        ((query[:j], reference[:i]), *rest)
        for j, i in ((1, 1), (1, 0), (0, 1))
        if j <= len(query) and i <= len(reference)
        for rest in scripts(query[j:], reference[i:])
    ]


def words(letters, longest):
    return ["".join(word) for n in range(longest + 1) for word in product(letters, repeat=n)]


def random_words(letters, count, shortest, longest, rng):
    lengths = rng.integers(shortest, longest + 1, count)
    return ["".join(rng.choice(list(letters), length)) for length in lengths]


def by_slot(operations, values):
    """A function from two symbols to their operation's entry of `values`."""

    @cache
    def entry(u, v):
        codes = (np.array(operations.alphabet.code(symbol) if symbol else 0) for symbol in (u, v))
        return values[operations.slots(*codes)]

    return entry


def machine_total(entry, start, moves, query, reference, contexts=None):
    """Over all scripts, the product of a matrix for each operation: operate, then move."""
    total = 0.0
    for script in scripts(query, reference):
        states, consumed = start, 0
        for u, v in script:
            consumed += v != ""
            states = (states * entry(u, v)) @ moves[0 if contexts is None else contexts[consumed]]
        total += states @ entry("", "")
    return total
