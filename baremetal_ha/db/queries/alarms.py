"""Raises and clears alarms. Each is raised once, and stays until its cause is gone."""

import logging
from collections.abc import Collection
from dataclasses import replace
from typing import Final

from baremetal_ha.db.database import Stale, Tx
from baremetal_ha.db.queries.recovery import ALARMS
from baremetal_ha.db.rows import Duplicate, Rows
from baremetal_ha.db.tables.recovery import alarms, webhooks
from baremetal_ha.model.alarm import Alarm, AlarmEvent, AlarmKind, Webhook

LOG = logging.getLogger(__name__)

# The subject of an alarm that concerns the whole site.
SITE: Final = "site"


def key(kind: AlarmKind, subject: str) -> str:
    return f"{kind}:{subject}"


def is_raised(tx: Tx, kind: AlarmKind, subject: str = SITE) -> bool:
    return bool(ALARMS.count(tx, open_key=key(kind, subject)))


def raise_alarm(tx: Tx, alarm: Alarm, subject: str = SITE, name: str | None = None) -> None:
    """`subject` tells alarms of one kind apart: a UUID, for example. Safe to repeat."""
    if is_raised(tx, alarm.kind, subject):
        return
    try:
        ALARMS.insert(tx, replace(alarm, open_key=key(alarm.kind, subject)))
    except Duplicate:
        raise Stale from None
    about = name or alarm.host_name or subject
    tx.after_commit(lambda: LOG.error("Alarm (%s) for %s: %s", alarm.kind, about, alarm.message))


def raise_or_reword(tx: Tx, alarm: Alarm, subject: str = SITE) -> None:
    """For an alarm whose message changes while it is raised."""
    if raised := ALARMS.find(tx, open_key=key(alarm.kind, subject)):
        ALARMS.update(tx, raised, message=alarm.message)
    else:
        raise_alarm(tx, alarm, subject)


def clear(
    tx: Tx,
    subject: str,
    kinds: Collection[AlarmKind] = tuple(AlarmKind),
    outcome: str | None = None,
) -> None:
    for alarm in ALARMS.select(tx, open_key=[key(kind, subject) for kind in kinds]):
        dismiss(tx, alarm, outcome)


def dismiss(tx: Tx, alarm: Alarm, outcome: str | None = None) -> None:
    if alarm.cleared_at is None:
        ALARMS.update(tx, alarm, open_key=None, cleared_at=tx.now, outcome=outcome)


WEBHOOKS: Final = Rows(webhooks, Webhook, "webhook")
NAME: Final = "alarms"


def webhook(tx: Tx) -> Webhook | None:
    """None until a conductor or an engine has started with one."""
    return WEBHOOKS.find(tx, name=NAME)


def unannounced(tx: Tx, hook: Webhook) -> list[tuple[Alarm, AlarmEvent]]:
    """Oldest first."""
    cleared_at, announced = alarms.c.cleared_at, alarms.c.announced
    new = announced.is_(None) & (cleared_at.is_(None) | (cleared_at >= hook.created_at))
    over = (announced == AlarmEvent.RAISED) & cleared_at.is_not(None)
    events = []
    for alarm in ALARMS.select(tx, new | over):
        if alarm.announced is None:
            events.append((alarm, AlarmEvent.RAISED))
        if alarm.cleared_at:
            events.append((alarm, AlarmEvent.CLEARED))
    # A database's clock may be set back, and an alarm must still be raised before it is cleared.
    return sorted(events, key=lambda each: max(each[0].created_at, each[0].time_of(each[1])))
