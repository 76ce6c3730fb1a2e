"""The state of the whole cluster, read from the database: each API process tells the same."""

import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import product
from operator import attrgetter
from typing import Any

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from baremetal_ha.cluster.meters import PREFIX
from baremetal_ha.cluster.ring import Ring, is_alive
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.conf import Config
from baremetal_ha.db.database import DatabaseUnavailable, Tx
from baremetal_ha.db.queries import alarms, baselines, downtime, overview, part_health, tallies
from baremetal_ha.db.queries.members import MEMBERS, is_online
from baremetal_ha.db.queries.recovery import ROOM_CHECKS, SEGMENTS
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.drift import Compliance
from baremetal_ha.model.health import Severity
from baremetal_ha.model.member import Role
from baremetal_ha.model.move import MoveStatus
from baremetal_ha.model.operation import Phase
from baremetal_ha.model.part_health import PartKind, PartSeverity
from baremetal_ha.model.power import Power
from baremetal_ha.model.recovery import JobKind, NotificationType
from baremetal_ha.model.segment import ProtectionState
from baremetal_ha.model.states import Concern, State
from baremetal_ha.model.steps import Kind
from baremetal_ha.recovery.reporting import health


class ClusterGauges(Collector):
    def __init__(self, runtime: Runtime) -> None:
        self._db = runtime.db
        self._conf = runtime.conf
        self._lock = threading.Lock()
        self._gauges: list[Metric] = []
        self._fresh_until = 0.0

    def collect(self) -> Iterable[Metric]:
        with self._lock:
            if time.monotonic() >= self._fresh_until:
                try:
                    read = self._db.read(lambda tx: list(self._read(tx)))
                except DatabaseUnavailable:
                    read = []
                up = _single("database_up", "Whether this process can read it.", bool(read))
                self._gauges = [up, *read]
                self._fresh_until = time.monotonic() + self._conf.monitoring.cache_time
            return self._gauges

    def _read(self, tx: Tx) -> Iterator[Metric]:
        yield from _of_health(tx, self._conf)
        yield from _of_nodes(tx)
        yield from _of_parts(tx)
        yield from _of_members(tx, self._conf.cluster.lease_duration)
        yield from _of_baselines(tx)
        yield from _of_segments(tx)
        yield from _of_recoveries(tx)
        hook = alarms.webhook(tx)
        # The row outlives a webhook that has been taken out of the configuration.
        if hook and (self._conf.alarm_webhook.url or is_online(tx, hook.owner)):
            times = [alarm.time_of(event) for alarm, event in alarms.unannounced(tx, hook)]
            yield _single("webhook_backlog", "Events of alarms that are not delivered.", len(times))
            oldest = _age(tx, min(times, default=None))
            yield _single("webhook_delay_seconds", "Age of the oldest of those events.", oldest)


def _of_health(tx: Tx, conf: Config) -> Iterator[Metric]:
    found = health.assess(tx, conf)
    counts = Counter((p.kind, p.severity, p.segment_name or "") for p in found.problems)
    counts += Counter({(health.NODE, Severity.WARNING, ""): found.more_nodes})
    yield _gauge("problems", "What `status` lists.", "kind severity segment", counts)
    yield _single("well", "Whether nothing needs attention.", found.well)
    failed = (each for each in found.problems if each.kind == AlarmKind.HOST_FAILED)
    hosts = {(each.segment_name or "", each.subject): 1 for each in failed}
    yield _gauge("host_failed", "Hosts whose failure has an alarm.", "segment host", hosts)
    names = {segment.uuid: segment.name for segment in SEGMENTS.select(tx)}
    down, longest = Counter[str](), Counter[str]()
    for group in downtime.servers_down(tx):
        down[name := names.get(group.segment_uuid, "")] += group.count
        longest[name] = max(longest[name], int(_age(tx, group.since)))
    meaning = "Servers that should run and are down."
    yield _gauge("servers_down", meaning, "segment", down, names.values())
    meaning = "The longest that one of them has been down."
    yield _gauge("servers_down_seconds", meaning, "segment", longest, names.values())


def _of_nodes(tx: Tx) -> Iterator[Metric]:
    census = overview.census(tx)
    yield _gauge("nodes", "Nodes.", "provision_state", census.states, State)
    yield _gauge("nodes_by_power", "Nodes.", "power_state", census.power, (*Power, "unknown"))
    yield _gauge("nodes_of_concern", "Nodes that stand out.", "concern", census.concerns, Concern)
    phases = {(kind, phase): count for kind, phase, count in tallies.operations_by_phase(tx)}
    yield _gauge("operations", "Operations under way.", "kind phase", phases, product(Kind, Phase))
    yield _single(
        "operation_delay_seconds",
        "The longest that a due operation has been waiting for a conductor to take it.",
        _age(tx, tallies.oldest_untaken_operation(tx)),
    )


def _of_baselines(tx: Tx) -> Iterator[Metric]:
    wanted = baselines.BASELINES.select(tx)
    drifts = baselines.drift_of_site(tx, wanted).values() if wanted else []
    counts = Counter((model, drift.compliance) for model, drift in drifts)
    compared = (Compliance.MATCHES, Compliance.DRIFTED, Compliance.UNKNOWN)
    zeros = product((each.model for each in wanted), compared)
    yield _gauge("baseline_nodes", "Nodes against the baseline.", "model compliance", counts, zeros)


def _of_parts(tx: Tx) -> Iterator[Metric]:
    faults = (part for health in part_health.of_concern(tx) for part in health.faults)
    counts = Counter((part.kind, part.severity) for part in faults)
    yield _gauge(
        "failing_parts",
        "Parts that a BMC calls unwell.",
        "kind severity",
        counts,
        product(PartKind, PartSeverity),
    )


def _of_members(tx: Tx, lease: float) -> Iterator[Metric]:
    members = {(member.role, member.name): member for member in MEMBERS.select(tx)}
    alive = {key: member for key, member in members.items() if is_alive(tx, member, lease)}
    running = overview.running_by_session(tx)
    yield _gauge("members", "Live members.", "role", Counter(role for role, _ in alive), Role)
    for name, meaning, values in (
        ("up", "Whether its lease holds.", {key: key in alive for key in members}),
        (
            "died",
            "Whether it is gone without having been stopped.",
            {key: key not in alive and member.has_died for key, member in members.items()},
        ),
        (
            "lease_age_seconds",
            "Time since it last renewed its lease.",
            {key: _age(tx, member.renewed_at) for key, member in members.items()},
        ),
        (
            "running",
            "Operations, recoveries and jobs that it has taken.",
            {key: running[member.session or ""] for key, member in alive.items()},
        ),
        (
            "workers",
            "Operations that a conductor can run at once.",
            {key: member.workers for key, member in alive.items() if member.workers},
        ),
    ):
        yield _gauge(f"member_{name}", meaning, "role name", values)
    ring = Ring(member for member in alive.values() if member.role is Role.CONDUCTOR)
    unserved = (
        n for driver, group, n in tallies.nodes_by_ring(tx) if not ring.owner("", driver, group)
    )
    yield _single("nodes_unserved", "Nodes that no live conductor supports.", sum(unserved))


def _of_segments(tx: Tx) -> Iterator[Metric]:
    segments, protection_states = SEGMENTS.select(tx), tallies.protection_states(tx)
    hosts = {
        (s.name, each): protection_states[s.uuid][each]
        for s in segments
        for each in ProtectionState
    }
    yield _gauge("hosts", "Compute hosts.", "segment standing", hosts)
    paused = {segment.name: segment.paused for segment in segments}
    yield _gauge("segment_paused", "Whether its recoveries wait.", "segment", paused)
    names = {segment.uuid: segment.name for segment in segments}
    wanted = {segment.name: segment.survive_failures for segment in segments}
    yield _gauge(
        "failures_to_survive", "Host failures that it must have room for.", "segment", wanted
    )
    checks = {
        names[check.segment_uuid]: check
        for check in ROOM_CHECKS.select(tx, segment_uuid=list(names))
    }
    for name, meaning, value in (
        ("failures_survivable", "Those of them that it has room for.", attrgetter("survived")),
        ("servers_pinned", "Servers that no recovery could move.", attrgetter("pinned")),
        ("room_check_age_seconds", "Age of those two figures.", lambda c: _age(tx, c.created_at)),
    ):
        yield _gauge(name, meaning, "segment", {key: value(check) for key, check in checks.items()})
    raised = {(kind, names.get(uuid, uuid or "")): n for kind, uuid, n in tallies.raised_alarms(tx)}
    yield _gauge("alarms", "Alarms that are raised.", "kind segment", raised)


def _of_recoveries(tx: Tx) -> Iterator[Metric]:
    works, kinds = tallies.unfinished_work(tx), (*NotificationType, *JobKind)
    counts = {kind: count for kind, count, _ in works}
    yield _gauge("recoveries", "Unfinished recoveries and jobs.", "kind", counts, kinds)
    ages = {kind: _age(tx, opened) for kind, _, opened in works}
    yield _gauge("recovery_age_seconds", "Age of the oldest of those.", "kind", ages, kinds)
    moves, unended = dict(tallies.open_moves(tx)), (MoveStatus.PENDING, MoveStatus.ONGOING)
    yield _gauge("server_moves", "Servers that have yet to move.", "status", moves, unended)


def _gauge(
    name: str, meaning: str, labels: str, values: Mapping[Any, float], zeros: Iterable[Any] = ()
) -> Metric:
    """A key of `values` is one label's value, or a tuple. Those in `zeros` are never left out."""
    gauge = GaugeMetricFamily(f"{PREFIX}_{name}", meaning, labels=labels.split())
    for key, value in {**dict.fromkeys(zeros, 0), **values}.items():
        gauge.add_metric([str(part) for part in (key if isinstance(key, tuple) else [key])], value)
    return gauge


def _single(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"{PREFIX}_{name}", meaning, value)


def _age(tx: Tx, moment: datetime | None) -> float:
    return max(0, (tx.now - moment).total_seconds()) if moment else 0
