import random

import pytest


@pytest.fixture
def long(request):
    return request.config.getoption("--long")


@pytest.fixture
def rng(request):
    return random.Random(request.config.getoption("--seed"))
