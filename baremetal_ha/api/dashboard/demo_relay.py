"""Passes a visitor's orders to the demo's own process, which alone can carry them out."""

from typing import Final

import requests

from baremetal_ha.api.call import ApiCall, Response, ok
from baremetal_ha.api.routing import Controller, Route
from baremetal_ha.model.errors import Conflict, Unavailable

TIMEOUT: Final = 60


class DemoController(Controller):
    def __init__(self, url: str) -> None:
        super().__init__(Route("GET", self._relay), Route("POST", self._relay))
        self._url = url

    def _relay(self, call: ApiCall) -> Response:
        method = "POST" if call.request.method == "POST" else "GET"
        try:
            answer = requests.request(method, self._url, json=call.body, timeout=TIMEOUT)
            body = answer.json()
        except requests.RequestException:
            raise Unavailable("The demo's controls do not answer.") from None
        if not answer.ok:
            raise Conflict(body["message"])
        return ok(body)
