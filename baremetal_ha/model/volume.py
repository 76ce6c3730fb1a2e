from dataclasses import dataclass, field

from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.record import NodePart


@dataclass(frozen=True, kw_only=True)
class VolumeConnector(NodePart):
    type: str
    connector_id: str
    extra: JsonObject = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class VolumeTarget(NodePart):
    volume_type: str
    volume_id: str
    boot_index: int
    properties: JsonObject = field(default_factory=dict, repr=False)
    extra: JsonObject = field(default_factory=dict)
