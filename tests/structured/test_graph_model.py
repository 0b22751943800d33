"""`NeuhausBunkeGraphEdit`, against enumeration and a planted model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

import similearn as sl
from similearn._utils.parallel import Workers
from support.structures import edit_paths, path_cost, random_graph

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def fitted(graphs, **settings):
    learner = sl.NeuhausBunkeGraphEdit(random_state=0, **{"n_gaussians": 2} | settings)
    return learner.fit(graphs, np.arange(len(graphs)) % 2)


def cost_function(metric):
    tables, known = [metric.cost_table(edges=kind).stack().to_dict() for kind in (0, 1)], {}

    def cost(kind, ours, theirs):
        model = (metric.nodes, metric.edges)[kind]
        mixture = (
            model.substitution if ours and theirs else model.deletion if ours else model.insertion
        )
        point = np.hstack([(own[1] - model.centre) / model.spread for own in (ours, theirs) if own])
        if (key := (id(mixture), point.tobytes())) not in known:
            parts = zip(mixture.weights, mixture.means, mixture.covariances, strict=True)
            known[key] = np.log(sum(w * multivariate_normal.pdf(point, m, c) for w, m, c in parts))
        return tables[kind][(ours or [""])[0], (theirs or [""])[0]] - known[key]

    return cost


@pytest.mark.parametrize("directed", [False, True])
def test_best_paths_sums_and_chances_equal_enumeration(directed):
    rng = np.random.default_rng(0)
    shape = {"directed": directed, "loops": True, "width": 2, "density": 0.3}
    graphs = [random_graph(rng, rng.integers(5), **shape) for _ in range(24)]
    metric = fitted(graphs, conditional=False, max_iter=3).metric_
    cost, sides = cost_function(metric), metric._encode_both(graphs, graphs, None, None)
    for pair in rng.integers(24, size=(25, 2)):
        x, y = (graphs[row] for row in pair)
        paths = list(edit_paths(x, y))
        totals = np.array([path_cost(x, y, path, cost) for path in paths])
        expected = [np.zeros((len(x), len(y))), np.zeros((len(x.edges), len(y.edges)))]
        for path, chance in zip(paths, softmax(-totals), strict=True):
            for table, match in zip(expected, path, strict=True):
                table[list(match), list(match.values())] += chance
        with Workers(1) as workers:
            values, chances = metric.posteriors(*sides, pair[None], workers)
        assert_allclose([metric(x, y), values[0]], [totals.min(), -logsumexp(-totals)], atol=1e-9)
        for found, table in zip(chances, expected, strict=True):
            assert_allclose(found, table.ravel(), atol=1e-9)


@pytest.mark.parametrize("max_summed_nodes", [0, 4, 6])
@pytest.mark.parametrize(("largest", "width"), [(7, 2), (16, 0), (14, 2)])
def test_em_never_falls(max_summed_nodes, largest, width):
    rng = np.random.default_rng(1)
    graphs = [random_graph(rng, rng.integers(largest), width=width, density=0.3) for _ in range(30)]
    settings = {"max_summed_nodes": max_summed_nodes, "max_exact_nodes": 5}
    learner = fitted(graphs, max_iter=15, tol=1e-9, **settings)
    assert (np.diff(learner.objective_curve_) < 1e-9).all()
    assert learner.objective_ < learner.objective_curve_[0] - 1


def jittered(n_pairs, seed):
    """A tenth of the nodes are lost, and the rest move much along x and little along y."""
    rng = np.random.default_rng(seed)
    references = rng.uniform(0, 10, (n_pairs, 5, 2))
    moved = references + rng.normal(size=references.shape) * [1.0, 0.05]
    queries = [rng.permutation(own[rng.random(5) > 0.1]) for own in moved]
    return [[sl.Graph(features=own) for own in side] for side in (queries, references)]


def test_recovers_a_planted_distortion_in_any_units():
    queries, references = jittered(400, 0)
    learner = sl.NeuhausBunkeGraphEdit(n_gaussians=1, alpha=0.01).fit(
        *sl.stack_pairs(queries, references)
    )
    nodes, difference = learner.metric_.nodes, np.c_[np.eye(2), -np.eye(2)]
    variances = np.diag(difference @ nodes.substitution.covariances[0] @ difference.T)
    assert_allclose(np.sqrt(variances) * nodes.spread, [1.0, 0.05], rtol=0.1)
    assert np.exp(-learner.cost_table().iloc[0, 1]) == pytest.approx(0.1, abs=0.02)

    def in_other_units(graphs):
        return [
            sl.Graph(features=np.c_[g.features * [1e-6, 1e3] + [0, 1e8], np.ones(len(g))])
            for g in graphs
        ]

    other = sl.NeuhausBunkeGraphEdit(n_gaussians=1, alpha=0.01)
    other.fit(*sl.stack_pairs(in_other_units(queries), in_other_units(references)))
    test = jittered(60, 1)
    for found in (sl.top_k(learner, *test, k=1), sl.top_k(other, *map(in_other_units, test), k=1)):
        assert found[1].ravel().tolist() == list(range(60))


def test_the_conditional_distance_is_a_density_of_the_query():
    """With one node in the reference, and no more in the query."""
    rng = np.random.default_rng(2)
    points = rng.normal(size=200)
    queries = [sl.Graph(features=[p + 0.3 * rng.normal()] * (rng.random() > 0.2)) for p in points]
    X, y = sl.stack_pairs(queries, [sl.Graph(features=[p]) for p in points])
    metric = sl.NeuhausBunkeGraphEdit(alpha=0.01, random_state=0).fit(X, y).metric_
    grid, reference = np.linspace(-6, 6, 601), [sl.Graph(features=[0.5])]
    densities = np.exp(-metric.pairwise([sl.Graph(features=[p]) for p in grid], reference))
    lost = np.exp(-metric(sl.Graph(), reference[0]))
    assert densities.sum() * 0.02 / metric.nodes.spread[0] + lost == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_summed_nodes", 9),
        ("max_exact_nodes", 15),
        ("n_gaussians", 0),
        ("alpha", 0),
        ("conditional", 1),
    ],
)
def test_bad_parameters(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        sl.NeuhausBunkeGraphEdit(**{name: value}).fit(*sl.stack_pairs(*jittered(5, 0)))
