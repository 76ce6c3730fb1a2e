"""The tasks that act on an empty host: the operator's tool, a power cycle, and service steps."""

from dataclasses import dataclass
from datetime import datetime
from typing import Final

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import fence_states
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.recovery import HOSTS, JOBS, SEGMENTS, SERVICE_ORDERS
from baremetal_ha.inventory import host_servicing
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.errors import NodeLocked, Unavailable
from baremetal_ha.model.recovery import UNFINISHED, EntryKind, Job, JobKind, Status
from baremetal_ha.model.segment import Host
from baremetal_ha.model.work_state import WorkState
from baremetal_ha.recovery.detection import presence
from baremetal_ha.recovery.flows import drain, power_cycle
from baremetal_ha.recovery.flows.power_cycle import Finding, SetAside
from baremetal_ha.recovery.flows.power_on import wait_for_boot
from baremetal_ha.recovery.flows.roll.request import Actions
from baremetal_ha.recovery.reporting import alarms
from baremetal_ha.recovery.run import Run, Stop, Wait, require_uncancelled
from baremetal_ha.recovery.segments import links

# In verify intervals. An answer wakes the job at once.
_TOOL_LOOK: Final = 30


@dataclass(frozen=True)
class ToolAsked(WorkState, key="tool_asked"):
    """The host is empty, so the operator's tool may work on it."""


@dataclass(frozen=True, kw_only=True)
class ToolAnswer(WorkState, key="tool_answer"):
    by: str
    succeeded: bool
    message: str | None = None


@dataclass(frozen=True)
class ShutDown(WorkState, key="shut_down"):
    """The host's operating system has been asked to shut down."""

    at: datetime


@dataclass(frozen=True)
class Servicing(WorkState, key="servicing"):
    """Stored in the transaction that starts the node's operation, which so starts only once."""

    node_uuid: str
    operation_uuid: str


def await_tool(run: Run[Job]) -> None:
    if not run.work.get(Actions).wait_for_tool:
        return
    if (answer := run.work.find(ToolAnswer)) is None:
        if run.overdue(limit := run.conf.drain.tool_timeout):
            raise Stop(Status.FAILED, f"Your tool has not answered within {limit:g} s.")
        text = (
            f"Host {run.work.host_name} is empty, and ready for your work. When that is done, run "
            f"`baremetal-ha job continue {run.work.uuid}`."
        )
        run.store(ToolAsked())
        ready = AlarmKind.HOST_READY
        run.write(lambda tx: alarms.sound(tx, ready, run.host(tx), text, run.work.uuid))
        raise Wait(text, seconds=min(limit, _TOOL_LOOK * run.conf.verify_interval))
    run.write(lambda tx: alarms.clear(tx, run.work.host_uuid, [AlarmKind.HOST_READY]))
    if not answer.succeeded:
        text = f"{answer.by} says that the work on the host failed. {answer.message or ''}"
        raise Stop(Status.FAILED, text.strip())


def shut_down(run: Run[Job]) -> SetAside:
    """Steps reach a machine only through a proved link, so a power cycle proves it if need be."""
    if aside := run.work.find(SetAside):
        return aside
    host, steps = run.read(
        lambda tx: (run.host(tx), SERVICE_ORDERS.count(tx, work_uuid=run.work.uuid))
    )
    asked = run.work.find(ShutDown)
    if not (asked or run.work.get(Actions).reboot or (steps and not host.link_proof)):
        return SetAside(skipped=True)
    if asked is None:
        # A host that is silent already would prove any link, and the tool may be rebooting it.
        if not run.pulse().beats_since(run.task_started_at):
            wait_for_boot(run, "The host has to report to Nova first.")
        _require_empty(run)
        try:
            asked = run.write(lambda tx: _ask_to_shut_down(tx, run))
        except (NodeLocked, Unavailable) as error:
            wait_for_boot(run, str(error))
    if asked is None:
        raise Wait("Another host's link is being proved, which has to end first.")
    await_shutdown(run, asked)

    def hold(tx: Tx) -> SetAside:
        if (held := power_cycle.hold(tx, run, None)).obstacle:
            undo_shutdown(tx, run)
        return held

    if (aside := run.write(hold)).obstacle:
        raise Stop(Status.FAILED, aside.obstacle)
    return aside


def await_shutdown(run: Run[Job], asked: ShutDown) -> None:
    node = run.read(lambda tx: NODES.get(tx, _node_of(run.host(tx))))
    limit = run.conf.conductor.soft_power_off_timeout
    if node.target_power_state and not run.overdue(limit, asked.at):
        raise Wait("The host is shutting down.")


def undo_shutdown(tx: Tx, run: Run[Job]) -> None:
    """For a shutdown that no hold has followed. It may have hit another host's machine."""
    fencing = links.fence_state_of(tx, run.host(tx))
    if fencing and not (fencing.held_by or fencing.other_machine):
        fence_states.release(tx, fencing.node_uuid, power_on=True)
        run.engine.wake_conductor(tx, fencing.node_uuid)
        run.note(tx, EntryKind.ACTION, "The node is to be powered on again.")


def note_link_proof(run: Run[Job], aside: SetAside, finding: Finding) -> None:
    if finding.failure:
        raise Stop(Status.FAILED, finding.failure)

    def note(tx: Tx) -> None:
        host = run.host(tx)
        HOSTS.update(tx, host, link_proof=host.link_proof or "power cycle")

    if not aside.skipped:
        run.write(note)


def run_steps(run: Run[Job]) -> None:
    if (servicing := run.work.find(Servicing)) is None:
        order = run.read(lambda tx: SERVICE_ORDERS.find(tx, work_uuid=run.work.uuid))
        if order is None:
            return
        _require_empty(run)

        def start(tx: Tx) -> Servicing:
            node_uuid = _trusted_node(tx, run)
            started = Servicing(node_uuid, run.engine.servicing.start(tx, node_uuid, order.order))
            run.keep(tx, started)
            run.note(tx, EntryKind.ACTION, "The node is being serviced.")
            return started

        try:
            servicing = run.write(start)
        except (NodeLocked, Unavailable) as error:
            wait_for_boot(run, str(error))
    if failure := await_servicing(run, servicing):
        raise Stop(Status.FAILED, f"The node's servicing failed. {failure}")


def await_servicing(run: Run[Job], servicing: Servicing) -> str | None:
    """Return why it failed, if it did. Each step has the conductor's own deadline."""
    ids = servicing.node_uuid, servicing.operation_uuid
    outcome = run.read(lambda tx: host_servicing.outcome(tx, *ids))
    if not outcome.ended:
        raise Wait(f"The node is being serviced{f': {outcome.step}' if outcome.step else ''}.")
    run.write(lambda tx: strike_off_done_steps(tx, run.stored(tx)))
    return outcome.failure


def strike_off_done_steps(tx: Tx, job: Job) -> None:
    """A retry of the roll goes by the job's order, and must not flash the machine again."""
    servicing, order = job.find(Servicing), SERVICE_ORDERS.find(tx, work_uuid=job.uuid)
    if not (servicing and order):
        return
    ids = servicing.node_uuid, servicing.operation_uuid
    if rest := host_servicing.still_owed(tx, *ids, order.order):
        SERVICE_ORDERS.update(tx, order, order=rest)
    else:
        SERVICE_ORDERS.delete_where(tx, work_uuid=job.uuid)


def _require_empty(run: Run[Job]) -> None:
    if servers := drain.servers_in_the_way(run):
        raise Stop(Status.FAILED, f"Server {servers[0].name} has come to the host since its drain.")


def _node_of(host: Host) -> str:
    if host.node_uuid is None:
        raise Stop(Status.FAILED, "The host has lost its link.")
    return host.node_uuid


def _trusted_node(tx: Tx, run: Run[Job]) -> str:
    require_uncancelled(run.stored(tx))
    host = run.host(tx)
    if distrust := presence.distrust(host, links.fence_state_of(tx, host)):
        raise Stop(Status.FAILED, f"The link is suspended: {distrust}.")
    if why := links.worked_on(tx, host):
        raise Stop(Status.FAILED, f"The host is left alone: {why}.")
    if doubt := links.doubt(tx, host, run.engine.heartbeats.latest):
        # For a moment after its shutdown, any host of the roll seems to report while it is off.
        wait_for_boot(run, doubt)
    return _node_of(host)


def _ask_to_shut_down(tx: Tx, run: Run[Job]) -> ShutDown | None:
    if not run.host(tx).link_proof:
        if _is_proving_a_link(tx, run.work.segment_uuid):
            # The task's deadlines are for this host alone.
            run.update(tx, task_started_at=tx.now)
            return None
        # Of two jobs that get here at once, only one can commit.
        SEGMENTS.touch(tx, run.segment(tx))
    if run.engine.servicing.shut_down(tx, _trusted_node(tx, run)):
        run.note(tx, EntryKind.ACTION, "The host is asked to shut down.")
    run.keep(tx, asked := ShutDown(tx.now))
    return asked


def _is_proving_a_link(tx: Tx, segment_uuid: str) -> bool:
    """Two hosts with swapped links that were off together would each seem to prove its own."""
    jobs = JOBS.select(tx, kind=JobKind.HOST_ROLL, segment_uuid=segment_uuid, status=UNFINISHED)
    off = [job.host_uuid for job in jobs if job.has(ShutDown) and not job.has(Finding)]
    return any(not host.link_proof for host in HOSTS.select(tx, uuid=off))
