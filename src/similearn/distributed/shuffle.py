"""The one shuffle, after which each shard holds some supervision and the rows that it is about."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from similearn._utils.items import concatenate, take
from similearn._utils.labels import Labels, encode_labels
from similearn._utils.typing import Array, Items, Seed
from similearn._utils.validation import warn
from similearn.search.dealing import Deal
from similearn.search.sampling import repeatable_generator

from .blocks import Blocks, compute, later
from .cluster import ClusterShards
from .tuples import constraints_of


class Shard(NamedTuple):
    number: int
    items: Items
    #: The items' rows in X.
    rows: Array
    #: `Labels` or `Constraints`, of these items alone.
    y: Any


def shuffle_tuples(X: Blocks, kind: str, y: Blocks, n_shards: int) -> ClusterShards:
    """Tuple t goes to shard t mod `n_shards`, and each row to the shards that name it."""
    deal = later(_dealt_tuples, n_shards, nout=n_shards)
    dealt = [deal(part, span.start) for part, span in zip(y.parts, y.spans, strict=True)]
    pieces = []
    for number in range(n_shards):
        own = later(_renumbered, nout=2)(*(cut[number] for cut in dealt))
        wanted = later(_by_block, X.starts, nout=len(X.parts))(own[0])
        pieces += [own, *map(later(take), X.parts, wanted)]
    return _assembled(X.client, partial(_of_tuples, kind), pieces, n_shards)


def shuffle_labelled(
    X: Blocks, y: Blocks, n_shards: int, random_state: Seed, name: str
) -> ClusterShards:
    """Each class is dealt evenly, however X is sorted. A small class stays together."""
    y = y.cut_like(X)
    found = y.gather(_classes)
    named = [classes for classes, _ in found if len(classes)]
    mixed = len({classes.dtype.kind in "OUS" for classes in named}) > 1
    everyone = encode_labels(np.concatenate(named or [[]], dtype=object if mixed else None))
    own_codes = np.split(everyone.codes, np.cumsum([len(classes) for classes, _ in found])[:-1])
    sizes = np.bincount(everyone.codes, np.concatenate([own for _, own in found])).astype(np.intp)
    Labels(everyone.classes, np.repeat(np.arange(len(sizes)), sizes.clip(0, 2))).require_contrast()
    if n_unlabelled := len(X) - sizes.sum():
        warn(f"{n_unlabelled} rows have no label, and {name} does not use them.")

    rng, n_dealt, dealt = repeatable_generator(random_state), 0 * sizes, []
    deal = Deal.of_classes(sizes, n_shards, rng)
    for items, labels, span, codes, (_, counts) in zip(
        X.parts, y.parts, X.spans, own_codes, found, strict=True
    ):
        own = Deal(n_shards, deal.firsts[codes], deal.spans[codes]), codes, n_dealt[codes]
        dealer = later(_dealt_rows, *own, span.start, rng.integers(2**63), nout=n_shards)
        dealt.append(dealer(items, labels))
        n_dealt[codes] += counts
    pieces = [cut[number] for number in range(n_shards) for cut in dealt]
    return _assembled(X.client, _of_labels, pieces, n_shards)


def _assembled(client: Any, join: Any, pieces: list[Any], n_shards: int) -> ClusterShards:
    futures, each = compute(client, pieces), len(pieces) // n_shards
    lists = [[number, *futures[number * each : (number + 1) * each]] for number in range(n_shards)]
    return ClusterShards.assembled(client, join, lists)


def _dealt_tuples(n_shards: int, y: Any, first: int) -> list[tuple[Array, ...]]:
    columns = y.indices, getattr(y, "similar", np.ones(y.n_constraints, bool)), y.weights
    return [
        tuple(column[(number - first) % n_shards :: n_shards].copy() for column in columns)
        for number in range(n_shards)
    ]


def _renumbered(*pieces: tuple[Array, ...]) -> tuple[Array, tuple[Array, ...]]:
    indices, similar, weights = map(np.concatenate, zip(*pieces, strict=True))
    rows, places = np.unique(indices, return_inverse=True)
    return rows, (places.reshape(indices.shape), similar, weights)


def _by_block(starts: Array, rows: Array) -> list[Array]:
    cut = np.split(rows, np.searchsorted(rows, starts[1:-1]))
    return [own - start for own, start in zip(cut, starts[:-1], strict=True)]


def _of_tuples(kind: str, pieces: tuple[Any, ...]) -> Shard:
    number, (rows, (indices, similar, weights)), *items = pieces
    y = constraints_of(kind, len(rows), indices, similar, weights)
    return Shard(number, concatenate(items), rows, y)


def _classes(part: Items) -> tuple[Array, Array]:
    labels = encode_labels(part)
    return labels.classes, labels.sizes


def _dealt_rows(
    deal: Deal, codes: Array, n_dealt: Array, first: int, seed: int, items: Items, y: Items
) -> list[tuple[Any, ...]]:
    """`deal`, `codes` and `n_dealt` have an entry for each class of this block."""
    own = encode_labels(y).codes
    rows = np.flatnonzero(own >= 0)
    shards = deal.groups(own[rows], np.random.default_rng(seed), n_dealt[own[rows]])
    ends = np.cumsum(np.bincount(shards, minlength=deal.n_groups))
    cut = np.split(rows[np.argsort(shards, kind="stable")], ends[:-1])
    return [(take(items, some), first + some, codes[own[some]]) for some in cut]


def _of_labels(pieces: tuple[Any, ...]) -> Shard:
    items, rows, codes = map(concatenate, zip(*pieces[1:], strict=True))
    return Shard(pieces[0], items, rows, Labels(*np.unique(codes, return_inverse=True)))
