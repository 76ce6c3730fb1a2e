"""Shows the operator the machines that boot for us and match no node, as with a mistyped MAC.

Anybody can make such a request, so both the alarms and the writes for them are bounded.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Final

from baremetal_ha.db.database import Database, Tx
from baremetal_ha.db.queries import alarms
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.operations import OPERATIONS
from baremetal_ha.db.queries.ports import PORTS
from baremetal_ha.db.queries.recovery import ALARMS
from baremetal_ha.drivers.agent.inspect import AwaitReport
from baremetal_ha.drivers.boot.plan import stored_plan
from baremetal_ha.drivers.boot.steps import AwaitAgent
from baremetal_ha.model.alarm import Alarm, AlarmKind
from baremetal_ha.model.operation import Operation, Phase

KIND: Final = AlarmKind.UNKNOWN_MACHINE
MOST_ALARMS: Final = 10
MACS_SHOWN: Final = 8
# An agent that is turned away asks again and again.
NOTED_EVERY: Final = timedelta(minutes=1)
FORGOTTEN_AFTER: Final = timedelta(hours=1)


def note_lookup(db: Database, macs: Sequence[str]) -> None:
    """An agent was turned away. That is no mistake if a port has its address."""
    owners = {port.node_uuid for port in db.read(lambda tx: PORTS.select(tx, address=list(macs)))}
    if macs and len(owners) != 1:
        cause = "its addresses are those of several nodes" if owners else "no port has its address"
        _note(db, macs, f"The agent on {_machine(macs)} has called, but {cause}.")


def note_network_boot(db: Database, macs: Sequence[str]) -> None:
    """Other people's machines ask too, so this counts only while one of ours is awaited."""

    def awaited(tx: Tx) -> bool:
        waits = filter(awaits_first_call, OPERATIONS.select(tx, phase=Phase.WAITING))
        plans = (stored_plan(NODES.get(tx, operation.node_uuid)) for operation in waits)
        return any(plan and plan.by_network for plan in plans)

    if not macs:
        return
    if db.read(lambda tx: _is_due(tx, macs) and awaited(tx)):
        _note(db, macs, f"A boot script was asked for by {_machine(macs)}, but no port has that.")


def awaits_first_call(operation: Operation) -> bool:
    step = operation.current
    return step is not None and step.step in (AwaitAgent.name, AwaitReport.name)


def recognised(tx: Tx, macs: Sequence[str]) -> None:
    if macs:
        for alarm in ALARMS.select(tx, open_key=[alarms.key(KIND, mac) for mac in macs]):
            alarms.dismiss(tx, alarm)


def heard_since(tx: Tx, moment: datetime) -> list[str]:
    return [alarm.message for alarm in _raised(tx) if _last_heard(alarm) >= moment - NOTED_EVERY]


def forget_silent(db: Database) -> None:
    def silent(tx: Tx) -> list[Alarm]:
        return [each for each in _raised(tx) if tx.now - _last_heard(each) > FORGOTTEN_AFTER]

    def forget(tx: Tx) -> None:
        for alarm in silent(tx):
            alarms.dismiss(tx, alarm)

    if db.read(silent):
        db.write(forget)


def _note(db: Database, macs: Sequence[str], message: str) -> None:
    def write(tx: Tx) -> None:
        if not _is_due(tx, macs):
            return
        if alarm := ALARMS.find(tx, open_key=alarms.key(KIND, min(macs))):
            ALARMS.touch(tx, alarm, message=message, updated_at=tx.now)
        else:
            alarms.raise_alarm(tx, Alarm(kind=KIND, message=message), min(macs))

    if db.read(lambda tx: _is_due(tx, macs)):
        db.write(write)


def _is_due(tx: Tx, macs: Sequence[str]) -> bool:
    raised = {alarm.open_key: alarm for alarm in _raised(tx)}
    if alarm := raised.get(alarms.key(KIND, min(macs))):
        return tx.now - _last_heard(alarm) > NOTED_EVERY
    return len(raised) < MOST_ALARMS


def _raised(tx: Tx) -> list[Alarm]:
    return ALARMS.select(tx, kind=KIND, cleared_at=None)


def _last_heard(alarm: Alarm) -> datetime:
    return alarm.updated_at or alarm.created_at


def _machine(macs: Sequence[str]) -> str:
    unique = list(dict.fromkeys(macs))
    more = " and others" if unique[MACS_SHOWN:] else ""
    return f"a machine with the MAC address {', '.join(unique[:MACS_SHOWN])}{more}"
