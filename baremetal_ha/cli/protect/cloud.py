"""What both APIs say of the hosts and their machines, at one moment."""

from contextlib import suppress
from functools import cached_property
from typing import Final

from baremetal_ha import conf
from baremetal_ha.api.bulk.enroll.bmcs import bmc_of
from baremetal_ha.cli.site import Site
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject

_NODE_FIELDS: Final = "uuid,name,driver,driver_info,provision_state,power_state,last_error"


class Cloud:
    def __init__(self, site: Site) -> None:
        api = site.instance_ha
        self.in_nova: dict[str, JsonObject] = {
            host["name"]: host for host in api.get("compute_hosts")["compute_hosts"]
        }
        self.segments = {segment["name"]: segment for segment in api.every("segments")}
        self.hosts = {host["name"]: host for host in api.every("hosts")}
        self.monitors = {monitor["host"]: monitor for monitor in api.every("monitors")}
        nodes = site.baremetal.every("nodes", fields=_NODE_FIELDS, include_children="true")
        self.nodes = {node["uuid"]: node for node in nodes}

    @property
    def identified(self) -> dict[str, str]:
        """The node whose BMC gives the identity that each host's monitor does.

        A host whose monitor no longer beats may have moved to another machine.
        """
        return {
            host: monitor["node_uuid"]
            for host, monitor in self.monitors.items()
            if monitor["node_uuid"] in self.nodes and host in self.in_nova
            if monitor["state"] == "beating"
        }

    def bmc(self, node_uuid: str) -> str:
        with suppress(Invalid, KeyError):
            if bmc := bmc_of(self.nodes[node_uuid], self._defaults):
                return bmc.name
        return ""

    @cached_property
    def _defaults(self) -> conf.Config:
        return conf.load()
