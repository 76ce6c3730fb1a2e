"""The records that the service has already, read once."""

from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from typing import Final

from baremetal_ha import conf
from baremetal_ha.api.bulk.client import ApiClient, label
from baremetal_ha.api.bulk.enroll.bmcs import Bmc, Holders, bmc_of
from baremetal_ha.api.bulk.enroll.entries import Kind
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject

UNIQUE: Final = {
    Kind.CHASSIS: ("uuid",),
    Kind.NODE: ("uuid", "name", "instance_uuid"),
    Kind.PORTGROUP: ("uuid", "name", "address"),
    Kind.PORT: ("uuid", "name", "address"),
}
_ALSO_READ: Final = {
    Kind.CHASSIS: (),
    Kind.NODE: ("driver", "driver_info", "parent_node"),
    Kind.PORTGROUP: ("node_uuid",),
    Kind.PORT: ("node_uuid", "portgroup_uuid"),
}


def called(kind: Kind, record: JsonObject) -> str:
    return f"the enrolled {kind.noun} {label(record)}"


class Enrolled:
    def __init__(self, api: ApiClient, defaults: conf.Config | None = None) -> None:
        self._api = api
        self.defaults = defaults or conf.load()
        self._records: dict[Kind, list[JsonObject]] = {}
        self._indexes: dict[tuple[Kind, str], dict[str, list[JsonObject]]] = {}

    def records(self, kind: Kind) -> list[JsonObject]:
        if kind not in self._records:
            query = {"include_children": "true"} if kind is Kind.NODE else {}
            fields = ",".join((*UNIQUE[kind], *_ALSO_READ[kind]))
            self._records[kind] = self._api.every(kind, fields=fields, **query)
        return self._records[kind]

    def having(self, kind: Kind, field: str, value: object) -> list[JsonObject]:
        if (kind, field) not in self._indexes:
            index = self._indexes[kind, field] = defaultdict(list)
            for record in self.records(kind):
                index[str(record[field])].append(record)
        text = str(value) if field == "name" else str(value).lower()
        return self._indexes[kind, field].get(text, []) if value else []

    def at(self, bmc: Bmc | None) -> list[JsonObject]:
        """The nodes that have this BMC, less the children that share their parent's."""
        uuids = self._bmcs.of(bmc) if bmc else []
        nodes = [node for uuid in uuids for node in self.having(Kind.NODE, "uuid", uuid)]
        return [node for node in nodes if node["parent_node"] not in uuids]

    @cached_property
    def _bmcs(self) -> Holders:
        holders = Holders()
        for node in self.records(Kind.NODE):
            with suppress(Invalid):
                if bmc := bmc_of(node, self.defaults):
                    holders.add(bmc, node["uuid"])
        return holders
