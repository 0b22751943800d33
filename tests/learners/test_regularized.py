"""The general form, and the named methods that are instances of it."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

import similearn as sl
from benchmarks.planted_items import planted
from similearn._utils.labels import encode_labels
from similearn.learners._supervision import mined
from support.convex import (
    LOSSES,
    assert_optimal,
    excess,
    matrix_variable,
    minimum,
    near_and_far,
    squares,
    tiny,
)
from support.data import accuracy

EXACT = {"scale": None, "tol": 1e-6, "max_iter": 20_000}
DOMAINS = np.where(np.arange(14) % 3, 1, -1)
PENALTIES = ["squared_frobenius", "trace", "l1", "l21", "logdet", "von_neumann", "laplacian", "mmd"]


def penalty_of(name, M, X, y):
    d = X.shape[1]
    pairs = y.indices if y.kind == "pairs" else np.vstack(near_and_far(y))
    prior = (10 if y.kind == "pairs" else 1) / np.median(
        squares(X, np.unique(np.sort(pairs), axis=0), np.eye(d)).value
    )
    if name == "laplacian":
        neighbours = np.argsort(cdist(X, X))[:, 1:7]
        return cp.sum(squares(X, np.c_[np.repeat(range(len(X)), 6), neighbours.ravel()], M))
    gap = X[DOMAINS > 0].mean(axis=0) - X[DOMAINS < 0].mean(axis=0)
    return {
        "squared_frobenius": lambda: cp.sum_squares(M),
        "trace": lambda: cp.trace(M),
        "l1": lambda: cp.sum(cp.abs(M)),
        "l21": lambda: cp.sum(cp.norm(M, 2, axis=1)),
        "logdet": lambda: cp.trace(M) / prior - cp.log_det(M / prior) - d,
        "von_neumann": lambda: d * prior - (1 + np.log(prior)) * cp.trace(M) - entropy(M),
        "mmd": lambda: gap @ M @ gap,
    }[name]()


def entropy(M):
    if isinstance(M, np.ndarray):
        return cp.sum(cp.entr(np.maximum(np.linalg.eigvalsh(M), 0)))
    return cp.von_neumann_entr(M) if isinstance(M, cp.Variable) else cp.sum(cp.entr(cp.diag(M)))


def check_against_cvxpy(model, X, y, loss, alphas, *, form="full", margin=1, threshold=None):
    def objective(M, b):
        losses = y.weights @ LOSSES[loss](excess(X, y, M, margin, b))
        return losses + sum(alpha * penalty_of(name, M, X, y) for name, alpha in alphas.items())

    best = minimum(objective(matrix_variable(X.shape[1], form), threshold or cp.Variable()))
    b = getattr(model, "threshold_", None)
    assert_optimal(model, objective(model.metric_.matrix(), b).value, best)
    return best


def fit(X, y, **settings):
    domains = {"sample_domain": DOMAINS} if "mmd" in settings.get("penalty", "") else {}
    return sl.RegularizedMahalanobis(**EXACT | settings).fit(X, y, **domains)


@pytest.mark.parametrize("form", ["full", "diagonal"])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("penalty", PENALTIES)
def test_every_loss_penalty_and_form_reaches_the_optimum(penalty, loss, form):
    turn = PENALTIES.index(penalty) + list(LOSSES).index(loss)
    X, y = tiny(("pairs", "triplets", "quadruplets")[turn % 3], seed=1)
    alpha = 0.02 if penalty == "laplacian" else 3
    model = fit(X, y, loss=loss, penalty=penalty, form=form, alpha=alpha)
    best = check_against_cvxpy(model, X, y, loss, {penalty: alpha}, form=form)
    if penalty not in ("laplacian", "mmd"):
        assert model.duality_gap_ < 1e-3 * best


def test_penalties_add_up():
    X, y = tiny("triplets")
    alphas = {"squared_frobenius": 2, "l21": 5, "mmd": 10}
    model = fit(X, y, penalty=tuple(alphas), alpha=list(alphas.values()))
    check_against_cvxpy(model, X, y, "hinge", alphas)
    assert_allclose(model.alpha_, [2, 5, 10])


@pytest.mark.parametrize("signs", [(True, False), (False,)])
def test_fixed_threshold_and_margin(signs):
    X, y = tiny("pairs")
    y = y.select(np.isin(y.similar, signs))
    model = fit(X, y, penalty="squared_frobenius", alpha=2, threshold=4.0, margin=0.3)
    check_against_cvxpy(model, X, y, "hinge", {"squared_frobenius": 2}, margin=0.3, threshold=4.0)
    assert model.threshold_ == 4


@pytest.mark.parametrize("form", ["full", "diagonal"])
@pytest.mark.parametrize("penalty", PENALTIES[:6])
def test_the_gap_holds_far_from_the_optimum(penalty, form):
    X, y = tiny("triplets", seed=1)
    best = fit(X, y, penalty=penalty, form=form, alpha=3).objective_
    for max_iter in (1, 4, 21):
        with pytest.warns(ConvergenceWarning):
            early = fit(X, y, penalty=penalty, form=form, alpha=3, max_iter=max_iter)
        assert 0 < early.objective_ - best <= early.duality_gap_
    assert early.objective_ - best <= early.residual_ * early.objective_ < 0.5 * best


@pytest.mark.parametrize("penalty", ["trace", "squared_frobenius", "l21"])
def test_low_rank_form_finds_an_optimum_that_has_that_rank(penalty):
    X, y = tiny("triplets", d=5, seed=2)
    full = fit(X, y, loss="logistic", penalty=penalty, alpha=20)
    rank = len(full.components_)
    assert rank < 5
    low = fit(X, y, loss="logistic", penalty=penalty, alpha=20, form="low_rank", n_components=rank)
    assert low.objective_ == pytest.approx(full.objective_, rel=1e-4)


@pytest.mark.parametrize("penalty", PENALTIES[:6])
def test_low_rank_form_beats_cutting_the_optimum(penalty):
    X, y = tiny("triplets", seed=1)
    settings = {"penalty": penalty, "alpha": 0.1, "n_components": 1, "tol": 1e-4}
    low, cut = fit(X, y, form="low_rank", **settings), fit(X, y, **settings)
    losses = [y.weights @ cp.pos(excess(X, y, m.metric_.matrix())).value for m in (low, cut)]
    assert low.components_.shape == (1, 3)
    assert losses[0] < losses[1]


@pytest.mark.parametrize("penalty", PENALTIES)
def test_auto_alpha_is_reported_in_the_units_of_x(penalty):
    X, y = tiny("triplets", seed=1)
    auto = fit(50 * X, y, loss="logistic", penalty=penalty)
    again = fit(50 * X, y, loss="logistic", penalty=penalty, alpha=auto.alpha_)
    assert again.objective_ == pytest.approx(auto.objective_)


def test_scale_auto_is_the_same_problem_on_standardised_columns():
    X, y = tiny("triplets", seed=1)
    auto = fit(X, y, penalty="squared_frobenius", alpha=3, scale="auto")
    assert auto.objective_ == pytest.approx(
        fit(scale(X), y, penalty="squared_frobenius", alpha=3).objective_
    )


def test_labels_become_triplets_of_near_rows():
    X, labels = planted(60)
    near = sl.mine_triplets(X, labels, n_neighbors=2, n_impostors=4).indices
    triplets = mined("triplets", X - X.mean(axis=0), encode_labels(labels), 2, 4, 1)
    extra = np.array(list(set(map(tuple, triplets.indices)) - set(map(tuple, near))))
    assert len(near) + len(extra) == triplets.n_constraints <= 60 * 2 * 5
    assert len(set(map(tuple, labels[extra]))) == 6  # Each class is set against each other one.
    settings = {"loss": "logistic", "n_neighbors": 2, "n_impostors": 4}
    first = fit(X, labels, **settings)
    assert first.objective_ == pytest.approx(fit(X, triplets, **settings).objective_)
    again = mined("triplets", first.transform(X), encode_labels(labels), 2, 4, 1)
    second = fit(X, labels, n_passes=2, **settings)
    assert second.objective_ == pytest.approx(fit(X, again, **settings).objective_)


def test_the_graph_penalty_uses_unlabelled_rows():
    """Two long stripes; the few labelled rows also differ along them, by chance."""
    rng = np.random.default_rng(0)
    y = np.arange(600) % 2
    X = np.c_[y + 0.02 * rng.normal(size=600), rng.normal(size=(600, 3))]
    X[:8, 1] = 2 * y[:8] - 1
    partial = np.where(np.arange(600) < 8, y, -1)
    settings = {"n_neighbors": 2, "unlabeled_label": -1}
    graph = sl.RegularizedMahalanobis(penalty=("logdet", "laplacian"), **settings).fit(X, partial)
    with pytest.warns(sl.DataWarning, match="592 rows have no label"):
        plain = sl.RegularizedMahalanobis(**settings).fit(X, partial)
    scores = [accuracy(m.metric_, X[:8], y[:8], X[8:], y[8:]) for m in (graph, plain)]
    assert scores[0] > scores[1] + 0.05
    with pytest.warns(sl.DataWarning, match="unlabeled_label=-1"):
        graph.set_params(unlabeled_label=None).fit(X, partial)


def test_the_mmd_penalty_closes_the_gap_between_domains():
    (X, y), (shifted, y_shifted) = planted(), planted(seed=1)
    shifted = shifted + X[y == 0].mean(axis=0) - X[y == 1].mean(axis=0) + X[0]
    both, labels, domains = np.vstack([X, shifted]), [*y, *[None] * 150], np.repeat([1, -1], 150)
    adapted = sl.RegularizedMahalanobis(penalty=("logdet", "mmd"))
    adapted.fit(both, labels, sample_domain=domains)
    plain = sl.RegularizedMahalanobis().fit(X, y)
    scores = [accuracy(m.metric_, X, y, shifted, y_shifted) for m in (adapted, plain)]
    assert scores[0] > scores[1] + 0.1


def with_noise_features(n=300, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 4
    return np.c_[np.c_[y % 2, y // 2] + 0.25 * rng.normal(size=(n, 2)), rng.normal(size=(n, 10))], y


@pytest.mark.parametrize(
    "learner",
    [
        sl.SML(penalty="l21"),
        sl.RosalesFung(),
        sl.RegularizedMahalanobis(penalty="l1"),
        sl.RegularizedMahalanobis(penalty="l21", form="low_rank", n_components=2),
        sl.RegularizedMahalanobis(penalty="l1", form="diagonal"),
    ],
    ids=repr,
)
def test_sparse_learners_drop_noise_features(learner):
    X, y = with_noise_features()
    weights = learner.fit(X, y).feature_weights_ * X.var(axis=0)
    assert weights[2:].max() < 0.1 * weights[:2].min()
    assert np.count_nonzero(learner.fit(X, y % 2).feature_weights_) <= 6
    triplets = sl.sample_triplets(y, 1000, random_state=0)
    weights = learner.set_params(alpha=400).fit(X, triplets).feature_weights_
    assert weights[:2].min() > 0
    assert_array_equal(weights[2:], 0)
    assert_array_equal(learner.components_[:, 2:], 0)


def test_the_trace_lowers_the_rank_and_selects_no_features():
    X, y = with_noise_features()
    model = sl.SML(alpha=400).fit(X, sl.sample_triplets(y, 1000, random_state=0))
    assert len(model.components_) == 2
    assert model.feature_weights_.min() > 0


def test_l1_zeroes_single_entries():
    X, y = with_noise_features()
    model = sl.RegularizedMahalanobis(penalty="l1", alpha=20)
    M = model.fit(X, sl.sample_triplets(y, 1000, random_state=0)).metric_.matrix()
    kept = M[np.ix_(*[M.diagonal() > 0] * 2)]
    assert len(kept) > 4
    assert np.mean(abs(kept) < 1e-12 * M.max()) > 0.2


def test_too_large_an_alpha_warns_of_collapse():
    with pytest.warns(sl.DataWarning, match="collapsed to zero"):
        model = sl.SML(alpha=1e9).fit(*planted())
    assert not model.components_.any()


@pytest.mark.parametrize("cls", [sl.RegularizedMahalanobis, sl.SchultzJoachims, sl.MMC])
def test_the_diagonal_form_keeps_sparse_rows_sparse(cls):
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    X = sparse.csr_array(rng.random((200, 30_000)) < 0.001, dtype=float).tolil()
    X[:, :20] = rng.random((200, 20)) < 0.4 * (np.arange(20) % 2 == y[:, None])
    X, model = X.tocsr(), cls(form="diagonal")
    assert sparse.issparse(model.fit(X[:100], y[:100]).transform(X))
    assert model.score(X[100:], y[100:]) > sl.evaluation.comparison_accuracy(
        sl.metrics.Euclidean(), X[100:], y[100:]
    )
    X, y = tiny("pairs")
    model.set_params(alpha=1, **EXACT)
    assert model.fit(sparse.csr_array(X), y).objective_ == pytest.approx(model.fit(X, y).objective_)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss": "best"}, "loss must be"),
        ({"penalty": "l2"}, "penalty must be"),
        ({"penalty": ()}, "penalty must be"),
        ({"form": "low_rank"}, "needs a whole number"),
        ({"penalty": ("trace", "l1"), "alpha": [1]}, "1 values for 2 penalties"),
        ({"margin": 0}, "margin=0"),
        ({"threshold": 2.0}, "is for pairs"),
        ({"penalty": "mmd"}, "sample_domain"),
    ],
)
def test_bad_choices_are_explained(settings, message):
    with pytest.raises(ValueError, match=message):
        sl.RegularizedMahalanobis(**settings).fit(*planted())


@pytest.mark.parametrize(
    ("penalty", "domains", "message"),
    [
        ("mmd", np.ones(150), "both target"),
        ("mmd", [1, -1], "each of the 150"),
        ("trace", np.ones(150), "only by the 'mmd'"),
    ],
)
def test_bad_domains_are_explained(penalty, domains, message):
    with pytest.raises(ValueError, match=message):
        sl.RegularizedMahalanobis(penalty=penalty).fit(*planted(), sample_domain=domains)


@pytest.mark.parametrize("kind", ["triplets", "quadruplets"])
@pytest.mark.parametrize(
    ("learner", "penalty", "form"),
    [
        (sl.SchultzJoachims(), "squared_frobenius", "full"),
        (sl.SchultzJoachims(form="diagonal"), "squared_frobenius", "diagonal"),
        (sl.SML(), "trace", "full"),
        (sl.SML(penalty="l21"), "l21", "full"),
    ],
)
def test_named_methods_reach_their_optimum(learner, penalty, form, kind):
    X, y = tiny(kind, seed=3)
    learner.set_params(alpha=4, **EXACT).fit(X, y)
    check_against_cvxpy(learner, X, y, "hinge", {penalty: 4}, form=form)


@pytest.mark.parametrize("n_directions", [2, 5])
def test_schultz_joachims_in_a_basis_penalises_m_and_not_the_weights(n_directions):
    X, y = tiny("triplets", seed=3)
    A = np.random.default_rng(1).normal(size=(n_directions, 3))

    def objective(M):
        return y.weights @ cp.pos(excess(X, y, M)) + 4 * cp.sum_squares(M)

    best = minimum(objective(A.T @ cp.diag(cp.Variable(n_directions, nonneg=True)) @ A))
    model = sl.SchultzJoachims(form="diagonal", basis=A, alpha=4, **EXACT).fit(X, y)
    assert_optimal(model, objective(model.metric_.matrix()).value, best)
    assert model.duality_gap_ < 1e-3 * best
    L = model.components_
    assert_allclose(L, A * (L[:, :1] / A[:, :1]), atol=1e-12)
    with pytest.raises(ValueError, match="basis must have"):
        model.set_params(basis=A[:, :2]).fit(X, y)
    with pytest.raises(ValueError, match="form='diagonal'"):
        model.set_params(form="full").fit(X, y)


@pytest.mark.parametrize("seed", range(3))
def test_rosales_fung_solves_the_linear_programme(seed):
    X, y = tiny("triplets", seed, d=4)
    M = cp.Variable((4, 4), symmetric=True)

    def objective(M):
        return y.weights @ cp.pos(excess(X, y, M)) + 2 * cp.trace(M)

    best = minimum(objective(M), [2 * cp.diag(M) >= cp.sum(cp.abs(M), axis=1)])
    model = sl.RosalesFung(alpha=2, **EXACT).fit(X, y)
    found = model.metric_.matrix()
    assert_optimal(model, objective(found).value, best)
    assert (2 * found.diagonal() >= abs(found).sum(axis=1) - 1e-9).all()
    assert best > 1.001 * minimum(objective(matrix_variable(4)))  # The restriction matters.


@pytest.mark.parametrize("penalty", ["logdet", "squared_frobenius", "trace"])
def test_ldml_reaches_its_optimum(penalty):
    X, y = tiny("pairs")
    model = sl.LDML(penalty=penalty, alpha=0.5, **EXACT).fit(X, y)
    check_against_cvxpy(model, X, y, "logistic", {penalty: 0.5}, margin=0)


def test_ldml_is_logistic_regression_and_recovers_true_probabilities():
    rng = np.random.default_rng(0)
    X, pairs = rng.normal(size=(8000, 2)), np.arange(8000).reshape(-1, 2)
    z = X[::2] - X[1::2]
    truth = expit(2 - np.sum(z @ [[1, 0.3], [0.3, 0.5]] * z, axis=1))
    similar = rng.random(4000) < truth
    model = sl.LDML(alpha=0, **EXACT).fit(X, sl.Pairs(pairs, similar, n_samples=8000))
    features = np.c_[z**2, z.prod(axis=1)]
    peer = LogisticRegression(C=1e12, tol=1e-10).fit(features, similar)
    found = model.match_probability(X[::2], X[1::2])
    assert_allclose(found, peer.predict_proba(features)[:, 1], atol=1e-4)
    assert abs(found - truth).mean() < 0.015


@pytest.mark.filterwarnings("ignore:.*distance zero:similearn.DataWarning")
@pytest.mark.parametrize("n_components", [None, 0.3])
def test_ldml_is_calibrated_with_equal_rows_and_after_a_cut(n_components):
    rng = np.random.default_rng(0)
    X = rng.random((600, 3)) < 0.5
    y = np.where(rng.random(600) < 0.2, rng.integers(8, size=600), X @ [1, 2, 4])
    pairs = sl.sample_pairs(y, 5000, similar_share=0.2, random_state=0)
    model = sl.LDML(n_components=n_components).fit(X, pairs)
    assert model.match_probability(*X[pairs.indices.T]).mean() == pytest.approx(0.2)


def test_an_exponential_loss_out_of_range_is_refused():
    X, y = tiny("pairs")
    with pytest.raises(ValueError, match="too far for the exponential"):
        sl.RegularizedMahalanobis(loss="exponential", threshold=1e3, margin=100).fit(X, y)


def test_l1_leaves_no_dust():
    X, y = load_wine(return_X_y=True)
    for alpha in (300, 600, 1000):
        weights = sl.RegularizedMahalanobis(penalty="l1", alpha=alpha).fit(X, y).feature_weights_
        assert (weights * X.var(axis=0))[weights > 0].min() > 1e-6


@pytest.mark.parametrize("cls", [sl.RegularizedMahalanobis, sl.SchultzJoachims, sl.MMC])
def test_a_diagonal_form_is_cut_to_its_leading_features(cls):
    X, y = with_noise_features()
    X = np.roll(X, 5, axis=1) * 10.0 ** (np.arange(12) % 3)
    model = cls(form="diagonal", n_components=2).fit(X, sl.sample_pairs(y, 3000, random_state=0))
    assert np.flatnonzero(model.feature_weights_).tolist() == [5, 6]
    assert model.transform(X).shape == (300, 2)


def test_ldml_fits_a_low_rank_rather_than_cutting_to_it():
    X, labels = planted()
    y = sl.sample_pairs(labels, 300, random_state=0)
    low = sl.LDML(n_components=1, alpha=0, **EXACT).fit(X, y)
    losses = cp.logistic(excess(X, y, low.metric_.matrix(), 0, low.threshold_))
    assert low.objective_ == pytest.approx((y.weights @ losses).value)
    assert low.objective_ > 1.001 * sl.LDML(alpha=0, **EXACT).fit(X, y).objective_


@pytest.mark.parametrize(("cls", "alpha"), [(sl.SML, 1e-3), (sl.NCM, 1e-6)])
def test_a_small_objective_is_still_solved_to_tol(cls, alpha):
    X, y = load_iris(return_X_y=True)
    usual, tight = (cls(alpha=alpha, tol=tol).fit(X[:100], y[:100]) for tol in (1e-3, 1e-4))
    assert usual.objective_ < 1e-2
    assert usual.objective_ == pytest.approx(tight.objective_, rel=2e-3)
