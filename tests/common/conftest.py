import warnings

import pytest

import similearn as sl
from benchmarks.planted_items import items_for
from support.data import RECORDS, record_id

#: `make test` takes these through the tests marked `grid`; `make test-thorough` takes the others.
SAMPLE = {"LMNN", "NCA", "ITML", "OASIS", "SLLC", "OncinaSebban", "EmmsTreeEdit", "WeightedDTW"}


@pytest.fixture(params=RECORDS, ids=record_id)
def record(request):
    return request.param


@pytest.fixture(autouse=True)
def _a_network_may_keep_its_start():
    """Where the plain distance is already right on every held-out row. Scores are still checked."""
    warnings.filterwarnings("ignore", ".*kept its untrained start", sl.DataWarning)


@pytest.fixture(autouse=True)
def _one_domain_will_do():
    """tests/special has the learners of two domains."""
    warnings.filterwarnings("ignore", ".*no sample_domain", sl.DataWarning)


@pytest.fixture
def planted(record):
    return items_for(record)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("grid"):
            given = item.callspec.params
            name = given["record"].name if "record" in given else type(given["estimator"]).__name__
            if name not in SAMPLE:
                item.add_marker("thorough")
