"""Small data sets and constraints that are awkward in every way at once."""

import numpy as np
from hypothesis import strategies as st
from scipy import sparse

import similearn as sl

seeds = st.integers(0, 2**16).map(np.random.default_rng)
_FLAWS = {
    "none": lambda X: X,
    "constant column": lambda X: np.where(np.arange(X.shape[-1]) == 0, 3.0, X),
    "equal columns": lambda X: X[..., [0] * X.shape[-1]],
    "copies": lambda X: X[np.arange(len(X)) % 3],
    "a zero row": lambda X: X * (np.arange(len(X)) > 0)[:, None],
    "few values": lambda X: np.sign(X.round()),
    "all equal": np.ones_like,
    "tiny": lambda X: X * 1e-30,
    "huge": lambda X: X * 1e30,
    "mixed units": lambda X: X * 1e4 ** np.arange(X.shape[-1]),
    "far away": lambda X: X + 1e6,
}


@st.composite
def matrices(draw, n_rows, n_columns, *, signed=True):
    X = _FLAWS[draw(st.sampled_from(list(_FLAWS)))](
        3 * draw(seeds).normal(size=(n_rows, n_columns))
    )
    X = X if signed else abs(X)
    dtype = draw(st.sampled_from([np.float64, np.float32, np.float16, np.int16, np.uint8, bool]))
    return X.astype(dtype) if abs(X).max() < 100 and (X.min() >= 0 or dtype != np.uint8) else X


@st.composite
def items(draw, kind, n):
    rng, width = draw(seeds), draw(st.integers(1, 6))
    if kind in ("vector", "histogram", "document"):
        X = draw(matrices(n, draw(st.sampled_from([width, width, 40])), signed=kind == "vector"))
        layouts = [np.asarray, np.asfortranarray, lambda X: sparse.csr_array(X.astype(float))]
        return draw(st.sampled_from(layouts))(X)
    if kind in ("views", "site"):
        return draw(matrices(n, 3 * width)).reshape(n, *draw(st.permutations([3, width])))
    least, most = sorted(draw(st.tuples(st.integers(0, 2), st.integers(1, 6))))
    lengths = rng.integers(least, most + 1, n)
    if kind in ("series", "bag"):
        lengths = np.maximum(lengths, 1)
        return np.split(draw(matrices(lengths.sum(), width)), np.cumsum(lengths)[:-1])
    symbols = draw(st.sampled_from(["a", "ab", "abcdefgh", "é\0\U0001f600 "]))
    words = ["".join(symbols[i] for i in rng.integers(len(symbols), size=k)) for k in lengths]
    if kind == "string":
        return words
    parents = [[rng.integers(node) for node in range(1, len(word) + 1)] for word in words]
    if kind == "tree":
        return [
            sl.Tree("a" + word, [np.flatnonzero(np.equal(up, v)) + 1 for v in range(len(up) + 1)])
            for word, up in zip(words, parents, strict=True)
        ]
    has_features = draw(st.booleans())
    return [
        sl.Graph(
            [(node, parent) for node, parent in enumerate(up, 1) if rng.random() < 0.8],
            labels=list("a" + word),
            features=rng.integers(2, size=(len(word) + 1, 2)) if has_features else None,
        )
        for word, up in zip(words, parents, strict=True)
    ]


@st.composite
def supervision(draw, kind, n):
    """Tuples may repeat, contradict each other, join an item to itself, or weigh nothing."""
    rng = draw(seeds)
    if kind in ("labels", "chunks", "none"):
        labels = rng.integers(draw(st.sampled_from([2, 2, 3, n])), size=n).astype(object)
        return np.where(rng.random(n) < draw(st.sampled_from([0, 0, 0.5])), None, labels)
    if kind == "values":
        return draw(matrices(n, 1))[:, 0].astype(float)
    if kind == "multilabel":
        return (rng.random((n, draw(st.integers(2, 4)))) < 0.4).astype(int)
    m, arity = draw(st.sampled_from([30, 5, 2, 1])), {"triplets": 3, "quadruplets": 4}.get(kind, 2)
    indices = rng.integers(draw(st.sampled_from([n, n, 2])), size=(m, arity))
    weights = draw(st.sampled_from([None, np.arange(1, m + 1) % 3, 1e3 ** rng.normal(size=m)]))
    if arity > 2:
        return (sl.Triplets if arity == 3 else sl.Quadruplets)(
            indices, n_samples=n, weights=weights
        )
    similar = rng.random(m) < draw(st.sampled_from([0.5, 0.5, 1, 0]))
    values = {"distances": rng.integers(3, size=m), "alignments": [np.zeros((1, 2))] * m}.get(kind)
    return sl.Pairs(indices, similar, n_samples=n, weights=weights, values=values)


@st.composite
def problems(draw, record):
    n = draw(st.sampled_from([24, 24, 9, 4, 3, 2]))
    kind = draw(st.sampled_from(record.supervision))
    return draw(items(record.input_kind, n)), draw(supervision(kind, n))
