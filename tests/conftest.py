"""Fixtures that every test folder shares."""

import pytest


def interpreted(sd, feeds, outputs, training=False):
    return sd.output(feeds, outputs, training=training)


def compiled(sd, feeds, outputs, training=False):
    return sd.compile(outputs, training=training)(feeds)


@pytest.fixture(params=[interpreted, compiled], ids=lambda back_end: back_end.__name__)
def run(request):
    """`run(sd, feeds, outputs, training=False) -> {name: array}`, once for each back end."""
    return request.param
