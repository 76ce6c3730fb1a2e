"""One request's changes to one switch. Each is recorded before the switch sees it."""

import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial

from baremetal_ha.db.database import Database, Tx
from baremetal_ha.db.queries import operations
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.ports import SWITCH_LINKS
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.wiring import SwitchLink, Vlans, Wiring, moment_of
from baremetal_ha.networking.switch import Change
from baremetal_ha.networking.switch_file import Switch

LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rewiring:
    db: Database
    check_lease: Callable[[], None]
    switch: Switch
    node_uuid: str
    moment: str
    idle_vlan: int

    def update(self, wiring: Wiring) -> None:
        self.switch.admit(wiring)
        for link in self.db.read(partial(self._in_the_way, wiring)):
            self._undo(link)
        driver = self.switch.driver
        link = self._apply(driver.set_lag if wiring.members else driver.set_port, wiring)
        self.db.write(lambda tx: SWITCH_LINKS.update(tx, link, settled=True, earlier=[]))

    def undo(self, name: str) -> None:
        own = {"switch": self.switch.name, "name": name, "node_uuid": self.node_uuid}
        if link := self.db.read(partial(SWITCH_LINKS.find, **own)):
            self._undo(link)

    def _undo(self, link: SwitchLink) -> None:
        wiring, driver = Wiring.from_json(link.wiring), self.switch.driver
        idle = replace(wiring, vlans=Vlans(self.idle_vlan))
        link = self._apply(driver.delete_lag if wiring.members else driver.set_port, idle)
        if wiring.members:
            self.db.write(lambda tx: SWITCH_LINKS.delete(tx, link))
        else:
            free = {"settled": True, "earlier": [], "node_uuid": None}
            self.db.write(lambda tx: SWITCH_LINKS.update(tx, link, **free))

    def _in_the_way(self, wanted: Wiring, tx: Tx) -> list[SwitchLink]:
        """What has to be undone first, such as a LAG that one of the ports is in."""
        found = []
        for link in SWITCH_LINKS.select(tx, switch=self.switch.name):
            wiring = Wiring.from_json(link.wiring)
            shared = set(wiring.names) & set(wanted.names)
            if not shared or link.node_uuid is None:
                continue
            if link.node_uuid != self.node_uuid and NODES.count(tx, uuid=link.node_uuid):
                raise Conflict(f"{min(shared)} of switch {self.switch.name} is another node's.")
            if replace(wiring, vlans=wanted.vlans) != wanted:
                found.append(link)
        return found

    def _apply(self, send: Callable[[Change], None], wiring: Wiring) -> SwitchLink:
        link = self.db.write(partial(self._save_intent, wiring))
        self.check_lease()
        send(Change(wiring, [Vlans(**each) for each in link.earlier], self.idle_vlan))
        LOG.info(
            "Node %s: %s of switch %s is in VLANs %s",
            self.node_uuid,
            " ".join(wiring.names),
            self.switch.name,
            [wiring.vlans.native, *wiring.vlans.tagged],
        )
        return link

    def _save_intent(self, wiring: Wiring, tx: Tx) -> SwitchLink:
        node = NODES.get(tx, self.node_uuid)
        if moment_of(node, operations.provisioning(tx, node.uuid)) != self.moment:
            raise Conflict(f"The work on node {node.label} has moved on since this request.")
        place: JsonObject = {"switch": self.switch.name, "name": wiring.name}
        link = SWITCH_LINKS.find(tx, **place)
        intent: JsonObject = {"node_uuid": node.uuid, "wiring": wiring.to_json(), "settled": False}
        if link is None:
            return SWITCH_LINKS.insert(tx, SwitchLink(**place, **intent))
        last = link.wiring["vlans"]
        known = last in link.earlier or last == asdict(wiring.vlans)
        earlier = link.earlier if known else [*link.earlier, last]
        return SWITCH_LINKS.update(tx, link, **intent, earlier=earlier)
