from typing import Final

from baremetal_ha.db.rows import Rows
from baremetal_ha.db.tables.volumes import volume_connectors, volume_targets
from baremetal_ha.model.volume import VolumeConnector, VolumeTarget

VOLUME_CONNECTORS: Final = Rows(volume_connectors, VolumeConnector, "volume connector")
VOLUME_TARGETS: Final = Rows(volume_targets, VolumeTarget, "volume target")
