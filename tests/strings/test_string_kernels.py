"""String kernels against their feature maps, and what they share with the alignment scores."""

import pickle
from collections import Counter
from itertools import combinations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import similearn as sl
from similearn import metrics
from similearn.metrics import EditKernel, MismatchKernel, SpectrumKernel, SubsequenceKernel
from support.properties import check_metric

RNG = np.random.default_rng(0)
WORDS = ["", "a", *("".join(RNG.choice(list("abc"), n)) for n in RNG.integers(2, 10, 20))]


def windows(x, length):
    return [x[i : i + length] for i in range(len(x) - length + 1)]


def check_features(make, features):
    maps = [features(x) for x in WORDS]
    gram = np.array([[sum(f[key] * g[key] for key in f) for g in maps] for f in maps], float)
    assert_allclose(make(normalize=False).pairwise(WORDS, WORDS), gram, rtol=1e-12)
    norms = np.sqrt(np.where(np.diag(gram) > 0, np.diag(gram), 1))
    cosines = gram / np.outer(norms, norms)
    assert_allclose(make(normalize=True).pairwise(WORDS, WORDS), cosines, rtol=1e-12)


@pytest.mark.parametrize("length", [1, 2, 4, 12])
def test_spectrum(length):
    check_features(lambda **k: SpectrumKernel(length, **k), lambda x: Counter(windows(x, length)))


def test_spectrum_of_substrings_too_long_for_one_integer():
    tail = "~" * 30  # It makes the base 128, in which an overflow would drop the first symbol.
    assert SpectrumKernel(31).pairwise(["a" + tail], ["b" + tail, "ba" + tail]).tolist() == [[0, 1]]


@pytest.mark.parametrize(("length", "decay"), [(1, 0.5), (2, 1), (3, 0.7), (4, 0.2)])
def test_subsequence(length, decay):
    def features(x):
        found = Counter()
        for places in combinations(range(len(x)), length):
            found[tuple(x[i] for i in places)] += decay ** (places[-1] - places[0] + 1)
        return found

    check_features(lambda **k: SubsequenceKernel(length, decay=decay, **k), features)


@pytest.mark.parametrize(
    ("length", "mismatches", "alphabet"),
    [(1, 1, "abc"), (3, 0, "abc"), (3, 1, "abc"), (3, 1, "abcdef"), (4, 2, "abcd"), (5, 2, "abc")],
)
def test_mismatch(length, mismatches, alphabet):
    def features(x):
        return Counter(
            word
            for word in product(alphabet, repeat=length)
            for window in windows(x, length)
            if sum(map(str.__ne__, word, window)) <= mismatches
        )

    size = len(alphabet)
    check_features(
        lambda **k: MismatchKernel(length, mismatches=mismatches, alphabet_size=size, **k), features
    )


def test_mismatch_with_a_large_or_too_small_alphabet():
    kernel = MismatchKernel(alphabet_size=10_000)
    others = [[1, 2, 3, 4, 5], [1, 2, 3, 4, 9999], [1, 2, 3, 0, 0], [1, 2, 0, 0, 0]]
    assert kernel.pairwise(others[:1], others).tolist() == [[1 + 5 * 9999, 10_000, 2, 0]]
    with pytest.raises(ValueError, match="5 different symbols"):
        MismatchKernel(alphabet_size=4)("ACGT", "ACGU")


@pytest.mark.parametrize(("t", "least"), [(0.5, -0.226), (1, -0.043)])
def test_edit_kernel_is_indefinite(t, least):
    strings = ["".join(word) for n in range(5) for word in product("ab", repeat=n)]
    spectrum = np.linalg.eigvalsh(EditKernel(t=t).pairwise(strings))
    assert spectrum[0] == pytest.approx(least, abs=5e-4)


def test_edit_kernel_of_another_distance():
    assert EditKernel(metrics.Hamming(), t=2)("abc", "bca") == pytest.approx(np.exp(-6))
    for wrong in (metrics.Euclidean(), SpectrumKernel(), 0.5):
        with pytest.raises(TypeError, match="distance on strings"):
            EditKernel(wrong)


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: SpectrumKernel(0), "length"),
        (lambda: SpectrumKernel(normalize="yes"), "normalize"),
        (lambda: SubsequenceKernel(decay=1.5), "decay"),
        (lambda: SubsequenceKernel(900), "Raise decay"),
        (lambda: MismatchKernel(2, mismatches=3, alphabet_size=4), "mismatches"),
        (lambda: MismatchKernel(alphabet_size=1), "alphabet_size"),
        (lambda: EditKernel(t=-1), "t == -1"),
    ],
)
def test_bad_arguments(make, name):
    with pytest.raises((ValueError, TypeError), match=name):
        make()


@pytest.mark.parametrize(
    "metric",
    [
        metrics.NeedlemanWunsch(),
        metrics.SmithWaterman({("a", "b"): 0.3, ("b", "a"): 0.3}),
        metrics.LocalAlignmentKernel(),
        metrics.LocalAlignmentKernel(log=False, normalize=True),
        SpectrumKernel(2),
        SpectrumKernel(2, normalize=True),
        SubsequenceKernel(2, normalize=True),
        MismatchKernel(2, alphabet_size=10_000),
        EditKernel(),
    ],
    ids=repr,
)
class TestEveryMetric:
    def test_properties_and_awkward_strings(self, metric):
        check_metric(metric, [*WORDS, "", "\0\0", "e\u0301", "漢字🙂"])
        assert metric.pairwise([], WORDS).shape == (0, len(WORDS))
        assert metric.pairwise(WORDS, []).shape == (len(WORDS), 0)
        assert metric.paired([], []).shape == (0,)
        assert metric("漢字", "漢字") > metric("漢字", "漢語")
        assert metric(["to", 2, None], ["to", 2, (1,)]) == metric("xyz", "xyw")

    def test_long_strings_of_many_symbols(self, metric):
        x, y = np.random.default_rng(0).permutation(10_000).reshape(2, -1).tolist()
        near, far = metric.pairwise([x], [x[:-3] + y[:3], y])[0]
        assert far < near < np.inf

    def test_search(self, metric):
        values = metric.pairwise(WORDS[:8], WORDS)
        expected = np.argsort(-values, axis=1, kind="stable")[:, :4]
        best, rows = sl.top_k(metric, WORDS[:8], WORDS, k=4)
        assert_array_equal(rows, expected)
        assert_allclose(best, np.take_along_axis(values, expected, 1))
        search = sl.NeighborSearch(metric, n_neighbors=4).fit(WORDS[:9]).add(WORDS[9:])
        assert_array_equal(search.kneighbors(WORDS[:8])[1], expected)

    @pytest.mark.filterwarnings("ignore:.*not positive semi-definite")
    def test_kernel_pca_and_copies(self, metric, tmp_path):
        embedding = metrics.KernelPCAMap.spanning(metric, WORDS, centre=False)
        spectrum, axes = np.linalg.eigh(metric.pairwise(WORDS))
        features = embedding.transform(WORDS)
        assert_allclose(features @ features.T, axes * spectrum.clip(0) @ axes.T, atol=1e-5)
        sl.save(embedding, tmp_path / "model.slm")
        for copy in (sl.load(tmp_path / "model.slm"), pickle.loads(pickle.dumps(embedding))):
            assert_array_equal(copy.transform(WORDS), features)
