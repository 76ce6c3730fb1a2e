from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baremetal_ha.cloud.compute import ComputeService
from baremetal_ha.model.part_health import HardwareResponse, PartHealth, PartSeverity
from baremetal_ha.model.segment import Host, RecoveryMethod, Segment
from baremetal_ha.recovery.segments.failing_hardware import Case, decide

NOW = datetime(2100, 1, 1, tzinfo=UTC)
SEGMENT = Segment(
    name="rack",
    service_type="compute",
    recovery_method=RecoveryMethod.AUTO,
    on_hardware_warning=HardwareResponse.NO_NEW_SERVERS,
    on_hardware_critical=HardwareResponse.DRAIN,
)


def case(name, severity=PartSeverity.CRITICAL, host=None, **health):
    fields = {"type": "c", "control_attributes": "", "segment_uuid": SEGMENT.uuid} | (host or {})
    health = PartHealth(node_uuid=name, severity=severity, **{"severity_since": NOW} | health)
    return Case(
        Host(name=name, **fields), health, ComputeService(id=name, host=name, up=True), False
    )


@given(st.lists(st.sampled_from([None, *PartSeverity]), min_size=1, max_size=20), st.randoms())
def test_lasting_faults_drain_one_host_at_most_however_often_it_is_released(severities, dice):
    cases = {f"h{n}": case(f"h{n}", severity) for n, severity in enumerate(severities)}
    drains = 0
    for _ in range(5):
        order = dice.sample(list(cases.values()), len(cases))
        for decision in (each for each in decide(SEGMENT, order, NOW, 20) if not each.braked):
            drains += decision.response is HardwareResponse.DRAIN
            health = replace(decision.case.health, response=decision.response)
            cases[decision.case.host.name] = replace(decision.case, health=health)
    out = [each for each in cases.values() if each.health.response is not HardwareResponse.ALARM]
    assert drains == (PartSeverity.CRITICAL in severities)
    assert len(out) <= max(1, len(cases) // 5)


@pytest.mark.parametrize(
    ("segment", "cases"),
    [
        ({"on_hardware_critical": HardwareResponse.ALARM}, [case("a")]),
        ({"observe": True}, [case("a")]),
        ({"paused": True}, [case("a")]),
        ({"enabled": False}, [case("a")]),
        ({}, [case("a", severity_since=NOW + timedelta(seconds=1))]),
        ({}, [case("a", error="The BMC does not answer.")]),
        ({}, [case("a", host={"link_suspended": "it is another machine"})]),
        ({}, [case("a", host={"on_maintenance": True})]),
        ({}, [case("a"), case("b", None, host={"in_outage": True})]),
    ],
)
def test_nothing_follows_where_the_fault_or_the_moment_is_in_doubt(segment, cases):
    assert list(decide(replace(SEGMENT, **segment), cases, NOW, 20)) == []
