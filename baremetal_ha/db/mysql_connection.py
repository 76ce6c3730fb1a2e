"""PyMySQL's connection, without the 35 ms and 0.7 MB that it spends on CAs that it never uses."""

import ssl
from functools import cache
from typing import Any

import pymysql


class MysqlConnection(pymysql.Connection):
    def _create_ssl_ctx(self, settings: Any) -> Any:
        # With no TLS setting in the URL, the library takes TLS if it is offered, unverified.
        return super()._create_ssl_ctx(settings) if settings else _unverified()  # type: ignore[misc]


@cache
def _unverified() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
