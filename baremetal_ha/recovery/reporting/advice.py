"""What an operator can do about a recovery, a job or a host. Pure decisions."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Final

from baremetal_ha.model.downtime import ServerOutage
from baremetal_ha.model.explanation import Advice, command, sentence
from baremetal_ha.model.health import Health
from baremetal_ha.model.host_failure import Staying, Taken
from baremetal_ha.model.move import MoveStatus, VMove
from baremetal_ha.model.recovery import UNFINISHED, Job, Status, Work
from baremetal_ha.model.segment import Host, Maintenance, Segment
from baremetal_ha.recovery.detection import outages

# A healthy host takes less than this over each of the steps below.
SLOW: Final = timedelta(minutes=2)
_WHILE_SLOW: Final = {
    "power_on_task": (
        "The host has not come on. See that it is plugged in, and that its BMC answers.",
        "baremetal-ha doctor",
    ),
    "clear_forced_down_task": (
        "Nova lets the host back only after nova-compute has removed what is left of the servers "
        "that moved, which it does when it starts. If this lasts, restart nova-compute on the "
        "host, and read its log. These are the records that it has to complete:",
        "openstack server migration list --type evacuation --status done --host",
    ),
}


@dataclass(frozen=True, kw_only=True)
class Facts:
    # The record of work outlives its host and segment, and a roll has no host.
    host: Host | None
    segment: Segment | None
    # The host's, now.
    health: Health
    down: Sequence[ServerOutage]
    # The names of the orders that can work now.
    possible: Collection[str]


@dataclass(frozen=True, kw_only=True)
class WorkFacts(Facts):
    work: Work
    moves: Sequence[VMove]
    waiting_since: datetime
    # It took the host, which has not been released since.
    has_host: bool
    # It is the latest word on a trouble that lasts.
    matters: bool

    def order(self, text: str, name: str) -> Iterator[Advice]:
        if name in self.possible:
            words = f"baremetal-ha {self.work.noun} {name.replace('_', '-')}"
            yield Advice(text, command(words, self.work.uuid), name)


def for_work(facts: WorkFacts) -> tuple[list[Advice], bool]:
    """The advice, and whether nothing gets better until somebody follows it."""
    work = facts.work
    if work.status is Status.ERROR:
        return [*_for_failed_moves(facts), *facts.order("To try again at once:", "retry")], False
    if work.status not in UNFINISHED:
        advice = list(_after_the_end(facts))
        return advice, bool(advice and (work.status is Status.FAILED or facts.down))
    if not work.awaiting:
        return [], False
    if advice := list(_to_unblock(facts)):
        return advice, True
    task = work.plan[work.cursor] if work.cursor < len(work.plan) else ""
    slow = facts.health.time - facts.waiting_since >= SLOW
    if task not in _WHILE_SLOW or (task == "power_on_task" and not slow):
        return [], False
    text, line = _WHILE_SLOW[task]
    return [Advice(text, command(line, work.host_name) if line.endswith("--host") else line)], slow


def for_host(facts: Facts, host: Host) -> Iterator[Advice]:
    """For a host that no recovery or job is seeing to."""
    if host.down_since:
        yield from _on_host(
            facts, "To start it, and its servers with it:", "power_on", "power", "on"
        )
        yield from _on_host(
            facts, "If it is dead, have it fenced and its servers moved:", "recover"
        )
    if host.maintenance_cause:
        drained = host.maintenance_cause is Maintenance.DRAIN
        when = "When your work on the host is done" if drained else "Once the host is mended"
        yield from _on_host(facts, f"{when}, return it to service.", "release")
    yield from _for_servers(facts)


def _on_host(facts: Facts, text: str, name: str, *words: str) -> Iterator[Advice]:
    if facts.host and name in facts.possible:
        verb, *after = words or (name,)
        line = " ".join([command(f"baremetal-ha host {verb}", facts.host.name), *after])
        yield Advice(text, line, name)


def _to_unblock(facts: WorkFacts) -> Iterator[Advice]:
    work, segment = facts.work, facts.segment
    if segment and segment.paused and not (isinstance(work, Job) and work.requested_by):
        resume = command("baremetal-ha segment resume", segment.name)
        yield Advice("The segment is paused. Let its recoveries go on.", resume, "resume_segment")
    yield from facts.order("The roll is paused. Let it go on.", "resume")
    yield from facts.order("Once your tool has finished with the host:", "continue")
    standing_back = work.awaiting == outages.STANDING_BACK or (facts.host and facts.host.in_outage)
    if segment and standing_back and "approve_fence" in facts.possible:
        start = command("baremetal-ha segment start", segment.name)
        yield Advice("Once the site has power, start the hosts that stay off.", start)
        yield from facts.order("If this host will not come back:", "approve_fence")
    else:
        text = "First rule out a fault of Nova or the network. If the host is really dead:"
        yield from facts.order(text, "approve_fence")
    if (staying := work.find(Staying)) and staying.blocked:
        yield from _on_host(facts, "To restart its servers in place, with their disks:", "release")
        yield from facts.order("If you have made room for them elsewhere:", "retry")
        yield from facts.order("If the host is lost, and the data on its disks with it:", "rebuild")
    if "confirm-fence" in (work.awaiting or "") and not work.cancelled_by:
        text = (
            "Cut the host's power by other means, and then confirm the fence. If it still ran, "
            "two copies of each server would write to the same disks."
        )
        # While the BMC reads on, the advice holds and its order does not yet.
        action = "confirm_fence" if "confirm_fence" in facts.possible else None
        yield Advice(text, command("baremetal-ha recovery confirm-fence", work.uuid), action)
        yield from facts.order("Or leave its servers where they are.", "cancel")


def _after_the_end(facts: WorkFacts) -> Iterator[Advice]:
    work = facts.work
    if not facts.matters:
        return
    if facts.has_host:
        yield from _for_failed_moves(facts)
    if isinstance(work, Job):
        yield from facts.order("Mend the cause, then run it again.", "retry")
    elif work.has(Taken):
        first = "To move its servers after all," if work.cancelled_by else "Mend the cause, then"
        yield from facts.order(f"{first} go on with the recovery.", "retry")
        yield from _on_host(facts, "Once the host is mended, return it to service.", "release")
    else:
        yield from facts.order("To judge the host again:", "retry")
    yield from _for_servers(facts)
    if work.outcome == Status.FAILED and not (facts.has_host or "retry" in facts.possible):
        timeline = command(f"baremetal-ha {work.noun} timeline", work.uuid)
        yield Advice("See what it did, and finish that by hand.", timeline)


def _for_servers(facts: Facts) -> Iterator[Advice]:
    if not (facts.host and facts.down) or facts.host.down_since:
        return
    first = facts.down[0]
    text = f"The host is up. See why {first.instance_name} is not, and start it through Nova."
    yield Advice(text, f"openstack server reboot --hard {first.instance_uuid}")
    for problem in facts.health.problems:
        if problem.kind == "servers down" and problem.alarm_uuid:
            dismiss = f"baremetal-ha alarm dismiss {problem.alarm_uuid}"
            yield Advice("If the servers may stay down, stop counting them:", dismiss, "dismiss")


def _for_failed_moves(facts: WorkFacts) -> Iterator[Advice]:
    failed = [move for move in facts.moves if move.status is MoveStatus.FAILED]
    if failed and facts.segment and not facts.work.cancelled_by:
        others = f", like {len(failed) - 1} more," if failed[1:] else ""
        cause = sentence(failed[0].message or "Nova gave no reason")
        text = (
            f"Server {failed[0].instance_name}{others} did not move: {cause} See if there is room."
        )
        yield Advice(
            text, command("baremetal-ha segment capacity", facts.segment.name), "show_segment"
        )
