"""Each rule of the checker objects to a history that breaks it, and to no other."""

import pytest

from tests.faults.checker import judge
from tests.faults.timeline import Timeline

ERASED, HELD, ON = ("erased", {}), ("held", {}), ("powered on", {})
WRITTEN, FLASHED = ("written", {"image": "a"}), ("flashed", {"image": "a"})


def request(verb, outcome="accepted", **wanted):
    return [("asks", {"verb": verb, "erases": verb == "provide"} | wanted), told(outcome)]


def told(outcome):
    return "told", {"outcome": outcome}


def sees(state, **facts):
    return "sees", {"state": state} | dict.fromkeys(("error", "image", "disk", "version")) | facts


def allocated(uuid, state="active"):
    return "allocated", {"uuid": uuid, "state": state, "node": "n"}


def evacuated(**facts):
    return "evacuated", {"source_has_power": False, "moving_already": False} | facts


def powered_off(**facts):
    return "powered off", {"asked": False} | facts


def weighs(peak_mib, threads):
    return "weighs", {"peak_mib": peak_mib, "threads": threads}


HISTORIES = [
    (None, [*request("active", image="a"), WRITTEN, sees("active", image="a", disk="a")]),
    (None, [*request("active", "unknown", image="a"), sees("available")]),
    (None, [*request("provide"), sees("clean failed", error="The BMC is silent.")]),
    (None, [*request("provide", "unknown"), *request("provide", "refused"), ERASED]),
    (None, [allocated("a"), ("frees", {"uuid": "a"}), allocated("b")]),
    (None, [HELD, evacuated(), ("released", {}), ON, powered_off(reporting=False)]),
    (None, [powered_off(reporting=True, asked=True)]),
    (1, [*request("active", image="a"), sees("available")]),
    (1, [*request("active", image="b"), sees("active", image="a", disk="a")]),
    (1, [*request("provide"), sees("available")]),
    (1, [*request("provide"), sees("clean failed")]),
    (1, [*request("clean", version="2"), sees("manageable", version="1")]),
    (1, [allocated("a", "lost")]),
    (1, [("recovered", {"status": "failed"})]),
    (1, [("stuck", {})]),
    (None, [("flooded", {"answers": {"202": 1, "429": 1, "503": 1}}), weighs(200, 40)]),
    (1, [("flooded", {"answers": {"202": 1, "500": 1}})]),
    (1, [("flooded", {"answers": {"429 with no Retry-After": 1}})]),
    (1, [("throttled", {})]),
    (1, [weighs(3200, 40)]),
    (1, [weighs(200, 700)]),
    (2, [WRITTEN, WRITTEN]),
    (2, [FLASHED, FLASHED]),
    (2, [*request("provide"), ERASED, ERASED]),
    (2, [*request("provide", "refused"), ERASED]),
    (2, [evacuated(moving_already=True)]),
    (2, [allocated("a"), allocated("b")]),
    (3, [evacuated(source_has_power=True)]),
    (3, [("ran twice", {})]),
    (3, [HELD, ON]),
    (3, [powered_off(reporting=True)]),
    (5, [("left over", {"what": "a reservation"})]),
    (4, [("rebuilt", {})]),
    (4, [("lost its disk", {})]),
]


@pytest.mark.parametrize(("broken", "history"), HISTORIES)
def test_a_history_breaks_the_guarantee(broken, history):
    timeline = Timeline()
    for kind, facts in history:
        timeline.add("node", kind, **facts)
    assert [found.guarantee for found in judge(timeline)] == ([broken] if broken else [])
