"""The table with which the command ends: each host, and what is left to do for it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Final

from baremetal_ha.api.bulk.client import label
from baremetal_ha.cli.client import Client
from baremetal_ha.cli.output import complain, harmless, table
from baremetal_ha.cli.protect.cloud import Cloud
from baremetal_ha.model.errors import Error
from baremetal_ha.model.explanation import command, sentence
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.power import Power
from baremetal_ha.model.segment import ProtectionState

_HEADINGS: Final = ("Host", "Segment", "BMC", "Link", "Storage", "Fits", "Left to do")


class Report:
    def __init__(
        self, api: Client, cloud: Cloud, nodes: Mapping[str, str], refusals: Mapping[str, str]
    ) -> None:
        """`nodes` are the machines that were found for the hosts, whether linked or not."""
        self._api, self._cloud, self._nodes, self._refusals = api, cloud, nodes, refusals
        self._forecasts: dict[str, JsonObject] = {}
        self._settings: dict[str, JsonObject] = {}

    def rows(self, names: Collection[str]) -> list[JsonObject]:
        members = [self._cloud.hosts[name] for name in names if name in self._cloud.hosts]
        for uuid in {host["segment_uuid"] for host in members}:
            self._settings[uuid] = self._api.get("segments", uuid, "settings")["settings"]
            try:
                capacity = self._api.get("segments", uuid, "capacity")["capacity"]
            except Error as error:
                complain(f"Cannot tell whether the servers would fit. {error}")
            else:
                self._forecasts |= {each["host"]: each for each in capacity["hosts"]}
        return [self._row(name) for name in sorted(names)]

    def _row(self, name: str) -> JsonObject:
        host, monitor = self._cloud.hosts.get(name, {}), self._cloud.monitors.get(name, {})
        node = host.get("node_uuid") or self._nodes.get(name)
        obstacles = list(self._obstacles(name, host))
        return {
            "host": name,
            "segment": host.get("segment_name"),
            "node_uuid": node,
            "bmc": self._cloud.bmc(node) if node else None,
            "linked": bool(host.get("node_uuid")),
            "link_proof": host.get("link_proof"),
            "storage": host.get("storage") or monitor.get("storage") or host.get("storage_seen"),
            "servers": self._cloud.in_nova[name]["servers"],
            "fits": self._forecasts.get(name, {}).get("fits"),
            "protected": not obstacles,
            "to_do": obstacles or list(self._improvements(name, host, monitor)),
        }

    def _obstacles(self, name: str, host: JsonObject) -> Iterator[str]:
        """Why a failure of the host would not be recovered."""
        if name in self._refusals or not host:
            yield self._refusals.get(name, "It is in no segment.")
            return
        if not host["node_uuid"]:
            yield self._why_unlinked(name)
        elif host["standing"] != ProtectionState.PROTECTED:
            yield sentence(host["standing_reason"] or f"It is {host['standing']}")
        segment, settings = host["segment_name"], self._settings[host["segment_uuid"]]
        if not self._cloud.segments[segment]["enabled"]:
            yield f"Segment {segment} is disabled."
        if settings["observe"] or settings["paused"]:
            yield f"Segment {segment} {'is paused' if settings['paused'] else 'only observes'}."

    def _why_unlinked(self, name: str) -> str:
        in_nova, node = self._cloud.in_nova[name], self._cloud.nodes.get(self._nodes.get(name, ""))
        link = f"{command('baremetal-ha host link', name)} {label(node) if node else 'NODE'}"
        if node is None:
            return f"No BMC is known to be its own. List one, install the monitor, or run `{link}`."
        if in_nova["link_removed"]:
            return f"Its link was removed. To restore it, run `{link}`."
        if node["power_state"] is None:
            reason = node["last_error"] or "Its BMC has not been read"
            return f"{sentence(reason)} Mend that, and run this command again."
        if node["power_state"] != Power.ON or not in_nova["up"]:
            state = "Its BMC reads off" if in_nova["up"] else "Nova does not see it as up"
            return f"{state}. Run this command again once the host runs, or correct its BMC."
        return f"Another host is linked to node {label(node)}. Unlink that one, and run `{link}`."

    def _improvements(self, name: str, host: JsonObject, monitor: JsonObject) -> Iterator[str]:
        if not monitor:
            yield "Install the monitor."
        elif monitor["state"] != "beating":
            yield f"Start its monitor, which is {monitor['state']}."
        elif not host["link_proof"]:
            test = command("baremetal-ha host fence-test", name)
            yield f"Its BMC does not give its monitor's identity. Check it, and run `{test}`."
        if host["node_name"] != name and host["node_name"] in self._cloud.in_nova:
            yield f"Rename its node, which has the name of host {host['node_name']}."
        if stranded := self._forecasts.get(name, {}).get("stranded"):
            more = f", like {len(stranded) - 1} more," if stranded[1:] else ""
            yield f"Server {stranded[0]['name']}{more} would not move: {stranded[0]['reason']}."


def drawn(rows: Sequence[JsonObject]) -> str:
    def cells(row: JsonObject) -> list[str]:
        link = "none" if not row["linked"] else "proved" if row["link_proof"] else "unverified"
        fits = {True: "yes", False: "no", None: "unknown"}[row["fits"]]
        texts = (row["host"], row["segment"], row["bmc"], link, row["storage"] or "unknown", fits)
        return [harmless(text or "") for text in (*texts, " ".join(row["to_do"]) or "nothing")]

    return table(_HEADINGS, map(cells, rows))
