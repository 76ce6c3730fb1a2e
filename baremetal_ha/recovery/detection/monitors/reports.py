"""Stores a monitor's news, and turns it into the reports that masakari-monitors would send."""

import logging
from datetime import timedelta
from functools import partial

from baremetal_ha.conf import Config
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.monitors import MONITORS
from baremetal_ha.db.queries.recovery import HOSTS, NOTIFICATIONS, created_since
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.monitor import Monitor
from baremetal_ha.model.recovery import UNFINISHED, NotificationType
from baremetal_ha.model.segment import Host
from baremetal_ha.monitor.news import Facts, State
from baremetal_ha.recovery.detection.monitors.receiver import Arrival
from baremetal_ha.recovery.engine import intake

LOG = logging.getLogger(__name__)


def store(tx: Tx, conf: Config, arrival: Arrival) -> None:
    """Every engine may get the same news, and the first to commit acts on it."""
    monitor = MONITORS.find(tx, name=arrival.name)
    if monitor is None or not _is_latest(tx, monitor, arrival):
        return
    beat, news, key = arrival.beat, arrival.news, arrival.key.hex()
    taken = monitor.events_taken if beat.run.hex() == monitor.news_run else 0
    reported = set(monitor.reported)
    host = HOSTS.find(tx, name=monitor.name)
    # A host that shuts down stops its guests and its processes.
    if host and news.state in (State.RUNNING, State.STOPPED):
        for event in (event for event in news.events if event.number > taken):
            payload = {
                "event": event.event,
                "instance_uuid": event.server,
                "vir_domain_event": event.detail,
            }
            _report(tx, conf, host, NotificationType.VM, payload)
        before = Facts.of(monitor.facts).processes
        for name, runs in news.facts.processes.items():
            if runs is False and before[name] is not False:
                payload = {"event": "STOPPED", "process_name": name}
                if _report(tx, conf, host, NotificationType.PROCESS, payload) or reported:
                    reported.add(name)
    if news.state.value != monitor.state:
        words = ("The monitor of host %s says: %s", monitor.name, news.state.value)
        tx.after_commit(partial(LOG.info, *words))
    MONITORS.update(
        tx,
        monitor,
        secrets={"in_use": key} if key == monitor.secrets.get("new") else monitor.secrets,
        state=news.state.value,
        facts=news.facts._asdict(),
        news_digest=beat.news_digest.hex(),
        news_run=beat.run.hex(),
        news_number=beat.number,
        news_at=arrival.sent_at,
        events_taken=max((taken, *(event.number for event in news.events))),
        reported=sorted(reported),
    )


def _is_latest(tx: Tx, monitor: Monitor, arrival: Arrival) -> bool:
    beat = arrival.beat
    if arrival.key.hex() not in monitor.secrets.values():
        return False
    if beat.run.hex() == monitor.news_run:
        return beat.number > monitor.news_number and beat.news_digest.hex() != monitor.news_digest
    # News from the future is no later one: the clock has been set back since.
    return monitor.news_at is None or not arrival.sent_at < monitor.news_at <= tx.now


def _report(tx: Tx, conf: Config, host: Host, kind: NotificationType, payload: JsonObject) -> bool:
    """The payload is that of masakari-monitors, so whichever report comes second is refused."""
    window = timedelta(seconds=conf.duplicate_notification_detection_interval)
    recent = created_since(NOTIFICATIONS, tx.now - window)
    for earlier in NOTIFICATIONS.select(tx, recent, host_uuid=host.uuid, type=kind):
        # Our monitor tells each event once, so one after the last has been dealt with is new.
        if earlier.payload == payload and earlier.status not in UNFINISHED:
            NOTIFICATIONS.update(tx, earlier, fingerprint=None)
    try:
        intake.admit(tx, conf, host, kind, payload, tx.now)
    except Conflict as refusal:
        tx.after_commit(partial(LOG.info, "A monitor's report is left out: %s", refusal))
        return False
    return True
