"""The segments, hosts and links that are missing, and the requests that add them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from baremetal_ha.api.bulk.client import label
from baremetal_ha.cli.client import Client, Refused
from baremetal_ha.cli.progress import ProgressLines
from baremetal_ha.cli.protect.cloud import Cloud
from baremetal_ha.model.power import Power


class Plan:
    def __init__(
        self, cloud: Cloud, segments: Mapping[str, str], nodes: Mapping[str, str], method: str
    ) -> None:
        """`segments` are those that hosts are to join, and `nodes` the machines of the hosts."""
        self._cloud, self._segments, self._method = cloud, segments, method
        self._identified = cloud.identified
        self._holders = {host["node_uuid"]: host for host in cloud.hosts.values()}
        self.links = {host: node for host, node in nodes.items() if self._is_due(host, node)}

    def _is_due(self, name: str, node_uuid: str) -> bool:
        cloud, holder = self._cloud, self._holders.get(node_uuid)
        host, in_nova = cloud.hosts.get(name, {}), cloud.in_nova[name]
        if host.get("node_uuid") == node_uuid or in_nova["link_removed"]:
            return False
        # Only a monitor's word undoes a link, and only one that nothing has proved.
        in_the_way = [each for each in (host, holder) if each and each["node_uuid"]]
        if any(each["link_proof"] or name not in self._identified for each in in_the_way):
            return False
        return bool(in_nova["up"] and cloud.nodes[node_uuid]["power_state"] == Power.ON)

    def sentences(self) -> Iterator[str]:
        joining = defaultdict[str, list[str]](list)
        for host, segment in self._segments.items():
            joining[segment].append(host)
        for segment, hosts in sorted(joining.items()):
            if segment not in self._cloud.segments:
                yield f"Create segment {segment}, with recovery method {self._method}."
            yield f"Add to segment {segment}: {', '.join(hosts)}."
        for host, node in sorted(self.links.items()):
            why = "its monitor's identity" if host in self._identified else "its name"
            old = self._cloud.hosts.get(host, {})
            instead = (
                f", instead of {old['node_name'] or 'its node'}" if old.get("node_uuid") else ""
            )
            known_as = f"{label(self._cloud.nodes[node])} ({self._cloud.bmc(node)})"
            yield f"Link host {host} to node {known_as}, by {why}{instead}."

    def carry_out(self, api: Client) -> dict[str, str]:
        """Return what was refused, by the host. The other hosts go on."""
        uuids = {name: segment["uuid"] for name, segment in self._cloud.segments.items()}
        for name in sorted(set(self._segments.values()) - uuids.keys()):
            segment = {"name": name, "service_type": "compute", "recovery_method": self._method}
            uuids[name] = api.call("POST", "segments", body={"segment": segment})["segment"]["uuid"]
        refusals, progress = {}, ProgressLines()
        hosts = sorted(self._segments.keys() | self.links.keys())
        for done, name in enumerate(hosts, 1):
            try:
                if name in self._segments:
                    host = {"name": name, "type": "COMPUTE", "control_attributes": "SSH"}
                    segment_uuid = uuids[self._segments[name]]
                    api.call("POST", "segments", segment_uuid, "hosts", body={"host": host})
                self._link(api, name)
            except Refused as refusal:
                if refusal.status not in (400, 404, 409):
                    raise
                refusals[name] = str(refusal)
            if done < len(hosts):
                progress("hosts", done, len(hosts))
        return refusals

    def _link(self, api: Client, name: str) -> None:
        # The service links a new host to the node of its name, which may be another host's.
        host, wanted = api.get("hosts", name)["host"], self.links.get(name)
        others = {node for other, node in self._identified.items() if other != name}
        if host["node_uuid"] not in (None, wanted) and (wanted or host["node_uuid"] in others):
            api.call("DELETE", "hosts", name, "link")
        if wanted in (None, host["node_uuid"]):
            return
        body = {"link": {"node": wanted}}
        try:
            api.call("PUT", "hosts", name, "link", body=body)
        except Refused as refusal:
            if refusal.status != 409 or name not in self._identified:
                raise
            for holder in api.every("hosts"):
                if holder["node_uuid"] == wanted and not holder["link_proof"]:
                    api.call("DELETE", "hosts", holder["uuid"], "link")
            api.call("PUT", "hosts", name, "link", body=body)
