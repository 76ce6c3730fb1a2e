"""Volume connectors and targets."""

from typing import Final, TypeVar

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.nodes import VOLUME_CONNECTORS, VOLUME_TARGETS
from baremetal_ha.inventory import cloud_access
from baremetal_ha.inventory.node_parts import NodeParts
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import Power
from baremetal_ha.model.record import NodePart
from baremetal_ha.model.requests import Edit
from baremetal_ha.model.states import State
from baremetal_ha.model.volume import VolumeConnector, VolumeTarget

V = TypeVar("V", bound=NodePart)
OUT_OF_SERVICE: Final = (State.ENROLL, State.MANAGEABLE, State.ADOPT_FAILED)


class _Volumes(NodeParts[V]):
    rules = "baremetal:volume"

    def check_update(self, node: Node, part: V, changes: JsonObject) -> None:
        self._require_off("update", node)

    def check_delete(self, tx: Tx, node: Node, part: V) -> None:
        if node.provision_state not in OUT_OF_SERVICE:
            self._require_off("deletion", node)

    def _require_off(self, action: str, node: Node) -> None:
        if node.power_state is not Power.OFF:
            # Tempest matches the words up to the node's name.
            raise Invalid(
                f'The requested action "{self.rows.noun} {action}" can not be performed on node '
                f"{node.label}, which may be using the volume. Power the node off first."
            )


class VolumeConnectors(_Volumes[VolumeConnector]):
    rows = VOLUME_CONNECTORS


class VolumeTargets(_Volumes[VolumeTarget]):
    rows = VOLUME_TARGETS

    def create(self, caller: Caller, values: JsonObject) -> VolumeTarget:
        cloud_access.check_volume(self.runtime.conf, caller, values.get("volume_id"))
        return super().create(caller, values)

    def update(self, caller: Caller, ident: str, edit: Edit[VolumeTarget]) -> VolumeTarget:
        if "volume_id" in edit.touched:
            changes = edit.changes(self.get(caller, ident))
            cloud_access.check_volume(self.runtime.conf, caller, changes.get("volume_id"))
        return super().update(caller, ident, edit)
