"""The alarms that the webhook has yet to tell of. An alarm's own row is its outbox."""

from typing import Final

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import ALARMS
from baremetal_ha.db.rows import Rows
from baremetal_ha.db.tables.recovery import alarms, webhooks
from baremetal_ha.model.alarm import Alarm, AlarmEvent, Webhook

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
