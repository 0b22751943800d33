"""Similar pairs of strings, trees or graphs, in the shards that EM sums over."""

from typing import Any, NamedTuple

import numpy as np

from similearn._utils.parallel import Workers
from similearn._utils.shards import Shards
from similearn._utils.typing import Array
from similearn.constraints import Pairs

#: The most items that a model's structure or its start is read from.
MOST_SAMPLED = 100_000


class Paired(NamedTuple):
    """`pairs` are of places in `items`, and `rows` are the items' numbers in all the data."""

    items: list[Any]
    rows: Array
    pairs: Pairs


def sampled_items(shards: Shards, sides: tuple[int, ...]) -> list[Any]:
    """The distinct items on these sides of the pairs, by row; or a sample, however they are cut."""
    keys = np.unique(np.concatenate(shards.gather(_least_keys, sides)))[:MOST_SAMPLED]
    found: dict[int, Any] = {}
    for items in shards.gather(_items_up_to, sides, keys[-1]):
        found |= items
    return [found[row] for row in sorted(found)]


def total_weight(shards: Shards) -> float:
    return float(shards.total(_weight)[0])


def _weight(shard: Paired, workers: Workers) -> tuple[float]:
    return (shard.pairs.weights.sum(),)


def _keyed(shard: Paired, sides: tuple[int, ...]) -> tuple[Array, Array]:
    places = np.unique(shard.pairs.indices[:, sides])
    return places, shard.rows[places].astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)


def _least_keys(shard: Paired, workers: Workers, sides: tuple[int, ...]) -> Array:
    return np.sort(_keyed(shard, sides)[1])[:MOST_SAMPLED]


def _items_up_to(
    shard: Paired, workers: Workers, sides: tuple[int, ...], last_key: int
) -> dict[int, Any]:
    places, keys = _keyed(shard, sides)
    return {int(shard.rows[place]): shard.items[place] for place in places[keys <= last_key]}
