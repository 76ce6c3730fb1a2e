"""Asks a node's conductor for what needs the BMC's answer now."""

from contextlib import nullcontext
from functools import partial
from typing import Any, Final

from baremetal_ha.cluster.conductors import ConductorClient
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.db.audit import journal
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.images.sources import is_web_url
from baremetal_ha.images.store import ImageStore
from baremetal_ha.inventory.access import NodeAccess
from baremetal_ha.inventory.project_addresses import is_guarded
from baremetal_ha.inventory.running_servers import FORCE, RunningServers, how_to_force
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import Invalid, Unavailable
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.policy.enforcer import Policy

# The conductor's method, and its policy rule.
_READS: Final = {
    "boot_device": "get_boot_device",
    "supported_boot_devices": "get_boot_device",
    "indicators": "get_indicator_state",
    "indicator_state": "get_indicator_state",
    "console": "get_console",
    "virtual_media": "vmedia:get",
    "passthru_methods": "vendor_passthru",
}
_WRITES: Final = {
    "set_boot_device": "set_boot_device",
    "set_indicator_state": "set_indicator_state",
    "set_console": "set_console_state",
    "insert_media": "vmedia:attach",
    "eject_media": "vmedia:detach",
}


class NodeManagement:
    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        self._access = NodeAccess(runtime, policy)
        self._conductors = ConductorClient(runtime)
        self._conf = runtime.conf
        self._db = runtime.db
        self._policy = policy
        self._drivers = Drivers(runtime)
        self._servers = RunningServers(runtime)

    def ask(self, caller: Caller, ident: str, method: str, /, **arguments: Any) -> Any:
        node = self._access.get(caller, ident, f"baremetal:node:{_READS[method]}")
        return self._conductors.call(node, method, **arguments)

    def order(self, caller: Caller, ident: str, method: str, /, **arguments: Any) -> Any:
        node = self._access.get_unreserved(caller, ident, f"baremetal:node:{_WRITES[method]}")
        return self._send(node, method, **arguments)

    def inject_nmi(self, caller: Caller, ident: str, *, forced: bool) -> None:
        rules = ("baremetal:node:inject_nmi", *[FORCE] * forced)
        node = self._access.get_unreserved(caller, ident, *rules)
        how = how_to_force(node, "management/inject_nmi", "nmi")
        with self._servers.disturbing(node, "send an NMI to", how, forced=forced):
            self._send(node, "inject_nmi")

    def passthru(
        self, caller: Caller, ident: str, name: str, http_method: str, arguments: JsonObject
    ) -> Any:
        node = self._access.get_unreserved(caller, ident, "baremetal:node:vendor_passthru")
        method = self._drivers.bind(node).vendor.methods().get(name)
        risky = method is not None and method.may_stop_machine(http_method, arguments)
        with self._servers.disturbing(node, f"call '{name}' on") if risky else nullcontext():
            send = self._conductors.call if http_method == "GET" and not risky else self._send
            return send(node, "passthru", name=name, http_method=http_method, arguments=arguments)

    def insert_media(
        self, caller: Caller, ident: str, media_type: str, url: str, *, keep_copy: bool
    ) -> None:
        copy = None
        if keep_copy:
            node = self._access.get(caller, ident, f"baremetal:node:{_WRITES['insert_media']}")
            if not is_web_url(url):
                raise Invalid("With image_download_source 'local', image_url must be http(s).")
            self._conductors.call(node, "virtual_media")  # no download for a BMC without any
            # The image is fetched here, because a large one would time the call out.
            guarded = is_guarded(self._policy, caller, node)
            store = ImageStore(self._conf, [url.strip()] if guarded else ())
            copy = store.fetch_file(store.sources.check(url, "image_url")).to_json()
        self.order(caller, ident, "insert_media", media_type=media_type, url=url, copy=copy)

    def _send(self, node: Node, method: str, /, **arguments: Any) -> Any:
        """Such a command changes no row, so the audit is told of it here."""
        note = partial(journal.command, node=vars(node), name=method, arguments=arguments)
        try:
            answer = self._conductors.call(node, method, **arguments)
        except Unavailable as error:
            self._db.write(partial(note, outcome=f"It may not have been carried out. {error}"))
            raise
        self._db.write(partial(note, outcome=None))
        return answer
