"""Fixtures that every test folder shares."""

import gc

import numpy as np
import pytest


def pytest_collection_finish():
    """Or every full garbage collection would walk through the thousands of collected tests."""
    gc.freeze()


@pytest.fixture(autouse=True)
def _same_draws_in_any_order(request):
    """A module's generator starts afresh for each test, whichever tests its worker ran before."""
    generator = getattr(request.module, "RANDOM", None)
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = np.random.default_rng(0).bit_generator.state


def interpreted(sd, feeds, outputs, training=False):
    return sd.output(feeds, outputs, training=training)


def compiled(sd, feeds, outputs, training=False):
    return sd.compile(outputs, training=training)(feeds)


@pytest.fixture(params=[interpreted, compiled], ids=lambda back_end: back_end.__name__)
def run(request):
    """`run(sd, feeds, outputs, training=False) -> {name: array}`, once for each back end."""
    return request.param
