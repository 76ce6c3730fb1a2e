"""Listens to a BMC's server-sent events. An event is only a hint to read the parts again."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Final

from requests.utils import requote_uri

from baremetal_ha.drivers.redfish import plain_get
from baremetal_ha.drivers.redfish.bmc import Bmc
from baremetal_ha.drivers.redfish.client import Client
from baremetal_ha.drivers.redfish.documents import text
from baremetal_ha.drivers.redfish.transport import local_path

# Every event has this, and no metric report or comment does.
_MARK: Final = b'"MessageId"'


def listener(bmc: Bmc) -> Callable[[Callable[[], None]], Awaitable[None]] | None:
    """None if the BMC has no stream, or only a proxy or the address guard may lead to it."""
    service = bmc.follow(bmc.root, "EventService")
    path = text(service, "ServerSentEventUri", limit=2000)
    client = bmc.direct_client
    if not (path and client) or service.get("ServiceEnabled") is False:
        return None
    return partial(_listen, client, requote_uri(local_path(path)))


async def _listen(client: Client, path: str, heard: Callable[[], None]) -> None:
    # It never logs in, so it cannot lock the account by which a host is fenced.
    if (headers := client.login_headers) is not None:
        wanted = {**headers, "Accept": "text/event-stream", "Connection": "keep-alive"}
        await plain_get.get(client.service, path, wanted, partial(_Stream, heard))


class _Stream(plain_get.Answer):
    def __init__(self, heard: Callable[[], None]) -> None:
        super().__init__()
        self._heard, self._tail = heard, b""

    def on_body(self, chunk: bytes) -> None:
        # A refusal's body has the mark too.
        if self.status == 200 and _MARK in self._tail + chunk:
            self._heard()
        self._tail = (self._tail + chunk)[1 - len(_MARK) :]
