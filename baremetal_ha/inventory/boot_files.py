"""What a booting machine may read. It all comes from the database, so any host can serve it."""

import hmac
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from oslo_utils import netutils

from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.conductor import unknown_machines
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import machines
from baremetal_ha.db.queries.nodes import NODES, VOLUME_CONNECTORS, VOLUME_TARGETS
from baremetal_ha.db.queries.ports import PORTS
from baremetal_ha.drivers.boot import iscsi, scripts
from baremetal_ha.drivers.boot.addresses import files_url
from baremetal_ha.drivers.boot.media import open_file
from baremetal_ha.drivers.boot.plan import (
    BOOT_PLAN,
    FIRMWARE,
    FIRMWARE_PLAN,
    IMAGE,
    IMAGE_PLAN,
    ISO,
    KERNEL,
    RAMDISK,
    Plan,
    media_plan_key,
    stored_plan,
)
from baremetal_ha.images.cache import Cached
from baremetal_ha.model.errors import NotFound
from baremetal_ha.model.identity import Identity, real_uuid
from baremetal_ha.model.node import Node
from baremetal_ha.model.states import State


class BootFiles:
    def __init__(self, runtime: Runtime) -> None:
        self._db = runtime.db
        self._conf = runtime.conf

    def ipxe_script(self, macs: Sequence[str], system_uuid: str | None) -> str:
        """For a machine with these addresses, of which the first is the one that it boots by."""
        node, plan = self._db.read(lambda tx: self._booting(tx, macs))
        if node is None and (reported := real_uuid(system_uuid)):
            node, plan = self._db.read(lambda tx: _inspected_without_port(tx, reported))
        if node is None and not self._conf.pxe.ipxe_fallback_script:
            unknown_machines.note_network_boot(self._db, macs)
        if node is None or (plan is None and node.provision_state is State.INSPECT_WAIT):
            fallback = self._conf.pxe.ipxe_fallback_script
            return Path(fallback).read_text("utf-8-sig") if fallback else scripts.IPXE_LEAVE
        if plan is None:
            return scripts.IPXE_LEAVE
        if plan.from_volumes:
            return self._db.read(lambda tx: _volumes_script(tx, node))
        if ISO in plan.files:
            return scripts.ipxe_iso(plan.url(self._conf, node, ISO))
        kernel, ramdisk = (plan.url(self._conf, node, name) for name in (KERNEL, RAMDISK))
        return scripts.ipxe_kernel(kernel, ramdisk, plan.parameters)

    def grub_start(self) -> str:
        return scripts.grub_start(f"{self._grub_root()}/grub")

    def grub_script(self, mac: str) -> str:
        node, plan = self._db.read(lambda tx: self._booting(tx, [mac]))
        if node is None and netutils.is_valid_mac(mac):
            unknown_machines.note_network_boot(self._db, [mac])
        if node is None or plan is None or KERNEL not in plan.files:
            raise NotFound("No node with that address is to boot from the network.")
        root = self._grub_root()
        kernel, ramdisk = (f"{root}/{plan.path(node, name)}" for name in (KERNEL, RAMDISK))
        return scripts.grub(kernel, ramdisk, plan.parameters, network=True)

    def open(self, node_uuid: str, signature: str, name: str) -> Cached:
        node = self._db.read(lambda tx: NODES.find(tx, uuid=node_uuid))
        key = media_plan_key(name) if name.startswith("media-") else BOOT_PLAN
        key = FIRMWARE_PLAN if name.startswith(FIRMWARE) else key
        plan = node and stored_plan(node, IMAGE_PLAN if name == IMAGE else key)
        if not (node and plan and hmac.compare_digest(signature, plan.signature(name))):
            raise NotFound("There is no such file, or it is no longer offered.")
        return open_file(self._conf, node, plan, name)

    def _grub_root(self) -> str:
        url = urlsplit(files_url(self._conf))
        return f"({url.scheme},{url.netloc.removesuffix(':80')}){url.path}"

    def _booting(self, tx: Tx, macs: Sequence[str]) -> tuple[Node | None, Plan | None]:
        ports = sorted(PORTS.select(tx, address=list(macs)), key=lambda p: macs.index(p.address))
        if not ports:
            return None, None
        node = NODES.get(tx, ports[0].node_uuid)
        plan = stored_plan(node)
        may_boot = any(port.pxe_enabled for port in ports if port.node_uuid == node.uuid)
        offered = plan and plan.by_network and plan.offers_something
        return node, plan if offered and may_boot else None


def _inspected_without_port(tx: Tx, system_uuid: str) -> tuple[Node | None, Plan | None]:
    """IPMI lists no MAC address, so until inspection such a machine is known only by its UUID."""
    keys = Identity(uuid=system_uuid).uuid_keys()
    found = [
        node
        for node in NODES.select(tx, provision_state=[State.INSPECTING, State.INSPECT_WAIT])
        if keys & machines.of_node(tx, node).signs().uuids
        and not PORTS.count(tx, node_uuid=node.uuid)
    ]
    plan = stored_plan(found[0]) if len(found) == 1 else None
    return (found[0], plan) if plan and plan.by_network and plan.offers_something else (None, None)


def _volumes_script(tx: Tx, node: Node) -> str:
    disks = iscsi.disks(VOLUME_TARGETS.select(tx, node_uuid=node.uuid))
    initiators = VOLUME_CONNECTORS.select(tx, node_uuid=node.uuid, type="iqn")
    initiator = initiators[0].connector_id if initiators else None
    return scripts.ipxe_volumes(initiator, disks) if disks else scripts.IPXE_LEAVE
