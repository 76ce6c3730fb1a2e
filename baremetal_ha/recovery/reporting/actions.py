"""Which orders can work now for a recovery, a job or a host, and why each other one cannot.

Each order is rehearsed up to its first write, so its own checks decide whether it is refused. Only
the ways in which an order is taken and then does nothing are listed here.
"""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Final

from baremetal_ha.cloud.clients import Cloud
from baremetal_ha.conf import Config
from baremetal_ha.db.database import Tx, WouldWrite
from baremetal_ha.db.queries.recovery import HOSTS, NOTIFICATIONS, VMOVES
from baremetal_ha.model.errors import Error
from baremetal_ha.model.explanation import Offer
from baremetal_ha.model.host_failure import Staying, Taken
from baremetal_ha.model.power import Power
from baremetal_ha.model.recovery import UNFINISHED, Job, JobKind, Notification, Status, Work
from baremetal_ha.model.segment import Host, Maintenance
from baremetal_ha.recovery.detection import outages, presence
from baremetal_ha.recovery.engine import intake
from baremetal_ha.recovery.engine.orders import cancel
from baremetal_ha.recovery.flows import power_on_policy
from baremetal_ha.recovery.flows.catalog import JOB_FLOWS
from baremetal_ha.recovery.flows.host_failure import orders
from baremetal_ha.recovery.flows.roll.actions import ToolAnswer, ToolAsked
from baremetal_ha.recovery.flows.roll.request import Paused
from baremetal_ha.recovery.moves import planning
from baremetal_ha.recovery.notifications import ORDERS
from baremetal_ha.recovery.segments import links

# The jobs that an operator opens on a host, by the last part of their route.
HOST_JOBS: Final = {
    "release": JobKind.RELEASE,
    "power_on": JobKind.START,
    "fence_test": JobKind.FENCE_TEST,
    "drain": JobKind.DRAIN,
}
# Seconds for which an explanation waits for Nova, and for which Nova's answer is used.
NOVA_PATIENCE: Final = 2.0
NOVA_FRESH_FOR: Final = 5.0
_ASKS_NOVA: Final = (JobKind.RELEASE, JobKind.START, JobKind.FENCE_TEST)
_BY: Final = "An operator"


@dataclass(frozen=True)
class Candidate:
    offer: Offer
    # The policy rules that the order needs.
    rules: tuple[str, ...]
    # The job that it opens and its host, if Nova may know of an obstacle to that.
    in_nova: tuple[JobKind, Host] | None = None


def for_host(tx: Tx, conf: Config, host: Host) -> Iterator[Candidate]:
    under_way = NOTIFICATIONS.find(tx, open_key=intake.recovery_key(host.uuid))
    why = _refusal(tx, lambda tx: orders.recover(tx, conf, host, _BY))
    if under_way and not why:
        why = _idle_order(tx, "approve_fence", under_way, host)
    elif host.down_since is None:
        why = why or "The host reports to Nova, so it is not dead."
    yield Candidate(Offer("recover", f"/v1/hosts/{host.uuid}/recover", why), ("os-hosts:recover",))
    for name, kind in HOST_JOBS.items():
        flow = JOB_FLOWS[kind]
        why = _refusal(tx, partial(flow.open, host=host, by=_BY)) or _idle_job(tx, kind, host)
        offer = Offer(name, f"/v1/hosts/{host.uuid}/{name}", why)
        yield Candidate(offer, tuple(filter(None, [flow.rule])), (kind, host))


def for_work(tx: Tx, conf: Config, work: Work) -> Iterator[Candidate]:
    host = HOSTS.find(tx, uuid=work.host_uuid)
    if isinstance(work, Job):
        yield from _for_job(tx, work, host)
    elif isinstance(work, Notification):
        for name, order in ORDERS.items():
            why = _refusal(tx, partial(_give, order, work)) or _idle_order(tx, name, work, host)
            offer = Offer(name, f"/v1/recoveries/{work.uuid}/{name}", why)
            yield Candidate(offer, (f"notifications:{name}",))
        if host and orders.still_has_host(tx, work):
            yield from (each for each in for_host(tx, conf, host) if each.offer.name == "release")


def _for_job(tx: Tx, job: Job, host: Host | None) -> Iterator[Candidate]:
    flow, path = JOB_FLOWS[job.kind], f"/v1/jobs/{job.uuid}"
    why = _refusal(tx, partial(_give, cancel, job)) or _cancelled(job)
    yield Candidate(Offer("cancel", f"{path}/cancel", why), ("notifications:cancel",))
    why = _refusal(tx, partial(_give, flow.retry, job))
    if host and not why:
        why = _idle_job(tx, job.kind, host)
    rules = tuple(filter(None, ["notifications:retry", flow.rule]))
    yield Candidate(Offer("retry", f"{path}/retry", why), rules, (job.kind, host) if host else None)
    if job.status not in UNFINISHED or job.cancelled_by:
        return
    if job.kind is JobKind.ROLL:
        name = "resume" if job.has(Paused) else "pause"
        yield Candidate(Offer(name, f"{path}/{name}"), ("segments:roll",))
    if job.has(ToolAsked) and not job.has(ToolAnswer):
        yield Candidate(Offer("continue", f"{path}/continue"), ("segments:continue_roll",))


def _give(order: Callable[..., object], work: Work, tx: Tx) -> object:
    return order(tx, work, _BY)


def _refusal(tx: Tx, order: Callable[[Tx], object]) -> str | None:
    try:
        order(replace(tx, rehearsal=True, committed=[]))
    except WouldWrite:
        pass
    except Error as error:
        return str(error)
    return None


def _cancelled(work: Work) -> str | None:
    return f"{work.cancelled_by} has cancelled it already." if work.cancelled_by else None


def _idle_order(tx: Tx, name: str, recovery: Notification, host: Host | None) -> str | None:
    """Why an order that would be taken would change nothing, if so."""
    awaiting = recovery.awaiting or ""
    if (
        host is None
        or name == "cancel"
        or (recovery.cancelled_by and recovery.status in UNFINISHED)
    ):
        return _cancelled(recovery)
    if name == "approve_fence":
        held_back = (
            host.in_outage or awaiting == outages.STANDING_BACK or "approve-fence" in awaiting
        )
        if not held_back or recovery.approved_by or recovery.confirmed_by:
            return "Neither the brake nor an outage holds its fence back."
    elif name == "confirm_fence":
        fencing = links.fence_state_of(tx, host)
        if "confirm-fence" not in awaiting or recovery.confirmed_by:
            return "It does not wait for anybody's word that the host is off."
        trusted = fencing and not (fencing.bmc_error or presence.distrust(host, fencing))
        if fencing and trusted and fencing.power is Power.ON:
            return "The BMC reports power on, which refutes that word. Cut the power first."
    elif name == "rebuild" and host.down_since is None:
        return "The host is back, so its servers restart there with their disks."
    else:
        return _idle_retry(tx, name, recovery, host)
    return None


def _idle_retry(tx: Tx, name: str, recovery: Notification, host: Host) -> str | None:
    current = NOTIFICATIONS.find(tx, open_key=intake.recovery_key(host.uuid))
    if current and current.uuid != recovery.uuid:
        return f"Host {host.name} has a later recovery, which is under way."
    if not recovery.has(Taken) and host.down_since is None:
        return "The host reports to Nova again, so there is nothing to recover."
    if name == "retry" and recovery.status is Status.RUNNING and recovery.has(Staying):
        waiting = (m for m in VMOVES.select(tx, work_uuid=recovery.uuid) if m.waits_for_host)
        if all((move.stays_because or "").startswith(planning.LOCAL_DISK) for move in waiting):
            return "The servers that wait have their disks on the host, so no other try moves them."
    return None


def _idle_job(tx: Tx, kind: JobKind, host: Host) -> str | None:
    fencing = links.fence_state_of(tx, host)
    if kind is JobKind.FENCE_TEST and host.down_since:
        return "The host does not report to Nova, so nothing can be proved."
    if kind in (JobKind.FENCE_TEST, JobKind.START) and fencing and fencing.bmc_error:
        return f"Its BMC has to answer first. {fencing.bmc_error}"
    if kind is JobKind.DRAIN and host.maintenance_cause is Maintenance.DRAIN:
        return "The host is drained already."
    return None


class NovaObstacles:
    """An explanation is needed most while Nova hangs, so it waits for Nova only for a moment."""

    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud
        self._pool = ThreadPoolExecutor(4, thread_name_prefix="offers")
        self._lock = threading.Lock()
        self._asked: dict[tuple[JobKind, str], tuple[float, Future[str | None]]] = {}

    def of(self, kind: JobKind, host: Host) -> str | None:
        if kind not in _ASKS_NOVA or not (kind is JobKind.FENCE_TEST or host.down_since):
            return None
        with self._lock:
            now = time.monotonic()
            self._asked = {
                question: (at, answer)
                for question, (at, answer) in self._asked.items()
                if now - at < NOVA_FRESH_FOR or not answer.done()
            }
            if (kind, host.name) not in self._asked:
                self._asked[kind, host.name] = now, self._pool.submit(self._ask, kind, host.name)
            at, answer = self._asked[kind, host.name]
        try:
            return answer.result(max(0.0, at + NOVA_PATIENCE - now))
        except (Error, TimeoutError):
            # A host must be released even so. The job itself waits for Nova's word.
            return (
                "Nova has not said that the host is empty." if kind is JobKind.FENCE_TEST else None
            )

    def _ask(self, kind: JobKind, name: str) -> str | None:
        nova = self._cloud.compute
        if kind is not JobKind.FENCE_TEST:
            return power_on_policy.doomed_disks(nova, name)
        count = len(nova.servers_on(name))
        return f"The host has servers on it ({count}). Drain it first." if count else None
