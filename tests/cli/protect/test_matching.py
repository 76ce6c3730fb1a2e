import pytest
from hypothesis import given
from hypothesis import strategies as st

from baremetal_ha.cli.protect import matching
from baremetal_ha.cli.protect.matching import Grouping


@pytest.mark.parametrize(
    ("hosts", "nodes", "pairs"),
    [
        ("c1 c10", "c1", {"c1": "c1"}),
        ("c1.dc.example c10.dc.example", "C1", {"c1.dc.example": "C1"}),
        ("c1", "c1.dc.example", {"c1": "c1.dc.example"}),
        ("c1.dc.example", "c1.lab.example", {}),
        ("c1.dc.example c1.lab.example", "c1", {}),
        ("c1.dc.example c1.lab.example", "c1 c1.lab.example", {"c1.lab.example": "c1.lab.example"}),
        ("c1", "c1.dc.example c1.lab.example", {}),
        ("c1", "C1 c1", {"c1": "c1"}),
    ],
)
def test_names_match_only_where_there_is_no_other_reading(hosts, nodes, pairs):
    assert matching.by_name(hosts.split(), {name: name for name in nodes.split()}) == pairs


@given(st.permutations(range(6)), st.sets(st.integers(0, 5)))
def test_no_host_gets_a_machine_that_a_monitor_shows_to_be_anothers(machines, monitored):
    named = {f"h{n}": f"n{n}" for n in range(6)}
    identified = {f"h{n}": f"n{machines[n]}" for n in monitored}

    settled = matching.settle(named, identified)

    assert len(set(settled.values())) == len(settled)
    assert identified.items() <= settled.items()
    for circle in matching.circles(matching.mix_ups(named, identified)):
        assert len(circle) > 1
        assert {identified[host] for host in circle} == {named[host] for host in circle}


def host(name, zone, aggregates="", segment=None):
    return {"name": name, "zone": zone, "aggregates": aggregates.split(), "segment_name": segment}


HOSTS = [host("a", "east", "east gpu"), host("b", "east", "east"), host("c", "nova")]


def test_segments_follow_zones_or_the_smallest_aggregate():
    assert matching.segments_for(HOSTS, None) == {"a": "east", "b": "east", "c": "nova"}
    assert matching.segments_for(HOSTS, Grouping.AGGREGATE) == {
        "a": "gpu",
        "b": "east",
        "c": "nova",
    }


def test_a_new_host_joins_the_segment_of_its_like():
    known = [host("x", "east", "east gpu", "fast"), host("y", "nova", segment="rack")]
    assert matching.segments_for([*HOSTS, *known], None) == {"a": "fast", "b": "fast", "c": "rack"}
