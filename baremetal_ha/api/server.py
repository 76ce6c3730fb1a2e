"""One listening socket, served by cheroot."""

import heapq
import ipaddress
import logging
import socket
import ssl
import threading
from concurrent import futures
from typing import Any, Final
from wsgiref.types import WSGIApplication

from cheroot import wsgi
from cheroot.ssl.builtin import BuiltinSSLAdapter
from oslo_config import cfg

from baremetal_ha.api.body import LONGEST_BODY
from baremetal_ha.api.connection import MAX_HEADER_BYTES, Connection
from baremetal_ha.model.errors import ConfigurationError

LOG = logging.getLogger(__name__)

IDLE_TIMEOUT: Final = 60
MAX_IDLE_CONNECTIONS: Final = 500
# While requests queue for a thread, a client that has kept one waiting this long is dropped.
PATIENCE_WHEN_FULL: Final = 2.0
LINGER: Final = 0.1


class _Cheroot(wsgi.Server):
    ConnectionClass = Connection
    max_request_body_size = LONGEST_BODY
    max_request_header_size = MAX_HEADER_BYTES
    keep_alive_conn_limit = MAX_IDLE_CONNECTIONS
    expiration_interval = 0.1  # also how long stopping takes

    def __init__(
        self, address: tuple[str, int], app: WSGIApplication, threads: int, shared: bool
    ) -> None:
        super().__init__(
            address,
            app,
            numthreads=1,
            server_name="baremetal-ha",
            request_queue_size=socket.SOMAXCONN,
            timeout=IDLE_TIMEOUT,
            reuse_port=shared and address[1] != 0,
        )
        # cheroot's own pool has a fixed size, which image downloads or silent BMCs would use up.
        self._workers = futures.ThreadPoolExecutor(threads, thread_name_prefix="api")
        self._threads = threads
        self._busy: dict[futures.Future[None], Connection] = {}
        self._stopping = threading.Event()

    def serve(self) -> None:
        threading.Thread(target=self._make_room, name="api", daemon=True).start()
        super().serve()

    def _make_room(self) -> None:
        while not self._stopping.wait(PATIENCE_WHEN_FULL / 4):
            if (queued := len(self._busy) - self._threads) <= 0:
                continue
            stalled = [c for c in self._busy.copy().values() if c.stalled_for > PATIENCE_WHEN_FULL]
            dropped = heapq.nlargest(queued, stalled, key=lambda conn: conn.stalled_for)
            for conn in dropped:
                conn.interrupt()
            if dropped:
                LOG.warning(
                    "All %d threads are taken: dropped %d stalled clients, %s among them",
                    self._threads,
                    len(dropped),
                    dropped[0].remote_addr,
                )

    def process_conn(self, conn: Connection) -> None:
        work = self._workers.submit(self._converse, conn)
        self._busy[work] = conn
        work.add_done_callback(self._busy.pop)

    def _converse(self, conn: Connection) -> None:
        keep = False
        try:
            while conn.communicate():
                if keep := not self._lingers_for(conn):
                    break
        except OSError as error:
            LOG.debug("Lost the connection from %s: %s", conn.remote_addr, error)
        finally:
            (self.put_conn if keep else Connection.close)(conn)

    def _lingers_for(self, conn: Connection) -> bool:
        """A busy client keeps its thread, which spares each request two changes of thread."""
        spare = len(self._busy) < self._threads // 2 and not self._stopping.is_set()
        return spare and conn.speaks_within(LINGER)

    def stop(self) -> None:
        self._stopping.set()
        super().stop()
        # First wake those that wait for a request, and let those that have one answer it.
        for direction in (socket.SHUT_RD, socket.SHUT_RDWR):
            busy = self._busy.copy()
            for conn in busy.values():
                conn.interrupt(direction)
            futures.wait(busy, timeout=self.shutdown_timeout)
        self._workers.shutdown(wait=False, cancel_futures=True)

    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        LOG.log(level, "%s", msg, exc_info=traceback)


class _Tls(BuiltinSSLAdapter):
    def wrap(self, sock: socket.socket) -> tuple[ssl.SSLSocket, dict[str, Any]]:
        # cheroot shakes hands in its one accepting thread, where a silent client would stall all.
        wrapped = self.context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False)
        return wrapped, {"wsgi.url_scheme": "https", "HTTPS": "on"}


class Listener:
    # Whether `[api] share_port` applies.
    may_share = True
    # Whether `[api] enable_ssl_api` does.
    may_encrypt = True

    def __init__(self, app: WSGIApplication, host: str, port: int, conf: cfg.ConfigOpts) -> None:
        if conf.auth_strategy is None and not is_loopback(host):
            raise ConfigurationError(
                f"Will not listen on {host} until [DEFAULT] auth_strategy is set: choose "
                "keystone, http_basic, or noauth to let anybody who can connect do anything."
            )
        self._host = host
        shared = self.may_share and conf.api.share_port
        self._server = _Cheroot((host, port), app, conf.api.threads, shared)
        if self.may_encrypt and conf.api.enable_ssl_api:
            self._server.ssl_adapter = _tls(conf.api.cert_file, conf.api.key_file)
        self._thread = threading.Thread(target=self._server.serve, name="api", daemon=True)

    @property
    def port(self) -> int:
        return int(self._server.bind_addr[1])

    @property
    def url(self) -> str:
        scheme = "https" if self._server.ssl_adapter else "http"
        host = f"[{self._host}]" if ":" in self._host else self._host
        return f"{scheme}://{host}:{self.port}"

    def start(self) -> None:
        try:
            self._server.prepare()
        except OSError as error:
            raise ConfigurationError(f"Cannot listen on {self.url}: {error}") from None
        self._thread.start()

    def stop(self) -> None:
        """Lets the requests in flight finish."""
        if self._thread.is_alive():
            self._server.stop()
            self._thread.join()


class PlainListener(Listener):
    may_encrypt = False


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _tls(cert_file: str | None, key_file: str | None) -> _Tls:
    if not cert_file:
        raise ConfigurationError("[api] enable_ssl_api needs [api] cert_file.")
    try:
        return _Tls(cert_file, key_file or cert_file)
    except OSError as error:
        raise ConfigurationError(
            f"Cannot use {cert_file} and {key_file or cert_file} for TLS: {error}"
        ) from None
