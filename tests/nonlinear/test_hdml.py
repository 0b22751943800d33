from itertools import product

import faiss
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import similearn as sl
from benchmarks.planted_items import planted
from similearn.learners._batches import Batch
from similearn.learners._networks import Network, perceptron
from similearn.learners.nonlinear._hashing import (
    HashTrainee,
    bounded_loss,
    loss_augmented_codes,
    relaxed_loss,
)
from similearn.metrics import NetworkMap, PackedHamming, SignMap
from support.data import overlapping, xor
from support.oracles import numeric_gradient
from support.properties import check_metric


def loss(codes):
    anchor, near, far = codes
    return max(0, 1 + np.sum(anchor != near) - np.sum(anchor != far))


def enumerated_bound(outputs):
    every = np.reshape(list(product([-1, 1], repeat=outputs.size)), (-1, *outputs.shape))
    return max(loss(codes) + np.vdot(codes, outputs) for codes in every) - abs(outputs).sum()


@pytest.mark.parametrize("size", [0.1, 0.5, 3.0])
@pytest.mark.parametrize("n_bits", [1, 3])
def test_inference_equals_enumeration(n_bits, size):
    outputs = size * np.random.default_rng(0).normal(size=(3, 40, n_bits))
    codes, bounds = loss_augmented_codes(outputs)
    for f, g, bound in zip(outputs.swapaxes(0, 1), codes.swapaxes(0, 1), bounds, strict=True):
        assert bound == pytest.approx(enumerated_bound(f))
        assert loss(g) + np.vdot(g, f) - abs(f).sum() == pytest.approx(bound)
        assert bound >= loss(np.sign(f)) - 1e-12


@pytest.mark.parametrize("hidden", [[3], [3, 2]])
def test_gradient_of_the_enumerated_bound(hidden):
    rng = np.random.default_rng(0)
    X, triplets, weights = (
        rng.normal(size=(5, 2)),
        np.array([[0, 1, 2], [3, 1, 4]]),
        np.r_[0.5, 1.5],
    )
    network = Network(perceptron([2, *hidden, 2], "tanh", rng), rng.normal(size=(2, 2)))
    model = HashTrainee(network, X, bounded_loss, 0.0, rng)
    model.arrays = arrays = [array + 0.3 * rng.normal(size=array.shape) for array in model.arrays]

    def objective(place, array):
        changed = network.with_arrays([*arrays[:place], array, *arrays[place + 1 :]])
        f = NetworkMap(2, changed.layers, changed.shortcut).transform(X)
        bounds = [enumerated_bound(f[rows]) for rows in triplets]
        return np.mean(weights * bounds) + np.sum(f.mean(axis=0) ** 2) / 20

    value, gradients = model.loss(Batch(np.arange(5), None, triplets, weights))
    assert value == pytest.approx(objective(0, arrays[0]))
    for place, (array, gradient) in enumerate(zip(arrays, gradients, strict=True)):
        expected = numeric_gradient(lambda at, place=place: objective(place, at), array)
        assert_allclose(gradient, expected, atol=1e-6)
        assert gradient.any()


def test_gradient_of_the_relaxed_loss():
    def total(f):
        anchor, near, far = np.tanh(f)
        return np.maximum(0.5 + ((1 - anchor * near) - (1 - anchor * far)).sum(axis=1) / 2, 0).sum()

    outputs = np.random.default_rng(0).normal(size=(3, 6, 8))
    losses, slopes = relaxed_loss(outputs)
    assert 0 < np.count_nonzero(losses) < 6
    assert losses.sum() == pytest.approx(total(outputs))
    assert_allclose(slopes, numeric_gradient(total, outputs), atol=1e-7)


def tensor_bounds(outputs):
    """Where the hinge is active it is a sum over the bits, each of which has eight choices."""
    anchor, near, far = choices = torch.tensor([*product([-1.0, 1.0], repeat=3)]).double().T
    gains = outputs.permute(1, 2, 0) @ choices + 1.0 * (anchor != near) - 1.0 * (anchor != far)
    return (1 + gains.amax(2).sum(1) - outputs.abs().sum((0, 2))).relu()


def tensor_relaxed_losses(outputs):
    anchor, near, far = outputs.tanh()
    excess = ((1 - anchor * near) - (1 - anchor * far)).sum(1) / 2
    return (outputs.shape[2] / 16 + excess).relu()


@pytest.mark.parametrize(
    ("init", "stages"),
    [("random", [tensor_bounds]), ("relaxed", [tensor_relaxed_losses, tensor_bounds])],
    ids=["random", "relaxed"],
)
def test_a_fit_is_averaged_adam_on_the_penalised_bound(init, stages):
    """A batch holds every triplet, so an epoch is eight steps on the whole objective."""
    X, y = overlapping(n=12)
    triplets = sl.sample_triplets(y, 30, random_state=0).indices
    weights = np.random.default_rng(0).uniform(0.2, 2, len(triplets))
    settings = {"n_bits": 8, "hidden_layer_sizes": (4,), "alpha": 2, "max_iter": 2, "init": init}
    untrained, model = (
        sl.HDML(learning_rate=rate, validation_fraction=None, random_state=0, **settings).fit(
            X, sl.Triplets(triplets, n_samples=12, weights=weights)
        )
        for rate in (1e-30, 0.02)
    )
    columns, start, _ = untrained.metric_.maps
    points, shares = torch.tensor(columns.transform(X)), torch.tensor(weights / weights.sum())

    def outputs(W, first_bias, V, last_bias, shortcut):
        return (points @ W + first_bias).tanh() @ V + last_bias + points @ shortcut

    arrays = *start.layers[0][1:], *start.layers[2][1:], start.shortcut
    averages = [torch.tensor(array).double() for array in arrays]
    for triplet_losses in stages:
        live = [array.clone().requires_grad_() for array in averages]
        adam, losses = torch.optim.Adam(live), []
        for step, rate in enumerate(np.repeat([0.02, 0.01], 8), 1):
            f = outputs(*live)
            value = shares @ triplet_losses(f[torch.tensor(triplets.T)])
            value = value + f.mean(0).square().sum() / 20
            adam.zero_grad()
            (value + 2 * sum(W.square().sum() for W in live[::2]) / (2 * 12)).backward()
            adam.param_groups[0]["lr"] = rate
            adam.step()
            losses.append(value.item())
            for average, array in zip(averages, live, strict=True):
                average.lerp_(array.detach(), 4 / (3 + step))

    expected = outputs(*averages).numpy()
    assert_allclose(model.metric_.maps[1].transform(columns.transform(X)), expected, atol=1e-3)
    assert_array_equal(model.encode(X), np.packbits(expected > 0, axis=1, bitorder="little"))
    assert_allclose(model.loss_curve_, np.reshape(losses, (2, 8)).mean(axis=1), rtol=1e-4)


def test_the_bound_alone_learns():
    model = sl.HDML(init="random", random_state=0).fit(*planted(300))
    assert model.loss_curve_[-1] < model.loss_curve_[0] / 3
    assert model.score(*planted(seed=1)) > 0.85


@pytest.mark.parametrize("n_bytes", [1, 8, 13, 32])
def test_popcount_search_is_exact(n_bytes):
    codes = np.random.default_rng(0).integers(256, size=(9000, n_bytes), dtype=np.uint8)
    bits = np.unpackbits(codes, axis=1)
    expected = (bits[:20, None] != bits[20:]).sum(axis=2)
    assert_array_equal(PackedHamming().pairwise(codes[:20], codes[20:]), expected)
    values, rows = sl.top_k(PackedHamming(), codes[:20], codes[20:], k=7)
    assert_array_equal(rows, np.argsort(expected, axis=1, kind="stable")[:, :7])
    assert_array_equal(values, np.sort(expected)[:, :7])
    check_metric(PackedHamming(), codes[:20])


@pytest.mark.parametrize("items", [[[0.5]], [[256]], [[-1]], [[True]], [1, 2]])
def test_only_bytes_are_codes(items):
    with pytest.raises(ValueError, match="rows of bytes"):
        PackedHamming().pairwise(items)


@pytest.mark.parametrize("hidden", [(), (32,)])
def test_codes_load_into_faiss(hidden):
    X, y = planted(300)
    model = sl.HDML(n_bits=48, hidden_layer_sizes=hidden, random_state=0).fit(X[:200], y[:200])
    index = faiss.IndexBinaryFlat(48)
    index.add(model.encode(X[:200]))
    distances, rows = index.search(model.encode(X[200:]), 5)
    assert_array_equal(distances, sl.top_k(model, X[200:], X[:200])[0])
    assert np.mean(y[rows[:, 0]] == y[200:]) > 0.9


def test_bits_are_packed_as_faiss_packs_them():
    values = np.random.default_rng(0).normal(size=(4, 16)).astype(np.float32)
    assert_array_equal(SignMap().transform(values), faiss.IndexLSH(16, 16, False).sa_encode(values))


def test_a_linear_map_is_linear_and_hidden_layers_do_better_on_xor():
    (X, y), test = xor(400), xor(seed=1)
    linear, deep = (sl.HDML(hidden_layer_sizes=h, random_state=0).fit(X, y) for h in ((), (64,)))
    columns, network, _ = linear.metric_.maps
    f = network.transform(columns.transform(np.r_[X[:2], X[:2].mean(axis=0, keepdims=True)]))
    assert_allclose(f[2], (f[0] + f[1]) / 2, atol=1e-9)
    assert deep.score(*test) > max(0.95, linear.score(*test) + 0.1)


def test_bits_must_fill_bytes():
    with pytest.raises(ValueError, match="multiple of 8"):
        sl.HDML(n_bits=12).fit(*planted())
