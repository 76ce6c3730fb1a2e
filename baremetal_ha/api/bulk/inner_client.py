"""Sends requests to the API within its own process, as the caller of the present one."""

import json
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import BoundedSemaphore
from typing import Any, Final
from urllib.parse import quote, urlencode

import webob

from baremetal_ha.api.admission import Refusal
from baremetal_ha.api.app import APPLICATION
from baremetal_ha.api.bulk.client import BAREMETAL, ApiClient, Refused, complaint_in
from baremetal_ha.api.call import ApiCall
from baremetal_ha.model.audit import REASON_HEADER
from baremetal_ha.model.errors import Unavailable
from baremetal_ha.model.json import JsonObject

AT_ONCE: Final = 4
# How often one request waits for the caller's rate limit.
_MOST_WAITS: Final = 10
_PASSED_ON: Final = ("Authorization", "X-Auth-Token", "X-Service-Token", REASON_HEADER)


class InnerClient(ApiClient):
    """Each request is authenticated, checked against policy and audited as any other is."""

    def __init__(self, request: webob.Request, thread: ThreadPoolExecutor) -> None:
        self._outer, self._thread = request, thread

    def call(
        self,
        method: str,
        *path: str,
        body: object = None,
        query: Mapping[str, Any] | None = None,
    ) -> JsonObject:
        url = "/".join(["/v1", *(quote(part, safe="") for part in path)])
        content = b"" if body is None else json.dumps(body).encode()
        for _ in range(_MOST_WAITS):
            response = self._send(method, f"{url}?{urlencode(query or {})}", content)
            if response.status_code != 429:
                break
            time.sleep(int(response.headers["Retry-After"]))
        answer: JsonObject = json.loads(response.body or b"{}")
        if response.status_code >= 300:
            raise Refused(complaint_in(answer), response.status_code)
        return answer

    def _send(self, method: str, url: str, content: bytes) -> webob.Response:
        outer = self._outer
        headers = {name: outer.headers[name] for name in _PASSED_ON if name in outer.headers}
        origin: dict[str, Any] = {"REMOTE_ADDR": outer.remote_addr}
        request = webob.Request.blank(
            url,
            origin,
            method=method,
            body=content,
            headers=headers | {"OpenStack-API-Version": BAREMETAL},
        )
        # pecan keeps a request's state by its thread, so this one needs another.
        return self._thread.submit(request.get_response, outer.environ[APPLICATION]).result()


class InnerClients:
    """Each holds a thread of the API for long, so only a few exist at a time."""

    def __init__(self) -> None:
        self._slots = BoundedSemaphore(AT_ONCE)

    @contextmanager
    def of(self, call: ApiCall) -> Iterator[InnerClient]:
        if not self._slots.acquire(blocking=False):
            raise Unavailable(f"{AT_ONCE} other such requests are under way. Try again.")
        try:
            with ThreadPoolExecutor(1, thread_name_prefix="api-inner") as thread:
                yield InnerClient(call.request, thread)
        except Refused as refusal:
            raise Refusal(refusal.status, str(refusal)) from None
        finally:
            self._slots.release()
