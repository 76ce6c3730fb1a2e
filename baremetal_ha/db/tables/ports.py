from typing import Any

import sqlalchemy as sa

from baremetal_ha.db.columns import (
    NAME,
    UUID,
    Json,
    Time,
    optional,
    part_of,
    public_table,
    record_table,
    required,
)


def _port_like() -> list[sa.Column[Any]]:
    return [
        part_of("node_uuid", "nodes.uuid"),
        optional("name", NAME, unique=True),
        optional("physical_network", sa.String(64)),
        optional("category", sa.String(80)),
        required("internal_info", Json),
        required("extra", Json),
    ]


portgroups = public_table(
    "portgroups",
    *_port_like(),
    optional("address", sa.String(18), unique=True),
    required("mode", NAME),
    required("standalone_ports_supported", sa.Boolean),
    required("dynamic_portgroup", sa.Boolean),
    required("properties", Json),
)

ports = public_table(
    "ports",
    *_port_like(),
    required("address", sa.String(18), unique=True),
    optional("description", NAME),
    optional(
        "portgroup_uuid", UUID, sa.ForeignKey(portgroups.c.uuid, ondelete="SET NULL"), index=True
    ),
    required("pxe_enabled", sa.Boolean),
    required("is_smartnic", sa.Boolean),
    required("available_for_dynamic_portgroup", sa.Boolean),
    optional("vendor", sa.String(32)),
    required("local_link_connection", Json),
)

neutron_visits = record_table(
    "neutron_visits",
    # No foreign keys: what is in Neutron outlives both records.
    required("operation_uuid", UUID, unique=True),
    required("node_uuid", UUID),
    optional("swept_at", Time),
)

switch_links = record_table(
    "switch_links",
    required("switch", NAME),
    required("name", sa.String(64)),
    # No foreign key: what is on the switch outlives the node's record.
    optional("node_uuid", UUID, index=True),
    required("wiring", Json),
    required("earlier", Json),
    required("settled", sa.Boolean),
    sa.UniqueConstraint("switch", "name"),
)

switch_turns = record_table(
    "switch_turns", required("switch", NAME, unique=True), required("session", UUID)
)
