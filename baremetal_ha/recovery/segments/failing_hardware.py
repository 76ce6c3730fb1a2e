"""Carries out a segment's policy for hosts with failing parts, within its brake."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Final

from baremetal_ha.cloud.compute import SERVICE_UPDATE_TIMEOUT, ComputeService
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import alarms, part_health
from baremetal_ha.db.queries.recovery import HOSTS, SEGMENTS, unfinished
from baremetal_ha.model.alarm import Alarm, AlarmKind
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.part_health import HardwareResponse, PartHealth, PartSeverity
from baremetal_ha.model.segment import Host, Segment
from baremetal_ha.recovery.detection.presence import FAILING_HARDWARE
from baremetal_ha.recovery.engine.wake import wake_engines
from baremetal_ha.recovery.flows.drain import Drain, DrainRequest
from baremetal_ha.recovery.run import EngineContext

LOG = logging.getLogger(__name__)

MOST_DRAINED: Final = 1


@dataclass(frozen=True)
class Case:
    host: Host
    health: PartHealth
    service: ComputeService | None
    # A recovery or a job is at work on it.
    busy: bool

    @property
    def in_service(self) -> bool:
        host, up = self.host, self.service is not None and self.service.up
        away = host.on_maintenance or host.draining or host.down_since or host.in_outage
        return up and not (self.busy or away)

    @property
    def disabled_by_us(self) -> bool:
        service = self.service
        return bool(service and not service.enabled and service.disabled_reason == FAILING_HARDWARE)


@dataclass(frozen=True)
class Decision:
    case: Case
    response: HardwareResponse
    # The brake forbids it for now.
    braked: bool = False


def decide(
    segment: Segment, cases: Sequence[Case], settled_before: datetime, max_down_percent: int
) -> Iterator[Decision]:
    """The hosts whose response should change. `cases` has every host of the segment."""
    policy = {
        None: HardwareResponse.ALARM,
        PartSeverity.WARNING: segment.on_hardware_warning,
        PartSeverity.CRITICAL: segment.on_hardware_critical,
    }
    taken = {case.host.name: case.health.response for case in cases}
    most_out = max(1, len(cases) * max_down_percent // 100)
    acting = segment.enabled and not (segment.observe or segment.paused)
    calm = not any(case.host.in_outage for case in cases)
    for case in sorted(cases, key=lambda case: case.health.severity is not PartSeverity.CRITICAL):
        health, wanted = case.health, policy[case.health.severity]
        if not case.in_service or health.changed_since(settled_before):
            continue
        # A host that was drained counts against the brake for as long as its fault lasts, even
        # once it is released. Or one bad sensor on every host would drain each in its turn.
        over = health.response is not HardwareResponse.DRAIN or health.severity is None
        if wanted is HardwareResponse.ALARM and (
            case.disabled_by_us or (over and health.response is not wanted)
        ):
            yield Decision(case, wanted)
        trusted = not (health.error or case.host.link_suspended)
        if wanted.exceeds(health.response) and acting and calm and trusted:
            others = [each for name, each in taken.items() if name != case.host.name]
            if wanted is HardwareResponse.DRAIN:
                braked = others.count(HardwareResponse.DRAIN) >= MOST_DRAINED
            else:
                braked = len(others) - others.count(HardwareResponse.ALARM) >= most_out
            if not braked:
                taken[case.host.name] = wanted
            yield Decision(case, wanted, braked)


class FailingHardware:
    def __init__(self, engine: EngineContext, watches: Callable[[str], bool]) -> None:
        self._engine, self._watches = engine, watches
        self._db, self._conf = engine.runtime.db, engine.runtime.conf

    def respond(self) -> None:
        services = {name: pulse.service for name, pulse in self._engine.heartbeats.latest.items()}
        patience = timedelta(seconds=self._conf.hardware_health.act_after)
        settled_before = self._engine.runtime.clock.now() - patience
        for segment, cases in self._db.read(partial(self._cases, services)):
            percent = segment.max_down_percent
            percent = self._conf.host_failure.max_down_percent if percent is None else percent
            decisions = list(decide(segment, cases, settled_before, percent))
            held = [each.case.host.name for each in decisions if each.braked]
            was_braked = self._db.read(partial(_is_braked, segment))
            if held or was_braked:
                self._db.write(partial(_keep_brake_alarm, segment, held))
            for decision in (each for each in decisions if not each.braked):
                self._carry_out(segment, decision.case, decision.response)

    def _cases(
        self, services: Mapping[str, ComputeService], tx: Tx
    ) -> list[tuple[Segment, list[Case]]]:
        records = {health.node_uuid: health for health in part_health.of_concern(tx)}
        ours = [name for name, each in services.items() if each.disabled_reason == FAILING_HARDWARE]
        concerned = HOSTS.select(tx, node_uuid=list(records)) + HOSTS.select(tx, name=ours)
        uuids = {host.segment_uuid for host in concerned}
        found = []
        for segment in SEGMENTS.select(tx):
            if self._watches(segment.uuid) and (segment.uuid in uuids or _is_braked(segment, tx)):
                busy = {work.host_uuid for work in unfinished(tx, segment_uuid=segment.uuid)}
                cases = [
                    Case(host, health, services.get(host.name), host.uuid in busy)
                    for host in HOSTS.select(tx, segment_uuid=segment.uuid)
                    for node in [host.node_uuid or ""]
                    for health in [records.get(node) or PartHealth(node_uuid=node)]
                ]
                found.append((segment, cases))
        return found

    def _carry_out(self, segment: Segment, case: Case, response: HardwareResponse) -> None:
        host, faults = case.host, "; ".join(map(str, case.health.faults[:3]))

        def store(tx: Tx) -> None:
            if stored := part_health.PART_HEALTH.find(tx, node_uuid=case.health.node_uuid):
                part_health.PART_HEALTH.update(tx, stored, response=response)
            if response is HardwareResponse.DRAIN:
                # Two engines that both take the segment for theirs must not drain a host each.
                SEGMENTS.touch(tx, SEGMENTS.get(tx, segment.uuid))
                if _drained_in(tx, segment) > MOST_DRAINED:
                    raise Conflict("another host is drained for its hardware")
                request = DrainRequest(reason=f"failing hardware: {faults}"[:200])
                Drain().open(tx, HOSTS.get(tx, host.uuid), None, request, forced=True)

        if response is not HardwareResponse.DRAIN:
            self._switch(host, enabled=response is HardwareResponse.ALARM)
        try:
            self._db.write(store)
        except Conflict as refusal:
            LOG.debug("Host %s is not drained yet: %s", host.name, refusal)
            return
        wake_engines(self._engine.runtime.bus)
        LOG.info("Host %s: the response to its hardware is now %s. %s", host.name, response, faults)

    def _switch(self, host: Host, *, enabled: bool) -> None:
        """A host that a person has disabled keeps that person's reason, and stays disabled."""
        nova = self._engine.compute
        for service in nova.services(host.name):
            if service.disabled_reason == FAILING_HARDWARE if enabled else service.enabled:
                reason = None if enabled else FAILING_HARDWARE
                self._engine.check_lease(None)
                nova.update_service(
                    service.id, enabled=enabled, reason=reason, timeout=SERVICE_UPDATE_TIMEOUT
                )


def _drained_in(tx: Tx, segment: Segment) -> int:
    drained = part_health.PART_HEALTH.select(tx, response=HardwareResponse.DRAIN)
    return HOSTS.count(
        tx, segment_uuid=segment.uuid, node_uuid=[each.node_uuid for each in drained]
    )


def _is_braked(segment: Segment, tx: Tx) -> bool:
    return alarms.is_raised(tx, AlarmKind.HARDWARE_BRAKE, segment.uuid)


def _keep_brake_alarm(segment: Segment, held: list[str], tx: Tx) -> None:
    if not held:
        alarms.clear(tx, segment.uuid, [AlarmKind.HARDWARE_BRAKE])
        return
    message = (
        f"Other hosts of segment {segment.name} are out for failing hardware already, so these "
        f"stay in service with theirs: {', '.join(sorted(held))}. If the faults are real, run "
        "`baremetal-ha host drain HOST` for each."
    )
    alarm = Alarm(kind=AlarmKind.HARDWARE_BRAKE, message=message, segment_uuid=segment.uuid)
    alarms.raise_or_reword(tx, alarm, segment.uuid)
