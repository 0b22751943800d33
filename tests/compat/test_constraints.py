"""`Constraints` draws from the labelled rows, and numbers them as they were given."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

import similearn as sl
from similearn.compat import metric_learn as ml
from support.data import overlapping

X, _classes = overlapping(n=60)
LABELS = np.where(np.arange(60) % 4, _classes, -1 - np.arange(60) % 3)


def test_pairs():
    a, b, c, d = drawn = ml.Constraints(LABELS).positive_negative_pairs(50, random_state=0)
    assert LABELS[np.r_[a, b, c, d]].min() == 0
    assert (LABELS[a] == LABELS[b]).all()
    assert (LABELS[c] != LABELS[d]).all()
    assert len({frozenset(pair) for pair in zip(np.r_[a, c], np.r_[b, d], strict=True)}) == 100
    pairs, signs = ml.constraints.wrap_pairs(X, drawn)
    assert_array_equal(pairs[signs == -1], np.stack([X[c], X[d]], axis=1))


@pytest.mark.parametrize(("same_length", "lengths"), [(False, [1, 1, 2, 2]), (True, [1] * 4)])
def test_too_few_pairs(same_length, lengths):
    with pytest.warns(sl.DataWarning, match="Only generated 1 positive"):
        drawn = ml.Constraints([0, -1, 0, 1]).positive_negative_pairs(2, same_length)
    assert list(map(len, drawn)) == lengths


def test_triplets_are_of_the_closest_rows():
    order, expected = np.argsort(cdist(X, X), axis=1)[:, 1:], set()
    for row in np.flatnonzero(LABELS >= 0):
        others = order[row][LABELS[order[row]] >= 0]
        is_own = LABELS[others] == LABELS[row]
        expected |= {(row, b, c) for b in others[is_own][:2] for c in others[~is_own][:3]}
    assert set(map(tuple, ml.Constraints(LABELS).generate_knntriplets(X, 2, 3))) == expected
    with pytest.warns(sl.DataWarning, match="fewer triplets"):
        assert len(ml.Constraints(LABELS).generate_knntriplets(X, 99, 1)) == 45 * 14


@pytest.mark.parametrize("n_chunks", [3, 9])
def test_chunks_are_pure_and_come_from_every_class(n_chunks):
    chunks = ml.Constraints(LABELS).chunks(n_chunks, 4, random_state=0)
    classes = [LABELS[chunks == number].tolist() for number in range(n_chunks)]
    assert sorted(classes) == [[own] * 4 for own in range(3) for _ in range(n_chunks // 3)]
    with pytest.raises(ValueError, match="allow 9 chunks"):
        ml.Constraints(LABELS).chunks(10, 4)


@pytest.mark.parametrize("name", [name for name in ml.__all__ if name.endswith("Supervised")])
@pytest.mark.filterwarnings("ignore:.*no minimum")
def test_a_negative_label_is_no_class(name):
    one, other = (
        getattr(ml, name)(random_state=0).fit(X, labels).components_
        for labels in (LABELS, LABELS.clip(-1))
    )
    assert_array_equal(one, other)
