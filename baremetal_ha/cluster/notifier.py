"""Notifications leave through a bounded queue, so that no work waits for the broker."""

import logging
import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Final

from baremetal_ha.cluster.workers import Loop
from baremetal_ha.conf import Config, written_values
from baremetal_ha.conf.service import LEVELS
from baremetal_ha.model.errors import ConfigurationError
from baremetal_ha.model.json import JsonObject

LOG = logging.getLogger(__name__)

MAX_QUEUED: Final = 10_000
STOP_PATIENCE: Final = 1.0
_GROUP: Final = "oslo_messaging_notifications"
# Deployment tools name this driver, which is installed only beside Ironic.
_IRONICS_EXPORTER: Final = "prometheus_exporter"


class Stream(Enum):
    BARE_METAL = auto()
    INSTANCE_HA = auto()
    METRICS = auto()


@dataclass(frozen=True)
class Heading:
    stream: Stream
    publisher: str
    event_type: str
    level: str = "info"


class Notifier:
    """Without a driver it builds no payload, and imports and starts nothing."""

    def __init__(self, conf: Config) -> None:
        lowest = conf.notification_level
        self._levels = LEVELS[LEVELS.index(lowest.lower()) :] if lowest else ()
        self._queue: queue.Queue[tuple[Heading, JsonObject]] = queue.Queue(MAX_QUEUED)
        self._dropped = 0
        self._sender: threading.Thread | None = None
        self._closing = threading.Event()
        if drivers := _drivers(conf):
            outlets = {stream: _outlet(conf, stream, drivers) for stream in Stream}
            self._sender = Loop(lambda: self._send_all(outlets), "notifications")
            self._sender.start()
        elif lowest or conf.sensor_data.send_sensor_data:
            LOG.warning("No notification is sent: [%s] driver is not set", _GROUP)

    def wants(self, stream: Stream) -> bool:
        return self._sender is not None and (stream is not Stream.BARE_METAL or bool(self._levels))

    def send(self, heading: Heading, payload: Callable[[], JsonObject]) -> None:
        """Never blocks and never raises: the caller has committed its work."""
        too_low = heading.stream is Stream.BARE_METAL and heading.level not in self._levels
        if too_low or not self._sender:
            return
        try:
            self._queue.put_nowait((heading, payload()))
        except queue.Full:
            if not self._dropped:
                LOG.warning("Dropping notifications: %d wait for the broker already", MAX_QUEUED)
            self._dropped += 1
        except Exception:
            LOG.exception("Cannot build the notification %s", heading.event_type)

    def close(self) -> None:
        self._closing.set()
        if self._sender:
            self._sender.join(STOP_PATIENCE)
        if unsent := self._queue.unfinished_tasks:
            LOG.warning("Stopping with %d notifications unsent", unsent)

    def _send_all(self, outlets: dict[Stream, Any]) -> None:
        while not (self._closing.is_set() and self._queue.empty()):
            try:
                heading, payload = self._queue.get(timeout=STOP_PATIENCE / 4)
            except queue.Empty:
                dropped, self._dropped = self._dropped, 0
                if dropped:
                    LOG.warning("Notifications flow again. %d were dropped", dropped)
                continue
            # This waits for as long as the broker is down, and logs its own failures.
            outlet = outlets[heading.stream].prepare(publisher_id=heading.publisher)
            getattr(outlet, heading.level)({}, heading.event_type, payload)
            self._queue.task_done()
        for outlet in outlets.values():
            outlet.transport.cleanup()


def _drivers(conf: Config) -> set[str]:
    sections = (values for name, values in written_values(conf) if name.lower() == _GROUP)
    named = {name for values in sections for name in values.get("driver", ())} - {"", "noop"}
    if _IRONICS_EXPORTER in named:
        LOG.warning("Ignoring [%s] driver %s. Scrape /metrics.", _GROUP, _IRONICS_EXPORTER)
    return named - {_IRONICS_EXPORTER}


def _outlet(conf: Config, stream: Stream, drivers: set[str]) -> Any:
    """An oslo.messaging notifier on the exchange and topics that upstream's listeners read."""
    from importlib.metadata import entry_points

    import oslo_messaging

    from baremetal_ha.cluster.broker import messaging_config

    exchange, topics = {
        Stream.BARE_METAL: ("ironic", conf.versioned_notifications_topics),
        Stream.INSTANCE_HA: ("masakari", ["versioned_notifications"]),
        Stream.METRICS: ("ironic", None),
    }[stream]
    # The library would pass over an unknown driver, and send nothing.
    known = entry_points(group="oslo.messaging.notify.drivers").names
    if unknown := sorted(drivers - known):
        raise ConfigurationError(
            f"[{_GROUP}] driver is {unknown[0]}, but must be one of {', '.join(sorted(known))}."
        )
    own = messaging_config(conf)
    try:
        oslo_messaging.TransportURL.parse(own)  # registers control_exchange
        own.set_default("control_exchange", exchange)
        transport = oslo_messaging.get_notification_transport(own)
    except (oslo_messaging.MessagingException, ValueError):
        # The library's message repeats the URL, password included.
        raise ConfigurationError(
            f"[{_GROUP}] transport_url must look like rabbit://USER:PASSWORD@HOST:PORT/."
        ) from None
    # The library would try guest on localhost.
    if drivers & {"messaging", "messagingv2"} and not (
        conf.transport_url or own[_GROUP].transport_url
    ):
        raise ConfigurationError(f"[{_GROUP}] driver needs a transport_url, there or in [DEFAULT].")
    return oslo_messaging.Notifier(transport, topics=topics)
