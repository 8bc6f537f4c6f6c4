import contextlib

import pytest

from lab.fleet import Fleet
from lab.site import Site


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def site(cleanup):
    return Site(cleanup)


@pytest.fixture(params=["native", "generic"])
def either_mode(request, cleanup):
    return Site(cleanup, request.param)


@pytest.fixture
def fleet(cleanup):
    return Fleet(cleanup)
