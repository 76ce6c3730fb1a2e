"""Passes requests on to a real Nova, with the simulator's switches for spoiling them."""

import threading
import time

import requests

from baremetal_ha.sim.cloud.web import Fault, Reply, WebServer


class Gateway:
    def __init__(self, nova_url):
        self._nova = nova_url.removesuffix("/v2.1")
        self._web = WebServer(0, self._pass_on)
        self._expired = set()
        self.url = f"http://127.0.0.1:{self._web.server_port}/v2.1"
        self.faults = self._web.faults
        # Has Nova cut its lists as if [api] max_limit were this low.
        self.page_size = None
        # When each action on a server, such as evacuate, was last asked for.
        self.asked_at = {}
        threading.Thread(target=self._web.serve_forever, args=(0.05,), daemon=True).start()

    def spoil(self, match, **how):
        self.faults.append(fault := Fault(match, **how))
        return fault

    def requests(self, match=""):
        return list(filter(Fault(match).applies_to, self._web.requests[:]))

    def expire_tokens(self):
        """Nova caches a revoked token's validity for minutes, so these reach it garbled."""
        self._expired |= {seen.headers.get("x-auth-token") for seen in self.requests()}

    def stop(self):
        self._web.closing.set()
        self._web.shutdown()
        self._web.server_close()

    def _pass_on(self, request):
        self.asked_at[request.action] = time.time()
        headers = {k: v for k, v in request.headers.items() if k != "content-length"}
        if headers.get("x-auth-token", "none") in self._expired:
            headers["x-auth-token"] = "expired"
        paged = self.page_size and request.path.endswith(("/servers/detail", "/os-migrations"))
        answer = requests.request(
            request.method,
            self._nova + request.path,
            params=request.query | ({"limit": self.page_size} if paged else {}),
            headers=headers,
            json=request.body or None,
            timeout=120,
        )
        versions = {k: v for k, v in answer.headers.items() if "openstack" in k.lower()}
        has_body = answer.content and "json" in answer.headers.get("Content-Type", "")
        return Reply(answer.json() if has_body else None, answer.status_code, versions)
