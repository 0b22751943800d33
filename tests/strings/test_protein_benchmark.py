"""The protein benchmark's split, pairs and AUC, on a made-up hierarchy."""

import gzip
from itertools import product

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks import proteins
from similearn.metrics import SmithWaterman


@pytest.fixture
def table(tmp_path):
    rng = np.random.default_rng(0)
    (tmp_path / "proteins").mkdir()
    with gzip.open(tmp_path / "proteins" / "scop40.fasta.gz", "wt") as file:
        for fold, superfamily, family, _ in product(range(4), range(2), range(3), range(2)):
            print(f">id a.{fold}.{superfamily}.{family}", file=file)
            print("".join(rng.choice(list("ACDE"), rng.integers(8, 30))), file=file)
    return proteins.read(tmp_path)


def test_halves_share_no_fold_and_pairs_are_remote(table):
    train, test = proteins.halves(table)
    assert len(train) == len(test) == 24
    assert not set(train.fold) & set(test.fold)
    pairs = proteins.remote_pairs(table)
    left, right = table[["family", "superfamily", "fold"]].to_numpy()[pairs.indices.T]
    assert ((left == right)[pairs.similar] == [False, True, True]).all()
    assert (left != right)[~pairs.similar].all()


@pytest.mark.parametrize("weight", [0, 9])
def test_auc_equals_scikit_learn(table, weight):
    task, metric, expected = proteins.Task(table, 20), SmithWaterman(), []
    group = task.queries[task.queries.superfamily == "a.1.0"].sequence
    unrelated = task.unrelated[task.unrelated.fold != "a.1"].sequence
    for row, query in group.items():
        references = [*group.drop(row), *unrelated]
        scores = metric.pairwise([query], references)[0] - weight * np.log([*map(len, references)])
        expected.append(roc_auc_score(np.arange(len(scores)) < 2, scores))
    assert task.aucs(metric, (0, 9)).loc["a.1.0", weight] == pytest.approx(100 * np.mean(expected))
