import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import similearn as sl


@pytest.fixture
def pairs():
    indices = [[0, 1], [2, 4], [4, 1], [3, 0]]
    return sl.Pairs(indices, [1, 0, 1, 0], n_samples=5, weights=[1, 2, 3, 4], values=[5, 6, 7, 8])


@pytest.mark.parametrize("key", [[4, 1, 2], (np.array([4, 1, 2]), ...), [-1, 1, 2]])
def test_rows_keep_and_renumber_their_constraints(pairs, key):
    inside = pairs[key]
    assert (len(inside), inside.shape, inside.n_constraints) == (3, (3,), 2)
    assert inside.indices.tolist() == [[2, 0], [0, 1]]
    assert inside.similar.tolist() == [False, True]
    assert (inside.weights.tolist(), inside.values.tolist()) == ([2, 3], [6, 7])


def test_masks_slices_and_repeats(pairs):
    assert pairs[np.arange(5) < 2].indices.tolist() == pairs[:2].indices.tolist() == [[0, 1]]
    assert pairs[[1, 0, 1]].indices.tolist() == [[1, 0]]
    assert pairs[[]].n_constraints == 0
    with pytest.raises(IndexError):
        pairs[[7]]
    with pytest.raises(TypeError, match="Select rows"):
        pairs[0]


@pytest.mark.parametrize("cls", [sl.Triplets, sl.Quadruplets])
def test_relative_constraints(cls):
    y = cls([np.arange(cls.arity), np.arange(cls.arity) + 1], n_samples=5, weights=[1, 2])
    assert y[1:].indices.tolist() == [list(range(cls.arity))]
    assert y[1:].weights.tolist() == [2]


def test_immutable(pairs):
    source = np.array([[0, 1]])
    own = sl.Pairs(source, n_samples=2)
    source[0] = 1, 0
    assert own.indices.tolist() == [[0, 1]]
    for y in (pairs, pickle.loads(pickle.dumps(pairs)), copy.copy(pairs)):
        with pytest.raises(AttributeError, match="immutable"):
            y.n_samples = 9
        for column in (y.indices, y.similar, y.weights, y.values):
            with pytest.raises(ValueError, match="read-only"):
                column[0] = 0
    with pytest.raises(TypeError, match="cannot become an array"):
        np.asarray(pairs)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"indices": [[0, 3]]}, "Index 3 of constraint 0 is out of range"),
        ({"indices": [[0, -1]]}, "negative"),
        ({"indices": [[0, 1.5]]}, "whole number"),
        ({"indices": [[0, np.nan]]}, "whole number"),
        ({"indices": [["a", "b"]]}, "integer"),
        ({"indices": np.zeros((1, 2, 4))}, "stack_pairs"),
        ({"similar": [2]}, "booleans"),
        ({"similar": ["yes"]}, "booleans"),
        ({"similar": [1, 0]}, "each of the 1 pairs"),
        ({"weights": [-1]}, "non-negative"),
        ({"values": [1, 2]}, "each of the 1 pairs"),
        ({"values": [np.nan]}, "NaN"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        sl.Pairs(**{"indices": [[0, 1]], "n_samples": 3} | arguments)


def test_values_may_be_alignments_of_unequal_length():
    paths = [[(0, 0), (1, 1)], [(0, 0), (1, 0), (2, 1)]]
    y = sl.Pairs([[0, 1], [1, 2]], n_samples=3, values=paths)
    assert y[1:].values[0] == paths[1]
    assert sl.Pairs([[0, 1]], n_samples=2, values=[[("a", 1)]]).values[0] == [("a", 1)]


@pytest.mark.parametrize("container", [list, np.array, sparse.csr_matrix, pd.DataFrame])
def test_stacking_merges_equal_vectors(container):
    left, right = [[1.0, 0.0], [2.0, 2.0], [1.0, -0.0]], [[2.0, 2.0], [3.0, 3.0], [3.0, 3.0]]
    X, y = sl.stack_pairs(container(left), container(right), [1, -1, 1])
    assert_array_equal(X.toarray() if sparse.issparse(X) else X, [[1, 0], [2, 2], [3, 3]])
    assert y.indices.tolist() == [[0, 1], [1, 2], [0, 2]]
    assert y.similar.tolist() == [True, False, True]


@pytest.mark.parametrize(
    "items",
    [
        ["", "a\0", "a", "é漢🙂"],
        [["a"], ["a", "b"], [], ["b"]],
        [[1], [1, 2], [2, 1], [3]],
        [{"a": n} for n in range(4)],
        [np.ones((n, 2)) for n in (1, 2, 3, 4)],
    ],
    ids=["strings", "tokens", "token numbers", "records", "series"],
)
def test_stacking_other_kinds(items):
    columns = [[items[i] for i in rows] for rows in ([0, 1], [1, 2], [3, 0])]
    X, y = sl.stack_triplets(*copy.deepcopy(columns))
    assert len(X) == 4
    for column, rows in zip(columns, y.indices.T, strict=True):
        assert [repr(X[row]) for row in rows] == list(map(repr, column))


def test_stacking_different_sides():
    X, y = sl.stack_pairs(pd.Series(["a", "b", "a"]), np.eye(3)[[0, 0, 2]])
    assert X.queries == ["a", "b"]
    assert X.references.shape == (2, 3)
    assert y.indices.tolist() == [[0, 2], [1, 2], [0, 3]]
    assert isinstance(sl.stack_pairs(np.eye(2), np.eye(3)[:2])[0], sl.TwoSided)
    assert len(sl.stack_pairs(["a"], ["a"], two_sided=True)[0]) == 2


def test_stacking_errors():
    with pytest.raises(ValueError, match="aligned"):
        sl.stack_pairs(["a"], ["b", "c"])
    with pytest.raises(TypeError, match="one string"):
        sl.stack_pairs("teh", "the")
    frame = pd.DataFrame({"a": [1], "b": [2]})
    with pytest.raises(ValueError, match="different columns"):
        sl.stack_pairs(frame, frame[["b", "a"]])


def test_two_sided_stays_aligned_with_its_constraints():
    X, y = sl.stack_pairs(list("abcd"), [[1], [2], [3], [4]])
    rows = np.random.default_rng(0).permutation(8)
    X, y = X[rows, ...], y[rows]
    assert {(X[i], X[j][0]) for i, j in y.indices} == {("a", 1), ("b", 2), ("c", 3), ("d", 4)}
    with pytest.raises(ValueError, match="is a reference, but"):
        X.locate(X.reference_rows, query=True)
    with pytest.raises(ValueError, match="TwoSided"):
        sl.ITML().fit(X, y)
