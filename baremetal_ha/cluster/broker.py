"""The bus on oslo.messaging, which blocks while the broker is down: no caller's thread may."""

import json
import logging
import math
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from types import SimpleNamespace
from typing import Any, Final

import oslo_messaging
from oslo_config import cfg
from oslo_messaging import opts

from baremetal_ha.cluster.bus import Listener, Methods, Topic, answer, unwrap
from baremetal_ha.conf import Config
from baremetal_ha.model import request_ids
from baremetal_ha.model.errors import ConfigurationError, Unavailable
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.record import Clock
from baremetal_ha.rpc.client import send_retries

LOG = logging.getLogger(__name__)

MAX_QUEUED_CASTS: Final = 1000
MAX_OPEN_CALLS: Final = 64
STOP_PATIENCE: Final = 2.0
RETRY_PAUSE: Final = 1.0

_Cast = tuple[Topic, str | None, str, str]


def messaging_config(conf: Config) -> Config:
    """Read the files again, since oslo.messaging has a `transport_url` with another default."""
    own = cfg.ConfigOpts()
    own([], project=conf.project, default_config_files=conf.config_file, default_config_dirs=[])
    # Its numbered reply queues are for one family of processes. Ours, and an Ironic beside them
    # with the same file, would take each other's answers.
    for group, options in opts.list_opts():
        for option in options:
            if option.dest == "use_queue_manager":
                own.register_opt(option, group)
                own.set_override(option.dest, False, group)
    return own


class BrokerBus:
    def __init__(self, conf: Config, clock: Clock) -> None:
        self._clock = clock
        own = messaging_config(conf)
        try:
            self._transport = oslo_messaging.get_rpc_transport(own, conf.transport_url)
            self._retries = send_retries(own, conf.transport_url)
        except (oslo_messaging.MessagingException, ValueError):
            # The library's message repeats the URL, password included.
            raise ConfigurationError(
                "[DEFAULT] transport_url must look like rabbit://USER:PASSWORD@HOST:PORT/."
            ) from None
        self._call_timeout = conf.cluster.call_timeout
        self._open_calls = threading.BoundedSemaphore(MAX_OPEN_CALLS)
        self._casts: queue.SimpleQueue[_Cast | None] = queue.SimpleQueue()
        self._queued: set[_Cast] = set()
        self._caster = _in_background(self._send_casts, "bus-casts")

    def cast(self, topic: Topic, server: str | None, method: str, /, **arguments: Any) -> None:
        cast = (topic, server, method, json.dumps(arguments))
        if cast not in self._queued and len(self._queued) < MAX_QUEUED_CASTS:
            self._queued.add(cast)
            self._casts.put(cast)

    def call(self, topic: Topic, server: str, method: str, /, **arguments: Any) -> Any:
        if not self._open_calls.acquire(blocking=False):
            raise Unavailable("Too many calls are waiting for the message broker. Try again.")
        reply: Future[JsonObject] = Future()
        # The library sends once the broker is back, however long ago the caller was told "no".
        expires = self._clock.now().timestamp() + self._call_timeout
        context = {"expires": expires, "request_id": request_ids.current()}

        def send() -> None:
            try:
                reply.set_result(self._client(topic, server).call(context, method, **arguments))
            except Exception as error:
                reply.set_exception(error)
            finally:
                self._open_calls.release()

        _in_background(send, "bus-call")
        try:
            answered = reply.result(self._call_timeout)
        except Exception as error:
            LOG.warning("Call %s to %s ended in %s", method, server, type(error).__name__)
            raise Unavailable(f"{server} did not answer through the message broker.") from error
        return unwrap(answered)

    def serve(self, topic: Topic, server: str, methods: Methods) -> Listener:
        target = oslo_messaging.Target(topic=topic.name, server=server, version=topic.version)
        handlers = {name: partial(self._handle, method) for name, method in methods.items()}
        endpoint = SimpleNamespace(target=target, **handlers)
        return self.listen(target, endpoint)

    def listen(self, target: Any, endpoint: object) -> Listener:
        """Serve an oslo.messaging endpoint as it is."""
        return _BrokerListener(self._transport, target, endpoint)

    def close(self) -> None:
        self._casts.put(None)
        # The last cast tells the others to take our work over.
        self._caster.join(STOP_PATIENCE)
        _in_background(self._transport.cleanup, "bus-close").join(STOP_PATIENCE)

    def _handle(
        self, method: Callable[..., Any], context: JsonObject, /, **arguments: Any
    ) -> JsonObject:
        if self._clock.now().timestamp() > context.get("expires", math.inf):
            return {"error": "Unavailable", "message": "The call came too late to be carried out."}
        with request_ids.scope(context.get("request_id")):
            try:
                return answer(method, arguments)
            except Exception as error:
                # The library would send the traceback, and the message may hold a secret.
                LOG.exception("A call broke")
                message = f"Unexpected {type(error).__name__}; see the service's log."
                return {"error": "Unavailable", "message": message}

    def _client(self, topic: Topic, server: str | None) -> Any:
        target = oslo_messaging.Target(
            topic=topic.name, version=topic.version, server=server, fanout=server is None
        )
        return oslo_messaging.get_rpc_client(
            self._transport, target, timeout=self._call_timeout, retry=self._retries
        )

    def _send_casts(self) -> None:
        while cast := self._casts.get():
            topic, server, method, arguments = cast
            self._queued.discard(cast)
            try:
                self._client(topic, server).cast({}, method, **json.loads(arguments))
            except Exception as error:
                LOG.debug("Dropped cast %s to %s: %s", method, server, error)


class _BrokerListener:
    """Connects in the background, so that a service starts and works without the broker."""

    def __init__(self, transport: Any, target: Any, endpoint: object) -> None:
        self._stopping = threading.Event()
        self._thread = _in_background(
            lambda: self._listen(transport, target, endpoint), "bus-listener"
        )

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(STOP_PATIENCE)

    def _listen(self, transport: Any, target: Any, endpoint: object) -> None:
        while not self._stopping.is_set():
            server = oslo_messaging.get_rpc_server(transport, target, [endpoint])
            try:
                server.start()
            except Exception as error:
                LOG.warning("Cannot listen on %s yet: %s", target.topic, error)
                self._stopping.wait(RETRY_PAUSE)
            else:
                self._stopping.wait()
                server.stop()
                server.wait()


def _in_background(work: Callable[[], object], name: str) -> threading.Thread:
    thread = threading.Thread(target=work, name=name, daemon=True)
    thread.start()
    return thread
