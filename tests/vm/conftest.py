import contextlib
import os

import pytest

from lab.nodes import Node
from machine import Kernel


@pytest.fixture(params=os.environ["WEIR_KERNELS"].split())
def kernel(request):
    return Kernel(request.param)


@pytest.fixture
def host():
    with contextlib.ExitStack() as cleanup:
        yield Node(cleanup)
