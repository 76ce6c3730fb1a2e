"""Agreeing on the first key. Nothing is encrypted while a member could not read it."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Final

from baremetal_ha.db.database import Stale, Tx
from baremetal_ha.db.queries import alarms
from baremetal_ha.db.queries.members import MEMBERS
from baremetal_ha.db.rows import Duplicate, Rows
from baremetal_ha.db.tables.members import key_choices, key_holders
from baremetal_ha.model.alarm import Alarm, AlarmKind
from baremetal_ha.model.member import KeyChoice, KeyHolder

CHOICES: Final = Rows(key_choices, KeyChoice, "choice of key")
HOLDERS: Final = Rows(key_holders, KeyHolder, "key holder")
# A member that has stopped may only be restarting, so it counts for this long.
ABSENCE: Final = timedelta(minutes=10)
REPORT_INTERVAL: Final = timedelta(minutes=1)


def chosen(tx: Tx) -> str | None:
    choice = CHOICES.find(tx)
    return choice.key_name if choice else None


def choose(tx: Tx, key_name: str) -> str:
    if choice := CHOICES.find(tx):
        CHOICES.update(tx, choice, key_name=key_name, remnants=True)
    else:
        try:
            CHOICES.insert(tx, KeyChoice(key_name=key_name))
        except Duplicate:
            raise Stale from None
    HOLDERS.delete_where(tx)
    alarms.clear(tx, alarms.SITE, [AlarmKind.UNENCRYPTED])
    return key_name


def has_others(tx: Tx, host: str) -> bool:
    """Whether a service of another host has ever used this database."""
    hosts = {each.name for each in MEMBERS.select(tx)} | {each.host for each in HOLDERS.select(tx)}
    return bool(hosts - {host})


def lacking(tx: Tx, key_name: str) -> list[str]:
    """The running members that are known not to have this key."""
    running = (each for each in HOLDERS.select(tx) if tx.now - each.seen_at < 2 * REPORT_INTERVAL)
    return [each.name for each in running if key_name not in each.key_names]


def propose(tx: Tx, service: str, host: str, key_names: Sequence[str]) -> str | None:
    """Report this process's keys, the preferred one first. Return the choice, if there is one."""
    if key_name := chosen(tx):
        return key_name
    _report(tx, f"{service} on {host}", host, list(key_names))
    holders = HOLDERS.select(tx)
    first_report, lately = min(each.created_at for each in holders), tx.now - ABSENCE
    # A release that did not report its keys held these leases.
    unheard = {
        member.name for member in MEMBERS.select(tx) if lately < member.renewed_at < first_report
    } - {each.host for each in holders}
    present = [each for each in holders if each.seen_at > lately]
    shared = [name for name in key_names if all(name in each.key_names for each in present)]
    if shared and not unheard:
        return choose(tx, shared[0])
    _sound(tx, _hindrance(present, sorted(unheard)))
    return None


def _report(tx: Tx, name: str, host: str, key_names: list[str]) -> None:
    me = HOLDERS.find(tx, name=name)
    if me is None:
        try:
            HOLDERS.insert(tx, KeyHolder(name=name, host=host, key_names=key_names, seen_at=tx.now))
        except Duplicate:
            raise Stale from None
    elif me.key_names != key_names or abs(tx.now - me.seen_at) > REPORT_INTERVAL:
        HOLDERS.update(tx, me, key_names=key_names, seen_at=tx.now)


def _hindrance(holders: Sequence[KeyHolder], unheard: Sequence[str]) -> str:
    keyless = [each.name for each in holders if not each.key_names]
    if len(keyless) == len(holders):
        return (
            "No member has a key. Run `baremetal-ha db key add` on one, and copy the key file to "
            "every other."
        )
    if keyless:
        return f"Copy the key file to: {', '.join(keyless)}."
    if unheard:
        return f"These members have not started since the upgrade: {', '.join(unheard)}."
    keys = "; ".join(f"{each.name} has {' '.join(each.key_names)}" for each in holders)
    return f"The members' keys differ, so copy one key file to all: {keys}."


def _sound(tx: Tx, hindrance: str) -> None:
    message = f"BMC passwords and config drives are stored as plain text. {hindrance}"
    alarms.raise_or_reword(tx, Alarm(kind=AlarmKind.UNENCRYPTED, message=message))
