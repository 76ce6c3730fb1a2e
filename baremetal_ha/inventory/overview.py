"""The fleet at a glance: counts, the nodes that need attention, and the members' load."""

import time
from collections import Counter
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from datetime import datetime
from typing import Final

from baremetal_ha.cluster.ring import Ring, is_alive
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import overview
from baremetal_ha.db.queries.fence_states import FENCE_STATES
from baremetal_ha.db.queries.members import MEMBERS
from baremetal_ha.db.queries.nodes import NODES, of_project
from baremetal_ha.db.queries.overview import Census
from baremetal_ha.db.queries.recovery import JOBS
from baremetal_ha.db.rows import Condition
from baremetal_ha.inventory.node_actions import NodeActions
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.member import Member, Role
from baremetal_ha.model.node import Node
from baremetal_ha.model.recovery import UNFINISHED
from baremetal_ha.model.states import Concern
from baremetal_ha.policy.enforcer import Policy

# Hashing every node is too slow for each poll. A change of ring or of size is seen at once.
SHARES_LIFETIME: Final = 30.0


@dataclass(frozen=True)
class Search:
    words: Collection[str]
    provision_state: str | None
    concerns: Collection[Concern]
    limit: int
    offset: int
    uuids: Collection[str] = ()


@dataclass(frozen=True)
class Found:
    node: Node
    concern: Concern | None
    # What the caller can do to it now.
    actions: list[str]
    # For the machine of a host: why its BMC cannot be read, and the kind of job that has the host.
    bmc_error: str | None
    host_job: str | None


@dataclass(frozen=True, kw_only=True)
class MemberLoad(Member):
    alive: bool
    lease_left: float
    # Operations that hold a worker now, and all that it sees to, those that wait included.
    running: int
    under_way: int
    # None for a member that is no conductor.
    queued: int | None
    nodes: int | None


@dataclass(frozen=True)
class Members:
    time: datetime
    lease_duration: float
    members: list[MemberLoad]
    # Nodes whose driver and group no living conductor serves.
    unserved_nodes: int


class Overview:
    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        self._runtime = runtime
        self._policy = policy
        self._actions = NodeActions(runtime, policy)
        self._shares: tuple[Hashable, float, Counter[str | None]] = (None, 0.0, Counter())

    def summary(
        self, caller: Caller, words: Collection[str] = ()
    ) -> tuple[datetime, Census, str | None]:
        """Also gives the project, if the counts are only of its nodes."""
        visible = self._visible(caller)
        where = [*visible, *(overview.mentioning(word, with_bmcs=not visible) for word in words)]
        project = (caller.project_name or caller.project_id) if visible else None
        return self._runtime.db.read(
            lambda tx: (tx.now, overview.census(tx, *where, with_errors=not visible), project)
        )

    def search(self, caller: Caller, search: Search) -> tuple[list[Found], int]:
        """A page of nodes, the most urgent first, and how many match in all."""
        visible = self._visible(caller)
        with_errors = not visible  # a lessee may not learn of last_error, even by a node's place
        where = [*visible, *(overview.mentioning(w, with_bmcs=not visible) for w in search.words)]
        if search.uuids:
            where += NODES.matching(uuid=list(search.uuids))
        if search.provision_state:
            where += NODES.matching(provision_state=search.provision_state)
        if search.concerns:
            where.append(overview.concerning(search.concerns, with_errors=with_errors))

        def read(tx: Tx) -> tuple[list[Found], int]:
            page = overview.most_urgent(
                tx, *where, limit=search.limit, offset=search.offset, with_errors=with_errors
            )
            is_all = not search.offset and len(page) < search.limit
            nodes = [node for node, _ in page]
            errors, jobs = _of_hosts(tx, nodes if with_errors else [])
            actions = self._actions.of(tx, caller, nodes, unreachable=errors)
            found = [
                Found(node, concern, own, errors.get(node.uuid), jobs.get(node.protected_host))
                for (node, concern), own in zip(page, actions, strict=True)
            ]
            return found, len(page) if is_all else NODES.count(tx, *where)

        return self._runtime.db.read(read)

    def members(self, caller: Caller) -> Members:
        self._policy.require(caller, "baremetal:conductor:get")
        return self._runtime.db.read(self._members)

    def _members(self, tx: Tx) -> Members:
        lease = self._runtime.conf.cluster.lease_duration
        known = sorted(MEMBERS.select(tx), key=lambda member: (member.role, member.name))
        living = [member for member in known if is_alive(tx, member, lease)]
        ring = Ring(member for member in living if member.role is Role.CONDUCTOR)
        shares = self._shares_of(tx, ring)
        busy = Counter(ring.owner(*node) for node in overview.ring_keys(tx, of_operations=True))
        running, queued = overview.running_by_session(tx), overview.queued_by_conductor(tx)

        def load(member: Member) -> MemberLoad:
            alive, conducts = member in living, member.role is Role.CONDUCTOR
            age = (tx.now - member.renewed_at).total_seconds()
            return MemberLoad(
                **vars(member),
                alive=alive,
                lease_left=round(min(lease, lease - age), 1) if alive else 0,
                running=running[member.session or ""],
                under_way=busy[member.name] if conducts else running[member.session or ""],
                queued=queued[member.name] if conducts else None,
                nodes=shares[member.name] if conducts else None,
            )

        return Members(tx.now, lease, [load(member) for member in known], shares[None])

    def _shares_of(self, tx: Tx, ring: Ring) -> Counter[str | None]:
        key = (NODES.count(tx), *(member.session for member in ring.members))
        known_key, expiry, shares = self._shares
        if known_key != key or time.monotonic() > expiry:
            shares = Counter(ring.owner(*node) for node in overview.ring_keys(tx))
            self._shares = key, time.monotonic() + SHARES_LIFETIME, shares
        return shares

    def _visible(self, caller: Caller) -> list[Condition]:
        project = self._policy.list_scope(caller, "baremetal:node:list_all", "baremetal:node:list")
        return [of_project(project)] if project else []


def _of_hosts(tx: Tx, nodes: Collection[Node]) -> tuple[dict[str, str], dict[str | None, str]]:
    """The errors of their BMCs by node, and the kinds of their hosts' jobs by host."""
    if not (hosts := {node.uuid: node.protected_host for node in nodes if node.protected_host}):
        return {}, {}
    fence_states = FENCE_STATES.select(tx, node_uuid=list(hosts))
    jobs = JOBS.select(tx, status=UNFINISHED, host_name=list(hosts.values()))
    errors = {each.node_uuid: each.bmc_error for each in fence_states if each.bmc_error}
    return errors, {job.host_name: job.kind for job in jobs}
