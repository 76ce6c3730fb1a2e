"""One listening socket, as the configuration describes it."""

import ipaddress
import resource
import socket
import ssl
from wsgiref.types import WSGIApplication

from oslo_config import cfg

from baremetal_ha.api.body import LIMITS
from baremetal_ha.api.httpd.connections import Server
from baremetal_ha.model.errors import ConfigurationError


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
        self._app, self._host, self.port, self._options = app, host, port, conf.api
        self._encrypts = self.may_encrypt and conf.api.enable_ssl_api
        self._tls = self._load_certificate()
        self._server: Server | None = None

    @property
    def url(self) -> str:
        host = f"[{self._host}]" if ":" in self._host else self._host
        return f"{'https' if self._encrypts else 'http'}://{host}:{self.port}"

    def start(self) -> None:
        options = self._options
        try:
            listening = self._listen()
        except OSError as error:
            raise ConfigurationError(f"Cannot listen on {self.url}: {error}") from None
        self.port = listening.getsockname()[1]
        # A process has up to four ports, and a download takes two descriptors. The rest are
        # kept for the database, the BMCs and Nova.
        descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._server = Server(
            self._app,
            listening,
            threads=options.threads,
            connections=min(options.max_connections, descriptors // 8),
            largest_body=1024 * max(options[limit] for limit in LIMITS),
            tls=self._tls,
        )

    def reload(self) -> None:
        if self._server:
            self._server.tls = self._load_certificate()

    def stop(self) -> None:
        if self._server:
            self._server.stop()

    def _listen(self) -> socket.socket:
        found = socket.getaddrinfo(self._host, self.port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        return socket.create_server(
            address,
            family=family,
            backlog=socket.SOMAXCONN,
            reuse_port=self.may_share and self._options.share_port and self.port != 0,
            dualstack_ipv6=self._host == "::",
        )

    def _load_certificate(self) -> ssl.SSLContext | None:
        if not self._encrypts:
            return None
        if not (cert_file := self._options.cert_file):
            raise ConfigurationError("[api] enable_ssl_api needs [api] cert_file.")
        key_file = self._options.key_file or cert_file
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            context.load_cert_chain(cert_file, key_file)
        except OSError as error:
            raise ConfigurationError(
                f"Cannot use {cert_file} and {key_file} for TLS: {error}"
            ) from None
        return context


class PlainListener(Listener):
    may_encrypt = False


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
