"""The one account of health, which `status`, `explain`, `doctor`, pages and metrics all read."""

from collections.abc import Collection, Iterable, Iterator
from datetime import timedelta
from functools import partial
from typing import Final

from baremetal_ha.cluster.ring import Ring, is_alive
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.conf import Config
from baremetal_ha.db.admin.disks import low_disk
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import overview, tallies
from baremetal_ha.db.queries.members import MEMBERS
from baremetal_ha.db.queries.nodes import NODES, of_project
from baremetal_ha.db.queries.recovery import HOSTS, SEGMENTS
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.explanation import counted, sentence
from baremetal_ha.model.health import Health, Part, Problem, Severity
from baremetal_ha.model.member import Role
from baremetal_ha.model.node import Node
from baremetal_ha.model.segment import Host
from baremetal_ha.model.states import NEEDS_ATTENTION, Concern
from baremetal_ha.policy.enforcer import Policy
from baremetal_ha.policy.rules.instance_ha import PREFIX
from baremetal_ha.recovery.reporting.host_problems import HostProblems

NODES_SHOWN: Final = 8
# A member that has died and stays away for this long counts as retired.
MOURNING: Final = timedelta(hours=1)
# Kinds of problem that are no alarms.
DISK: Final = "disk"
NODE: Final = "node"
# A node with one of these concerns is told of as its host.
_OF_HOSTS: Final = (Concern.HELD, Concern.UNREACHABLE)
_LOSSES: Final = {
    Role.CONDUCTOR: "no node can be controlled or fenced",
    Role.ENGINE: "no failed host is recovered",
}
_RULES: Final = {
    Part.SERVICES: "baremetal:conductor:get",
    Part.RECOVERY: f"{PREFIX}:alarms:index",
    Part.NODES: "baremetal:node:list_all",
}


class SiteHealth:
    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        self._db, self._conf, self._policy = runtime.db, runtime.conf, policy

    def get(self, caller: Caller, *, host: str | None = None, segment: str | None = None) -> Health:
        if host or segment:
            self._policy.require(caller, _RULES[Part.RECOVERY])
            return self._db.read(partial(self._narrowed, host, segment))
        parts = [part for part, rule in _RULES.items() if self._policy.allows(caller, rule)]
        project = None
        if Part.NODES not in parts and not (parts and caller.project_id is None):
            project = self._policy.list_scope(caller, _RULES[Part.NODES], "baremetal:node:list")
        return self._db.read(partial(assess, conf=self._conf, parts=parts, project=project))

    def _narrowed(self, host: str | None, segment: str | None, tx: Tx) -> Health:
        if host:
            return of_host(tx, self._conf, HOSTS.get(tx, host))
        uuid, found = SEGMENTS.get(tx, segment or "").uuid, HostProblems(tx)
        own = [problem for problem in found.problems() if problem.segment_uuid == uuid]
        return Health(
            time=tx.now,
            problems=_ranked([*_missing_services(tx, self._conf), *own]),
            servers_down=sum(group.count for group in found.down if group.segment_uuid == uuid),
        )


def assess(
    tx: Tx, conf: Config, parts: Collection[Part] = tuple(Part), project: str | None = None
) -> Health:
    """With `project`, its own nodes stand in for all."""
    problems: list[Problem] = []
    servers_down = more_nodes = 0
    if Part.SERVICES in parts:
        problems += _of_services(tx, conf)
    if Part.RECOVERY in parts:
        found = HostProblems(tx)
        servers_down = sum(group.count for group in found.down)
        # The alarm tells of the same disk, and may be older.
        disks = tuple(p.message.partition(",")[0] + "," for p in problems if p.kind == DISK)
        problems += [
            each
            for each in found.problems()
            if not (each.kind == AlarmKind.DISK and each.message.startswith(disks))
        ]
    if Part.NODES in parts or project:
        concerns = [c for c in NEEDS_ATTENTION if c not in _OF_HOSTS or Part.RECOVERY not in parts]
        # A lessee may not learn of last_error.
        where = [overview.concerning(concerns, with_errors=not project)]
        where += [of_project(project)] if project else []
        page = overview.most_urgent(
            tx, *where, limit=NODES_SHOWN, offset=0, with_errors=not project
        )
        problems += [_of_node(*each, with_error=not project) for each in page]
        more_nodes = NODES.count(tx, *where) - len(page)
    return Health(
        time=tx.now,
        problems=_ranked(problems),
        servers_down=servers_down,
        more_nodes=more_nodes,
        hidden=[part for part in Part if part not in parts],
    )


def of_host(tx: Tx, conf: Config, host: Host) -> Health:
    found = HostProblems(tx, host)
    return Health(
        time=tx.now,
        problems=_ranked([*_missing_services(tx, conf), *found.of_host(host)]),
        servers_down=sum(group.count for group in found.down if group.host_uuid == host.uuid),
    )


def _ranked(problems: Iterable[Problem]) -> list[Problem]:
    return sorted(problems, key=lambda problem: list(Severity).index(problem.severity))


def _missing_services(tx: Tx, conf: Config) -> list[Problem]:
    """Without them nothing is watched, so the rows about a host may be out of date."""
    lease = conf.cluster.lease_duration
    roles = {member.role for member in MEMBERS.select(tx) if is_alive(tx, member, lease)}
    return [_none_runs(role) for role in _LOSSES if role not in roles]


def _none_runs(role: Role) -> Problem:
    text = f"None is running, so {_LOSSES[role]}."
    return Problem(
        part=Part.SERVICES,
        kind=f"no {role}",
        severity=Severity.CRITICAL,
        subject=f"{role}s",
        message=text,
    )


def _of_services(tx: Tx, conf: Config) -> Iterator[Problem]:
    problem = partial(Problem, part=Part.SERVICES, severity=Severity.CRITICAL)
    if disk := low_disk(conf):
        severity = Severity.CRITICAL if disk.full else Severity.WARNING
        yield problem(kind=DISK, subject=DISK, message=disk.describe(conf.host), severity=severity)
        if disk.full and disk.holds_database:
            # No member can renew its lease then, so the leases say nothing of who lives.
            return
    members = MEMBERS.select(tx)
    alive = [each for each in members if is_alive(tx, each, conf.cluster.lease_duration)]
    conductors = Ring(member for member in alive if member.role is Role.CONDUCTOR)
    if not any(member.role is Role.CONDUCTOR for member in alive):
        yield _none_runs(Role.CONDUCTOR)
    else:
        for driver, group, count in tallies.nodes_by_ring(tx):
            if not conductors.owner("", driver, group):
                which = f"driver {driver}" + (f" in conductor group {group}" if group else "")
                text = f"None supports {which}, which leaves out {counted(count, 'node')}."
                yield problem(kind="nodes unserved", subject="conductors", message=text)
    if not any(member.role is Role.ENGINE for member in alive) and HOSTS.find(tx):
        yield _none_runs(Role.ENGINE)
    for member in members:
        since = max(member.renewed_at, member.died_at or member.renewed_at)
        if member not in alive and member.has_died and tx.now - since < MOURNING:
            yield problem(
                kind="member died",
                severity=Severity.WARNING,
                subject=member.name,
                message=f"This {member.role} has died. Any others have taken its work over.",
                since=since,
            )


def _of_node(node: Node, concern: Concern | None, *, with_error: bool) -> Problem:
    since = None
    if node.held_by:
        text = f"It is held off until host {node.protected_host} is released."
    elif concern is Concern.UNREACHABLE:
        text = f"Its BMC cannot be read, so host {node.protected_host} cannot be fenced."
    elif node.fault:
        text = sentence(f"{node.fault}: {node.maintenance_reason}")
    else:
        error = (node.last_error or "no error is recorded") if with_error else None
        text = sentence(": ".join(filter(None, (node.provision_state, error))))
        since = node.provision_updated_at
    return Problem(
        part=Part.NODES,
        kind=NODE,
        severity=Severity.WARNING,
        subject=node.label,
        message=text,
        since=since,
        node_uuid=node.uuid,
    )
