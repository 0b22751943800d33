import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.datasets import load_digits

import similearn as sl
from benchmarks.planted_items import planted
from similearn._utils.labels import encode_labels
from similearn.learners._batches import Batch, epoch
from similearn.learners._early_stopping import hold_out
from similearn.learners._networks import Network, convolutional, perceptron
from similearn.learners.deep._torch import DefaultModule, TorchTrainee
from similearn.metrics import NetworkMap
from support.data import overlapping
from support.oracles import nca_objective, numeric_gradient

QUICK = {"max_iter": 3, "validation_fraction": None, "random_state": 0}


def contrastive(distances, similar):
    return np.where(similar, 2 / 3 * distances**2, 2 * 3 * np.exp(-2.77 * distances / 3))


def smooth_hinge(distances, similar):
    return np.log1p(np.exp(2 * (1 - np.where(similar, 1, -1) * (4 - distances**2)))) / 2 / 2


def assert_loss(learner, batch, formula):
    """The value, and the gradient in the embedding."""
    images = np.random.default_rng(0).normal(size=(len(batch.rows), 2))
    tensor = torch.tensor(images, requires_grad=True)
    loss = learner._loss(tensor, Batch(*(a if a is None else torch.as_tensor(a) for a in batch)))
    loss.backward()
    assert loss.item() == pytest.approx(formula(images))
    assert_allclose(tensor.grad, numeric_gradient(formula, images), atol=1e-7)


@pytest.mark.parametrize(
    ("learner", "pair_loss"),
    [(sl.LSMD(margin=3.0), contrastive), (sl.DDML(threshold=4.0, sharpness=2.0), smooth_hinge)],
)
def test_pair_losses(learner, pair_loss):
    codes = np.array([0, 0, 0, 1, 1, 2])
    same = pdist(codes[:, None]) == 0

    def of_labels(images):
        losses = pair_loss(pdist(images), same)
        return (losses[same].mean() + losses[~same].mean()) / 2

    assert_loss(learner, Batch(np.arange(6), codes), of_labels)
    pairs, weights, similar = np.array([[0, 1], [2, 1]]), np.r_[0.5, 1.5], np.r_[True, False]

    def of_pairs(images):
        distances = np.linalg.norm(images[pairs[:, 0]] - images[pairs[:, 1]], axis=1)
        return np.mean(weights * pair_loss(distances, similar))

    assert_loss(learner, Batch(np.arange(3), None, pairs, weights, similar), of_pairs)


@pytest.mark.parametrize("kind", ["labels", "pairs"])
@pytest.mark.parametrize(
    ("learner", "pair_loss", "typical"),
    [
        (sl.LSMD(margin=3.0), contrastive, 3 / 2),
        (sl.DDML(threshold=4.0, sharpness=2.0), smooth_hinge, np.sqrt(4 + 1)),
    ],
    ids=["LSMD", "DDML"],
)
def test_a_fit_is_adam_on_the_penalised_pair_loss(learner, pair_loss, typical, kind):
    """A batch holds everything, so an epoch is eight steps on the whole objective."""
    X, y = overlapping(n=12)
    same = pdist(y[:, None]) == 0
    shares = np.where(same, 0.5 / same.sum(), 0.5 / np.sum(~same))
    if kind == "pairs":
        weights = np.random.default_rng(0).uniform(0.2, 2, len(same))
        y = sl.Pairs(np.transpose(np.triu_indices(12, 1)), same, n_samples=12, weights=weights)
        shares = weights / weights.sum()
    settings = {"hidden_layer_sizes": (3,), "activation": "tanh", "n_components": 2, "alpha": 2}
    untrained, model = (
        clone(learner).set_params(learning_rate=rate, **settings, **QUICK).fit(X, y)
        for rate in (1e-30, 0.02)
    )

    # A fixed gain sets the rows a `typical` distance apart. The map holds it in its last weights.
    gain, (columns, start) = typical / np.sqrt(2 * 2), untrained.metric_.maps
    (_, first, first_bias), _, (_, last, _) = start.layers
    points = columns.transform(X)

    def distances(theta):
        W, bias, V, change = np.split(theta, [3, 4, 6], axis=1)
        outputs = np.tanh(points @ W + bias.T) @ V + points @ change
        return pdist(points @ start.shortcut + gain * outputs)

    def loss(theta):
        return shares @ pair_loss(distances(theta), same)

    def objective(theta):
        """The biases are free, and the shortcut is drawn towards its start."""
        return loss(theta) + 2 * np.sum(np.delete(theta, 3, axis=1) ** 2) / (2 * 12)

    theta = torch.tensor(np.c_[first, first_bias, last / gain, np.zeros((3, 2))])
    adam, losses = torch.optim.Adam([theta]), []
    for rate in np.repeat(0.02 * (1 - np.arange(3) / 3), 8):
        losses.append(loss(theta.numpy()))
        theta.grad = torch.tensor(numeric_gradient(objective, theta.numpy()))
        adam.param_groups[0]["lr"] = rate
        adam.step()
    assert_allclose(pdist(model.transform(X)), distances(theta.numpy()), atol=1e-4)
    assert_allclose(model.loss_curve_, np.reshape(losses, (3, 8)).mean(axis=1), rtol=1e-4)
    assert model.objective_ == pytest.approx(np.mean(losses[-8:]), rel=1e-4)


def test_nca_loss():
    codes = np.array([0, 0, 0, 1, 1, 2])
    agreement = codes[:, None] == codes
    assert_loss(
        sl.DeepNCA(),
        Batch(np.arange(6), codes),
        lambda images: 1 - nca_objective(images, agreement, np.eye(2)) / 6,
    )


def test_one_linear_layer_is_nca():
    X, y = overlapping(n=120, d=2, n_classes=2)
    X[:, 1] = np.random.default_rng(1).normal(size=120)
    settings = {"alpha": 0, "n_components": 2}
    deep = sl.DeepNCA(
        hidden_layer_sizes=(), validation_fraction=None, learning_rate=0.05, **settings
    )
    deep.set_params(max_iter=60, random_state=0).fit(X, y)
    L = (deep.transform(np.eye(2)) - deep.transform(np.zeros((1, 2)))).T
    assert_allclose(pdist(deep.transform(X)), pdist(X @ L.T), atol=1e-9)
    reached = nca_objective(X, y[:, None] == y, L)
    assert 120 * (1 - deep.objective_) == pytest.approx(reached, rel=1e-3)
    assert sl.NCA(init=L, **settings).fit(X, y).objective_ == pytest.approx(reached, rel=0.02)


def test_reconstruction_term():
    rng = np.random.default_rng(0)
    X, codes, L = rng.normal(size=(6, 3)), np.arange(6) % 2, rng.normal(size=(3, 2))
    trainee = TorchTrainee(
        DefaultModule(Network([], L)), X, (3,), sl.DeepNCA()._loss, 0.0, torch.device("cpu")
    )
    decoder = perceptron([2, 4, 3], "relu", rng)
    trainee.add_decoder(Network(decoder), 0.25)
    error = np.mean((NetworkMap(2, decoder).transform(X @ L) - X) ** 2)
    misses = 1 - nca_objective(X, codes[:, None] == codes, L.T) / 6
    loss = trainee.loss(Batch(np.arange(6), codes)).item()
    assert loss == pytest.approx(0.75 * misses + 0.25 * error, rel=1e-5)


def test_reconstruction_keeps_what_the_labels_do_not_need():
    X, y = planted(300, oblique=False)

    def evenness(share):
        model = sl.DeepNCA(n_components=6, reconstruction=share, **QUICK | {"max_iter": 30})
        spectrum = np.linalg.eigvalsh(np.cov(model.fit_transform(X, y).T))
        return spectrum[0] / spectrum[-1]

    assert evenness(0.9) > 2 * evenness(0)


@pytest.mark.parametrize("shape", [(7, 5), (3, 9, 8), (9, 8, 3), (50, 45)])
def test_numpy_runs_a_network_as_pytorch_does(shape):
    rng = np.random.default_rng(0)
    module = DefaultModule(Network(convolutional(shape, 4, "relu", rng)))
    X = rng.normal(size=(6, np.prod(shape))).astype(np.float32)
    module(torch.tensor(3 * X + 1))  # This moves the statistics of the batch normalisation.
    expected = module.eval()(torch.tensor(X)).detach()
    ours = NetworkMap(X.shape[1], module.snapshot().layers).transform(X)
    assert_allclose(ours, expected, atol=1e-5)


def test_convolutions_on_images_or_their_rows(tmp_path):
    digits = load_digits()
    X, images, y = digits.data[:900], digits.images[:900], digits.target[:900]
    flat, square = (
        sl.LSMD(network="conv", **QUICK | {"max_iter": 12}).fit(items, y) for items in (X, images)
    )
    assert_array_equal(square.transform(images), flat.transform(X))
    new = digits.images[900:], digits.target[900:]
    assert (
        square.score(*new) > sl.evaluation.comparison_accuracy(sl.metrics.Euclidean(), X, y) + 0.05
    )
    sl.save(classifier := sl.NeighborsClassifier(square.metric_).fit(images, y), tmp_path / "m.slm")
    assert sl.load(tmp_path / "m.slm").score(*new) == classifier.score(*new) > 0.8
    with pytest.raises(ValueError, match=r"shape \(8, 8\)"):
        square.transform(images[:, :4])


@pytest.mark.thorough
def test_a_saved_network_runs_without_pytorch_and_a_fit_names_the_extra(tmp_path):
    X, y = planted()
    sl.save(model := sl.DDML(**QUICK).fit(X, y), tmp_path / "model.slm")
    code = """
import sys
class NoTorch:
    def find_spec(self, name, *rest):
        if name == "torch":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, NoTorch())
import similearn as sl
model = sl.load("model.slm")
print(model.metric_([0] * 6, [1] * 6))
model.fit([[0], [1], [2], [3]], [0, 0, 1, 1])
"""
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, cwd=tmp_path
    )
    assert float(done.stdout) == pytest.approx(model.metric_([0] * 6, [1] * 6))
    assert "torch extra" in done.stderr.splitlines()[-1]


def own_module():
    layers = (
        torch.nn.Linear(6, 32),
        torch.nn.BatchNorm1d(32),
        torch.nn.Dropout(0.1),
        torch.nn.ReLU(),
    )
    return torch.nn.Sequential(*layers, torch.nn.Linear(32, 3))


def test_a_users_module_is_copied_and_trained_repeatably(tmp_path):
    (X, y), module = planted(300), own_module()
    before, state = module[0].weight.clone(), torch.get_rng_state()
    with torch.no_grad():
        model, again = (
            sl.LSMD(network=module, random_state=0, learning_rate=0.02).fit(X, y) for _ in "ab"
        )
    assert torch.equal(module[0].weight, before)
    assert torch.equal(torch.get_rng_state(), state)
    assert model.score(*planted(seed=1)) > 0.9
    assert_array_equal(model.transform(X), again.transform(X))
    assert_array_equal(pickle.loads(pickle.dumps(model)).transform(X), model.transform(X))
    assert list(model.get_feature_names_out()) == ["lsmd0", "lsmd1", "lsmd2"]
    with pytest.raises(TypeError, match="holds no code"):
        sl.save(model, tmp_path / "model.slm")
    assert not os.listdir(tmp_path)


def test_without_scaling_a_users_module_sees_the_items_as_they_are():
    X, y = planted()
    module = torch.nn.Sequential(torch.nn.Flatten(), own_module()).double()
    model = sl.DeepNCA(network=module, scale=None, **QUICK).fit(X.reshape(-1, 2, 3), y)
    expected = model.metric_.maps[-1].module(torch.tensor(X)).detach()
    assert_allclose(model.transform(X.reshape(-1, 2, 3)), expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network": "conv"}, "not images"),
        ({"network": "conv", "image_shape": (6,)}, "not images"),
        ({"image_shape": (2, 3)}, "image_shape is for"),
        ({"network": torch.nn.Linear(5, 2)}, r"items of shape \(6,\)"),
        ({"network": torch.nn.ReLU()}, "no weights"),
        ({"network": torch.nn.Sequential(torch.nn.Linear(6, 2), torch.nn.Flatten(0))}, "a row for"),
        ({"device": "cuda:99"}, "cannot be used here"),
        ({"learning_rate": 1e30}, "Lower learning_rate"),
    ],
)
def test_mistakes(settings, message):
    with pytest.raises(ValueError, match=message):
        sl.LSMD(**settings).fit(*planted())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize(
    "settings", [{}, {"network": "conv", "image_shape": (2, 3)}, {"network": own_module()}]
)
def test_on_a_gpu(settings):
    model = sl.DeepNCA(device="cuda", reconstruction=0.01, learning_rate=0.005, **settings)
    model.set_params(**QUICK | {"max_iter": 40}).fit(*planted())
    assert model.score(*planted(seed=1)) > 0.9


def test_early_stopping_keeps_the_best_epoch():
    X, y = overlapping(n=600, d=10)
    X = np.c_[X, np.random.default_rng(1).normal(size=(600, 30))]
    model = sl.DDML(random_state=0).fit(X, y)
    scores = model.validation_scores_
    assert 0 < model.best_epoch_ < model.n_iter_ == len(scores) - 1 < 300
    assert scores[model.best_epoch_] == scores.max()
    with pytest.warns(match="max_iter"):
        cut = sl.DDML(random_state=0, max_iter=model.best_epoch_).fit(X, y)
    assert_array_equal(cut.transform(X), model.transform(X))


def test_frozen_parts_stay_as_they_are():
    module = own_module()
    module[:2].requires_grad_(False)
    trained = sl.LSMD(network=module, **QUICK).fit(*planted()).metric_.maps[-1].module
    assert torch.equal(trained[1].running_mean, module[1].running_mean)
    assert not torch.equal(trained[4].weight, module[4].weight)


@pytest.mark.parametrize("shape", [(9, 8, 5), (5, 9, 8), (4, 4, 3)])
def test_the_shorter_end_axis_is_the_channels(shape):
    places = convolutional(shape, 2, "relu", np.random.default_rng(0))[0][1]
    assert places.shape[2] == min(shape)


def test_verification_of_images():
    digits = load_digits()
    images, y = digits.images[:400], digits.target[:400]
    verifier = sl.PairVerifier(sl.DDML(network="conv", **QUICK), random_state=0).fit(images, y)
    assert verifier.score(images, sl.sample_pairs(y, 500, random_state=0)) > 0.75
    with pytest.raises(ValueError, match="network='conv'"):
        sl.DDML().fit(images, y)


def test_classes_of_two_are_held_out_whole():
    labels = np.arange(200) // 2
    training, held = hold_out(encode_labels(labels), 0.1, np.random.default_rng(0))
    queries, references = np.split(held.codes, [held.n_queries])
    assert len(queries) == 25
    assert np.isin(queries, references).all()
    assert not np.isin(queries, training.codes).any()


def test_a_start_that_training_only_spoils_is_kept_with_a_warning():
    X, y = load_digits(return_X_y=True)
    with pytest.warns(sl.DataWarning, match="kept its untrained start"):
        model = sl.LSMD(learning_rate=1.0, n_iter_no_change=1, scale=None, random_state=0).fit(X, y)
    assert model.best_epoch_ == 0
    assert np.corrcoef(pdist(model.transform(X[:99])), pdist(X[:99]))[0, 1] > 0.98


def test_no_held_out_item_is_trained_on():
    rng, labels = np.random.default_rng(0), np.arange(600) % 200
    training, held = hold_out(encode_labels(labels), 0.2, rng)
    batches = list(epoch(training, 32, rng))
    seen = np.concatenate([batch.rows for batch in batches])
    assert sorted([*seen, *held.rows[: held.n_queries]]) == list(range(600))
    assert held.n_queries == 120
    assert all(len(set(batch.codes)) < 0.6 * len(batch.codes) for batch in batches)

    pairs = sl.sample_pairs(labels, 1000, random_state=0)
    training, held = hold_out(pairs, 0.2, rng)
    assert training.n_constraints + held.constraints.n_constraints == 1000
    assert not np.isin(held.rows[held.constraints.indices], training.indices).all(axis=1).any()
