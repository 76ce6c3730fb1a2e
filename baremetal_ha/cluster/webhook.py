"""Tells a receiver of each alarm, at least once: an event counts as sent after its answer."""

import hashlib
import hmac
import html
import json
import logging
import os
import threading
from functools import partial
from typing import Final

import requests

from baremetal_ha.cluster.membership import Membership
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.cluster.workers import Poller
from baremetal_ha.conf import Config
from baremetal_ha.db.database import Stale, Tx
from baremetal_ha.db.queries import alarms
from baremetal_ha.db.queries.alarms import WEBHOOKS
from baremetal_ha.db.queries.members import is_online
from baremetal_ha.db.queries.recovery import ALARMS, SEGMENTS
from baremetal_ha.db.rows import Duplicate
from baremetal_ha.model import request_ids
from baremetal_ha.model.alarm import Alarm, AlarmEvent, Webhook
from baremetal_ha.model.errors import ConfigurationError, Unavailable
from baremetal_ha.model.json import JsonObject
from baremetal_ha.outbound.sessions import protect

LOG = logging.getLogger(__name__)

SIGNATURE_HEADER: Final = "X-Baremetal-HA-Signature"


class _Refused(Unavailable):
    """The receiver is up, and may take other events than this one."""


def check_settings(conf: Config) -> None:
    options = conf.alarm_webhook
    if not options.url:
        return
    try:
        url = requests.Request("POST", options.url).prepare().url or ""
    except (requests.RequestException, ValueError):
        url = ""
    if not url.startswith(("http://", "https://")):
        raise ConfigurationError("[alarm_webhook] url must be an http:// or https:// address.")
    if options.cafile and not os.access(options.cafile, os.R_OK):
        raise ConfigurationError(f"Cannot read [alarm_webhook] cafile, {options.cafile}.")


class AlarmWebhook:
    """One conductor or engine at a time delivers, so events keep their order."""

    def __init__(self, runtime: Runtime, membership: Membership) -> None:
        check_settings(runtime.conf)
        self._db = runtime.db
        self._options = runtime.conf.alarm_webhook
        self._membership = membership
        self._stopping = threading.Event()
        self._poller = Poller("webhook", self._deliver, runtime.conf.cluster.poll_interval)

    def start(self) -> None:
        if self._options.url:
            self._db.write(self._claim)
            self._poller.start()

    def stop(self) -> None:
        self._stopping.set()
        self._poller.stop()

    def _claim(self, tx: Tx) -> None:
        try:
            hook = alarms.webhook(tx) or WEBHOOKS.insert(tx, Webhook(name=alarms.NAME))
        except Duplicate:
            raise Stale from None
        if not is_online(tx, hook.owner):
            WEBHOOKS.update(tx, hook, owner=self._membership.session)

    def _look(self, tx: Tx) -> tuple[Webhook | None, list[tuple[Alarm, AlarmEvent]]]:
        """The webhook, unless it wants an owner, and the events if that is this member."""
        hook = alarms.webhook(tx)
        if hook and hook.owner == self._membership.session:
            return hook, alarms.unannounced(tx, hook)
        return hook if hook and is_online(tx, hook.owner) else None, []

    def _deliver(self) -> None:
        if not self._membership.valid:
            return
        hook, events = self._db.read(self._look)
        if hook is None:
            self._db.write(self._claim)
        elif events:
            error = self._send_all(hook, events)
            if error != hook.last_error:
                self._db.write(partial(_note_error, error))
            if error:
                self._db.write(partial(_give_up, hook.owner))
                self._stopping.wait(self._options.retry_interval)

    def _send_all(self, hook: Webhook, events: list[tuple[Alarm, AlarmEvent]]) -> str | None:
        error, refused = None, set()
        for alarm, event in events:
            if self._stopping.is_set():
                return hook.last_error
            if alarm.uuid in refused:
                continue
            request_ids.adopt(alarm.request_id)
            body = self._db.read(partial(_describe, alarm, event))
            self._membership.check(hook.owner)
            try:
                self._post(json.dumps(body).encode())
            except _Refused as refusal:
                error = str(refusal)
                refused.add(alarm.uuid)
            except Unavailable as failure:
                return str(failure)
            else:
                self._db.write(partial(_note_sent, alarm, event))
        return error

    def _post(self, body: bytes) -> None:
        headers = {"Content-Type": "application/json"}
        if secret := self._options.secret:
            digest = hmac.digest(secret.encode(), body, hashlib.sha256)
            headers[SIGNATURE_HEADER] = f"sha256={digest.hex()}"
        try:
            with (
                protect(requests.Session(), most=2**20) as session,
                session.post(
                    self._options.url,
                    data=body,
                    headers=headers,
                    timeout=self._options.timeout,
                    verify=self._options.cafile or True,
                    allow_redirects=False,
                    stream=True,
                ) as response,
            ):
                status = response.status_code
        except requests.Timeout:
            raise Unavailable("The receiver did not answer in time.") from None
        except (OSError, ValueError) as error:
            # The library's message repeats the URL, which often is the secret.
            raise Unavailable(f"The receiver did not answer: {type(error).__name__}.") from None
        if not 200 <= status < 300:
            not_now = status in (408, 429) or status > 500
            raise (Unavailable if not_now else _Refused)(f"The receiver answered HTTP {status}.")


def _describe(alarm: Alarm, event: AlarmEvent, tx: Tx) -> JsonObject:
    segment = SEGMENTS.find(tx, uuid=alarm.segment_uuid)
    subject = alarm.host_name or (segment.name if segment else alarm.segment_uuid or "the site")
    text = f"Alarm {event} for {subject}: {alarm.kind}."
    if detail := alarm.message if event is AlarmEvent.RAISED else alarm.outcome:
        text = f"{text} {detail}"
    return {
        "id": f"{alarm.uuid}:{event}",
        "event": event,
        "time": alarm.time_of(event).isoformat(),
        # Chat services read <...> as a link or a mention, and tenants name their servers.
        "text": html.escape(text, quote=False),
        "alarm": {
            "uuid": alarm.uuid,
            "kind": alarm.kind,
            "message": alarm.message,
            "host_name": alarm.host_name,
            "segment_uuid": alarm.segment_uuid,
            "segment_name": segment.name if segment else None,
            "work_uuid": alarm.work_uuid,
            "request_id": alarm.request_id,
        },
    }


def _note_sent(alarm: Alarm, event: AlarmEvent, tx: Tx) -> None:
    stored = ALARMS.find(tx, uuid=alarm.uuid)
    if stored and stored.announced is not AlarmEvent.CLEARED:
        ALARMS.update(tx, stored, announced=event)


def _give_up(session: str | None, tx: Tx) -> None:
    """Another member may have a route to the receiver that this one lacks."""
    if (hook := alarms.webhook(tx)) and hook.owner == session:
        WEBHOOKS.update(tx, hook, owner=None)


def _note_error(error: str | None, tx: Tx) -> None:
    if hook := alarms.webhook(tx):
        WEBHOOKS.update(tx, hook, last_error=error)
    if error:
        tx.after_commit(lambda: LOG.warning("Alarms wait for the webhook. %s", error))
    else:
        tx.after_commit(lambda: LOG.info("The webhook's receiver takes alarms again"))
