"""Writes down when hosts fail and servers go down, and when each is over."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any, Final

from baremetal_ha.cloud.compute import Server
from baremetal_ha.db.database import Stale, Tx
from baremetal_ha.db.queries import downtime
from baremetal_ha.db.queries.alarms import clear
from baremetal_ha.db.queries.downtime import FAILURES, OUTAGES
from baremetal_ha.db.queries.recovery import HOSTS, SEGMENTS
from baremetal_ha.db.rows import Duplicate
from baremetal_ha.model.alarm import Alarm, AlarmKind
from baremetal_ha.model.downtime import Cause, Ending, HostFailure, ServerOutage, ServersDown
from baremetal_ha.model.explanation import command, counted, duration
from baremetal_ha.model.segment import Host
from baremetal_ha.recovery.reporting import alarms

_HOW: Final = {Cause.HANG: "has stopped responding", Cause.RESTART: "has restarted unasked"}
# Each of these was raised because servers were down.
_ABOUT_SERVERS: Final = (AlarmKind.RECOVERY_FAILED, AlarmKind.CRASH_LOOP)


def begin_failure(tx: Tx, host: Host, cause: Cause, began_at: datetime) -> HostFailure:
    """Return the host's open failure, which may have begun earlier."""
    if failure := FAILURES.find(tx, open_key=host.uuid):
        return failure
    failure = HostFailure(**_place(tx, host), cause=cause, began_at=began_at, open_key=host.uuid)
    with _racing():
        return FAILURES.insert(tx, failure)


def announce(tx: Tx, host: Host, failure: HostFailure, work_uuid: str | None = None) -> None:
    """Once for each failure, so that an operator can dismiss the alarm during a long repair."""
    if failure.announced or failure.cause is Cause.PLANNED:
        return
    FAILURES.update(tx, failure, announced=True)
    text = (
        f"Host {host.name} {_HOW.get(failure.cause, 'has lost power')}. It was last heard at "
        f"{failure.began_at:%Y-%m-%d %H:%M:%S} UTC. "
        f"`{command('baremetal-ha explain', host.name)}` shows what is done about it."
    )
    alarms.sound(tx, AlarmKind.HOST_FAILED, host, text, work_uuid)


def end_failure(tx: Tx, host: Host, how: str = "is up and in service again") -> None:
    if (failure := FAILURES.find(tx, open_key=host.uuid)) is None:
        return
    failure = FAILURES.update(tx, failure, ended_at=max(tx.now, failure.began_at), open_key=None)
    hit = OUTAGES.select(tx, host_uuid=host.uuid, failure_id=failure.id)
    text = f"Host {host.name} {how}, after {duration(failure.seconds(tx.now))}."
    clear(tx, host.uuid, [AlarmKind.HOST_FAILED], f"{text} {_toll(tx, hit)}")


def begin_outages(
    tx: Tx,
    host: Host,
    servers: Sequence[Server],
    cause: Cause,
    began_at: datetime,
    *,
    nova_time: datetime | None = None,
    work_uuid: str | None = None,
    failure: HostFailure | None = None,
) -> None:
    """For servers that should run, and went down with their host or have crashed.

    The failure, or one that the host has open, gives the cause and the time.
    """
    if cause is not Cause.CRASH:
        failure = failure or FAILURES.find(tx, open_key=host.uuid)
    if failure:
        cause, began_at = failure.cause, failure.began_at
    known = downtime.of_servers(tx, [server.id for server in servers], began_at)
    latest = {outage.instance_uuid: outage for outage in known}
    shared: dict[str, Any] = _place(tx, host) | {"cause": cause}
    shared |= {"failure_id": failure and failure.id, "work_uuid": work_uuid}
    for server in servers:
        last = latest.get(server.id)
        if last and last.host_uuid != host.uuid and not last.ended_at:
            # It had arrived here, and this host has failed before anybody saw it run.
            last = _close(tx, last, Ending.RUNNING, began_at)
        elif last and not last.ended_at:
            if work_uuid:
                unplanned = shared if last.cause is Cause.PLANNED else {}
                OUTAGES.update(tx, last, **unplanned | {"work_uuid": work_uuid})
            continue
        elif last and last.host_uuid == host.uuid and _ended_since(last, host.down_since):
            continue  # The list was made just before the server's move ended.
        outage = ServerOutage(
            **shared,
            instance_uuid=server.id,
            instance_name=server.name,
            project_id=server.project_id,
            began_at=max(began_at, (last and last.ended_at) or began_at),
            nova_time=nova_time or host.last_heard or began_at,
            open_key=server.id,
        )
        with _racing():
            OUTAGES.insert(tx, outage)


def ran_again(tx: Tx, server_id: str, host_name: str, at: datetime | None = None) -> None:
    """`host_name` is that of the host on which it went down."""
    outages = OUTAGES.select(tx, open_key=server_id, host_name=host_name)
    end_outages(tx, outages, Ending.RUNNING, at)


def end_outages(
    tx: Tx, outages: Iterable[ServerOutage], ending: Ending, at: datetime | None = None
) -> None:
    for outage in outages:
        _close(tx, outage, ending, at or tx.now)


def give_up(tx: Tx, alarm: Alarm) -> None:
    """The dismissal of `servers down` says that they may stay so, unless their host is down too."""
    about = {"host_uuid": alarm.host_uuid} if alarm.host_uuid else {"cause": Cause.OUTAGE}
    outages = OUTAGES.select(tx, ended_at=None, segment_uuid=alarm.segment_uuid, **about)
    up = HOSTS.select(tx, uuid={outage.host_uuid for outage in outages}, down_since=None)
    ours = {host.uuid for host in up}
    end_outages(tx, [each for each in outages if each.host_uuid in ours], Ending.GIVEN_UP)


def forget_host(tx: Tx, host: Host) -> None:
    end_outages(tx, OUTAGES.select(tx, host_uuid=host.uuid, ended_at=None), Ending.GIVEN_UP)
    end_failure(tx, host, "has been removed")


def by_subject(
    down: Iterable[ServersDown], has_alarm: Callable[[str], bool]
) -> dict[str, list[ServersDown]]:
    """By host UUID. In an outage one alarm speaks for a segment, and so that is the subject."""
    groups = defaultdict[str, list[ServersDown]](list)
    for group in down:
        together = group.cause is Cause.OUTAGE and not has_alarm(group.host_uuid)
        groups[group.segment_uuid if together else group.host_uuid].append(group)
    return groups


def down_text(groups: Collection[ServersDown], place: str) -> str:
    """`place` is "host NAME" or "segment NAME"."""
    count, name = sum(each.count for each in groups), min(each.one_name for each in groups)
    which = name if count == 1 else f"{name} and {count - 1} more"
    return f"{counted(count, 'server')} of {place} should run and {_be(count)} down: {which}."


def _close(tx: Tx, outage: ServerOutage, ending: Ending, at: datetime) -> ServerOutage:
    ended = {"ended_at": max(at, outage.began_at), "ending": ending, "open_key": None}
    outage = OUTAGES.update(tx, outage, **ended)
    clear(tx, outage.instance_uuid, [AlarmKind.SERVER_LEFT])
    if not OUTAGES.find(tx, host_uuid=outage.host_uuid, ended_at=None):
        together = downtime.during(OUTAGES, outage.began_at, None)
        toll = _toll(tx, OUTAGES.select(tx, *together, host_uuid=outage.host_uuid))
        clear(tx, outage.host_uuid, [AlarmKind.SERVERS_DOWN], toll)
        clear(tx, outage.host_uuid, _ABOUT_SERVERS)
    return outage


def _ended_since(outage: ServerOutage, moment: datetime | None) -> bool:
    return bool(outage.ended_at and moment and outage.ended_at >= moment)


def _toll(tx: Tx, outages: Sequence[ServerOutage]) -> str:
    if not outages:
        return "No running server went down."
    longest = duration(max(outage.seconds(tx.now) for outage in outages))
    still = sum(outage.ended_at is None for outage in outages)
    running = sum(outage.ending is Ending.RUNNING for outage in outages)
    text = f"{counted(len(outages), 'server')} went down, for up to {longest}."
    text = f"{text} Running again: {running}."
    return f"{text} Still down: {still}." if still else text


def _be(count: int) -> str:
    return "is" if count == 1 else "are"


def _place(tx: Tx, host: Host) -> dict[str, Any]:
    segment = SEGMENTS.get(tx, host.segment_uuid)
    names = {"host_name": host.name, "segment_name": segment.name}
    return names | {"host_uuid": host.uuid, "segment_uuid": segment.uuid}


@contextmanager
def _racing() -> Iterator[None]:
    """Another engine has opened the same record, which a second try will find."""
    try:
        yield
    except Duplicate:
        raise Stale from None
