"""A pytest plugin that keeps a long run quick."""

import gc

import pecan.core
import pecan.util
import pytest
from pecan.compat import getargspec

from baremetal_ha.cli.service_commands import YOUNG_OBJECTS

_signatures = {}


def pytest_configure():
    gc.set_threshold(YOUNG_OBJECTS)
    pecan.util._getargspec = _remembered_signature


def _remembered_signature(function):
    """pecan makes a class for each signature that it reads, and an API has hundreds of routes."""
    if function.__code__ not in _signatures:
        _signatures[function.__code__] = getargspec(function)
    return _signatures[function.__code__]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Long tests go first, so that no worker ends alone.

    Those that need a broker follow each other, so that only one worker has to start it.
    """

    def place(item):
        return not item.get_closest_marker("long"), "rabbitmq" not in item.fixturenames

    items.sort(key=place)


def pytest_collection_finish():
    # A full collection stops every thread, and would walk through all modules and tests.
    gc.collect()
    gc.freeze()


def pytest_runtest_logfinish():
    # The API remembers its handlers' signatures, and with them hundreds of stopped deployments.
    if clear := getattr(pecan.core.getargspec, "cache_clear", None):
        clear()
