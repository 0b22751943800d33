import pytest

import similearn as sl


@pytest.fixture(params=sl.catalog(), ids=lambda record: record.name)
def record(request):
    return request.param
