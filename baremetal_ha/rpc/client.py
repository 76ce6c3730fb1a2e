"""A typed client of the RPC topics."""

import inspect
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from types import SimpleNamespace
from typing import Any, Final, Self, TypeVar, cast

import oslo_messaging
from oslo_config import cfg

from baremetal_ha.model import errors
from baremetal_ha.rpc.conductor import Conductor
from baremetal_ha.rpc.engine import Engine
from baremetal_ha.rpc.networking import Networking
from baremetal_ha.rpc.topic import PublicTopic

T = TypeVar("T", bound=PublicTopic)

TOPICS: Final = (Conductor, Engine, Networking)
MAX_OPEN_CALLS: Final = 64
CLOSE_PATIENCE: Final = 2.0


def send_retries(conf: cfg.ConfigOpts, transport_url: str) -> int:
    """One for each broker. Unset, a send is repeated for ever; with 0, one dead broker fails it."""
    return len(oslo_messaging.TransportURL.parse(conf, transport_url).hosts)


class Client:
    """`client.conductor.get_node("r1-07")` returns, or raises one of `model.errors`.

    `conf` holds oslo.messaging's options, such as `control_exchange` and those for TLS.
    """

    def __init__(
        self, transport_url: str, *, timeout: float = 90, conf: cfg.ConfigOpts | None = None
    ) -> None:
        conf = cfg.ConfigOpts() if conf is None else conf
        try:
            self._transport = oslo_messaging.get_rpc_transport(conf, transport_url)
            self._retries = send_retries(conf, transport_url)
        except (oslo_messaging.MessagingException, ValueError):
            # The library's message repeats the URL, password included.
            raise errors.ConfigurationError(
                "The transport URL must look like rabbit://USER:PASSWORD@HOST:PORT/."
            ) from None
        self._timeout = timeout
        self._open_calls = threading.BoundedSemaphore(MAX_OPEN_CALLS)
        self.conductor = self._stub(Conductor)
        self.engine = self._stub(Engine)
        self.networking = self._stub(Networking)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        # It waits behind a call that waits for the broker.
        closing = threading.Thread(target=self._transport.cleanup, name="rpc-close", daemon=True)
        closing.start()
        closing.join(CLOSE_PATIENCE)

    def _stub(self, topic: type[T]) -> T:
        target = oslo_messaging.Target(topic=topic.topic, version=topic.version)
        rpc = oslo_messaging.get_rpc_client(
            self._transport, target, timeout=self._timeout, retry=self._retries
        )
        calls = {name: partial(self._call, rpc, each) for name, each in topic.methods().items()}
        return cast(T, SimpleNamespace(**calls))

    def _call(self, rpc: Any, method: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
        arguments = inspect.signature(method).bind(None, *args, **named).arguments
        del arguments["self"]
        name, context = method.__name__, {"expires": time.time() + self._timeout}
        try:
            return self._in_time(partial(rpc.call, context, name, **arguments))
        except oslo_messaging.RemoteError as error:
            raise getattr(errors, error.exc_type, errors.Error)(error.value) from None
        except Exception as error:  # Some are kombu's or amqp's, such as a refused login.
            raise errors.Unavailable(
                f"No API service answered {name} through the broker: {type(error).__name__}."
            ) from error

    def _in_time(self, call: Callable[[], Any]) -> Any:
        """Whatever its timeout, the library's first call waits until there is a broker."""
        if not self._open_calls.acquire(timeout=self._timeout):
            raise TimeoutError
        reply: Future[Any] = Future()

        def send() -> None:
            try:
                reply.set_result(call())
            except Exception as error:
                reply.set_exception(error)
            finally:
                self._open_calls.release()

        threading.Thread(target=send, name="rpc-call", daemon=True).start()
        return reply.result(self._timeout)
