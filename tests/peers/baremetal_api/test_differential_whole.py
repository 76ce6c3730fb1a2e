"""Checks on the run as a whole, so this file must sort after the other two."""

import re
from pathlib import Path

from tests.peers.baremetal_api import deliberate

HERE = Path(__file__).parent


def test_every_route_was_compared(pair):
    sent = {f"{method} {path}" for method, path in pair.sent}
    routes = (HERE / "routes.txt").read_text().splitlines()
    patterns = {route: re.compile(re.sub(r"{\w+}", "[^/]+", route)) for route in routes}
    assert [route for route in routes if not any(map(patterns[route].fullmatch, sent))] == []
    print(f"{len(pair.sent)} requests on {len(routes)} routes")


def test_each_deliberate_difference_still_occurs(pair):
    seen = {title for line in pair.differences for title in deliberate.explain(line)}
    assert seen == set(deliberate.DIFFERENCES)


def test_the_manual_lists_each_deliberate_difference():
    manual = (HERE.parents[2] / "doc/reference/api-differences.md").read_text()
    assert [title for title in deliberate.DIFFERENCES if f"| {title} |" not in manual] == []
