"""Each learner of the special settings, inside a `Pipeline` and a `GridSearchCV`."""

import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

import similearn as sl
from benchmarks.planted_items import items_for
from support.data import make

pytestmark = pytest.mark.thorough

FAMILIES = ("multitask", "ranking", "semisupervised", "adaptation", "histogram")
RECORDS = [record for record in sl.catalog() if record.family in FAMILIES]


@pytest.mark.filterwarnings("ignore:.*kept its untrained start")
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.name)
def test_in_a_pipeline_and_a_search(record, routing):
    (X, y), learner, side = (
        items_for(record)(60 if record.family == "histogram" else 180),
        make(record),
        {},
    )
    if record.family == "adaptation":
        side = {"sample_domain": np.where(np.arange(180) % 4, 1, -1)}
    elif record.family == "multitask" and record.name != "TML":
        side = {"sample_task": np.arange(180) % 2}
    elif record.family == "semisupervised":
        y = np.where(np.arange(180) % 2, y, np.nan)
    if record.name == "TML":
        learner.set_params(sources=[sl.LMNN().fit(X, y).metric_])
    name = next(n for n in ("alpha", "n_neighbors", "max_ratio") if n in learner.get_params())
    grid = {f"learner__{name}": ["auto"] if name == "alpha" else [2, 3]}

    with sklearn.config_context(enable_metadata_routing=routing):
        if routing and side:
            learner.set_fit_request(**dict.fromkeys(side, True))
        if routing and "sample_task" in side:
            learner.set_score_request(sample_task=True).set_transform_request(sample_task=True)
        pipeline = Pipeline([("copy", FunctionTransformer(np.copy)), ("learner", learner)])
        search = GridSearchCV(pipeline, grid, cv=KFold(2), error_score="raise")
        params = side if routing else {f"learner__{key}": value for key, value in side.items()}
        if "sample_task" in side and not routing:  # Nothing would pass it on to `score`.
            assert len(clone(pipeline).fit(X, y, **params)[-1].metrics_) == 2
            with pytest.raises(ValueError, match="metadata routing"):
                search.fit(X, y, **params)
        else:
            least = 0.55 if "none" in record.supervision else 0.65  # It sees no labels.
            assert search.fit(X, y, **params).best_score_ > least
