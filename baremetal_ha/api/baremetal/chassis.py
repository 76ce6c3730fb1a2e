from typing import Final

from baremetal_ha.api.baremetal.crud import RecordsController
from baremetal_ha.api.listing import Listing
from baremetal_ha.api.resource import Resource
from baremetal_ha.api.routing import Controller
from baremetal_ha.inventory.records import ChassisRecords
from baremetal_ha.model.node import Chassis
from baremetal_ha.schemas.fields import Field, Write
from baremetal_ha.schemas.records import EVERY_RECORD, links_to
from baremetal_ha.schemas.types import Links, Nullable, Text

CHASSIS: Final = Resource(
    Chassis,
    *EVERY_RECORD,
    Field("description", Nullable(Text()), write=Write.ALWAYS, brief=True),
    Field("nodes", Links(), read=links_to("chassis", "nodes")),
    path="chassis",
    update_policy="baremetal:chassis:update",
)


def chassis(store: ChassisRecords, nodes: Controller) -> Controller:
    return RecordsController(Listing(CHASSIS, "chassis"), store, with_detail=True, nodes=nodes)
