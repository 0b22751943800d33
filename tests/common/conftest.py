import pytest

import similearn as sl
from support.data import items_for


@pytest.fixture(params=sl.catalog(), ids=lambda record: record.name)
def record(request):
    return request.param


@pytest.fixture
def planted(record):
    return items_for(record)
