import sqlalchemy as sa

from baremetal_ha.db.columns import (
    NAME,
    TEXT,
    UUID,
    Choice,
    Json,
    Time,
    flag,
    optional,
    part_of,
    public_table,
    required,
)
from baremetal_ha.db.secret_json import SecretJson
from baremetal_ha.model.node import INTERFACE_KINDS
from baremetal_ha.model.power import Power
from baremetal_ha.model.states import Fault, State

chassis = public_table("chassis", optional("description", NAME), required("extra", Json))

nodes = public_table(
    "nodes",
    required("driver", NAME, index=True),
    optional("name", NAME, unique=True),
    optional("description", TEXT),
    optional("resource_class", sa.String(80), index=True),
    required("conductor_group", NAME, index=True),
    optional("shard", NAME, index=True),
    optional("owner", NAME, index=True),
    optional("lessee", NAME, index=True),
    optional("chassis_uuid", UUID, sa.ForeignKey("chassis.uuid"), index=True),
    optional("parent_node", UUID, index=True),
    optional("allocation_uuid", UUID, unique=True),
    optional("instance_uuid", UUID, unique=True),
    optional("instance_name", NAME),
    required("traits", Json),
    required("driver_info", SecretJson),
    required("driver_internal_info", SecretJson),
    required("instance_info", SecretJson),
    required("properties", Json),
    required("extra", Json),
    required("network_data", Json),
    required("raid_config", Json),
    required("target_raid_config", Json),
    *(optional(f"{kind}_interface", NAME) for kind in INTERFACE_KINDS),
    required("provision_state", Choice(State), index=True),
    optional("target_provision_state", Choice(State)),
    optional("provision_updated_at", Time),
    optional("power_state", Choice(Power)),
    optional("target_power_state", Choice(Power)),
    optional("last_error", TEXT),
    optional("inspection_started_at", Time),
    optional("inspection_finished_at", Time),
    optional("boot_mode", sa.String(16)),
    optional("secure_boot", sa.Boolean),
    optional("health", sa.String(32)),
    required("console_enabled", sa.Boolean, index=True),
    optional("reservation", NAME),
    required("clean_step", SecretJson),
    required("deploy_step", SecretJson),
    required("service_step", SecretJson),
    optional("conductor_affinity", NAME),
    required("maintenance", sa.Boolean),
    optional("maintenance_reason", TEXT),
    optional("fault", Choice(Fault), index=True),
    required("protected", sa.Boolean),
    optional("protected_reason", TEXT),
    required("retired", sa.Boolean),
    optional("retired_reason", TEXT),
    optional("automated_clean", sa.Boolean),
    required("disable_power_off", sa.Boolean),
    optional("protected_host", NAME, unique=True),
    optional("held_by", UUID),
    optional("powering_on_until", Time),
    flag("identity_unchecked"),
    optional("duplicate", TEXT),
)

node_history = public_table(
    "node_history",
    part_of("node_uuid", "nodes.uuid"),
    required("event", TEXT),
    required("event_type", NAME),
    required("severity", sa.String(16)),
    optional("conductor", NAME),
    optional("user", NAME),
    optional("project", NAME),
    optional("state", sa.String(32)),
    optional("target_provision_state", sa.String(32)),
    optional("duration_seconds", sa.Integer),
)

volume_connectors = public_table(
    "volume_connectors",
    part_of("node_uuid", "nodes.uuid"),
    required("type", sa.String(32)),
    required("connector_id", NAME),
    required("extra", Json),
    sa.UniqueConstraint("type", "connector_id"),
)

volume_targets = public_table(
    "volume_targets",
    part_of("node_uuid", "nodes.uuid"),
    required("volume_type", sa.String(64)),
    required("volume_id", NAME),
    required("boot_index", sa.Integer),
    required("properties", SecretJson),
    required("extra", Json),
    sa.UniqueConstraint("node_uuid", "boot_index"),
)
