import sqlalchemy as sa

from baremetal_ha.db.columns import (
    NAME,
    TEXT,
    UUID,
    Choice,
    Json,
    Time,
    optional,
    part_of,
    public_table,
    record_table,
    required,
)
from baremetal_ha.db.secret_json import SecretJson
from baremetal_ha.model.part_health import HardwareResponse, PartSeverity

bios_settings = record_table(
    "bios_settings",
    part_of("node_uuid", "nodes.uuid"),
    required("name", NAME),
    optional("value", TEXT),
    optional("attribute_type", TEXT),
    optional("allowable_values", Json),
    # BMCs give bounds up to 2**64 - 1, which no SQL integer holds on both databases.
    *(optional(name, Json) for name in ("lower_bound", "upper_bound", "min_length", "max_length")),
    *(optional(name, sa.Boolean) for name in ("read_only", "reset_required", "unique")),
    sa.UniqueConstraint("node_uuid", "name"),
)

firmware_components = record_table(
    "firmware_components",
    part_of("node_uuid", "nodes.uuid"),
    required("component", NAME),
    optional("current_version", TEXT),
    optional("initial_version", TEXT),
    optional("last_version_flashed", TEXT),
    optional("vendor", TEXT),
    optional("model", TEXT),
    optional("serial_number", TEXT),
    sa.UniqueConstraint("node_uuid", "component"),
)

inventories = record_table(
    "inventories",
    part_of("node_uuid", "nodes.uuid", unique=True),
    required("inventory", Json),
    required("plugin_data", Json),
)

machines = record_table(
    "machines",
    part_of("node_uuid", "nodes.uuid", unique=True),
    optional("place_json", Json),
    optional("reading_json", Json),
    optional("inspection_json", Json),
    optional("disputed_json", Json),
    optional("refused_for", UUID, index=True),
    optional("check_at", Time, index=True),
)

machine_marks = record_table(
    "machine_marks",
    part_of("node_uuid", "nodes.uuid"),
    required("mark", sa.String(64), index=True),
)

machine_locks = record_table("machine_locks", required("number", sa.Integer, unique=True))

part_health = record_table(
    "part_health",
    part_of("node_uuid", "nodes.uuid", unique=True),
    required("faults_json", Json),
    optional("severity", Choice(PartSeverity)),
    optional("severity_since", Time),
    required("watched", Json),
    optional("error", TEXT),
    optional("read_at", Time),
    optional("wanted_at", Time),
    required("response", Choice(HardwareResponse)),
)

inspection_rules = public_table(
    "inspection_rules",
    required("actions", SecretJson),
    required("conditions", SecretJson),
    optional("description", NAME),
    required("priority", sa.Integer),
    required("phase", sa.String(16)),
    required("sensitive", sa.Boolean),
)

inspection_reports = record_table(
    "inspection_reports",
    part_of("operation_uuid", "operations.uuid", unique=True),
    required("inventory", Json),
    required("plugin_data", Json),
)

hardware_readings = record_table(
    "hardware_readings",
    part_of("node_uuid", "nodes.uuid", unique=True),
    required("tried_at", Time),
    optional("model", TEXT),
    optional("error", TEXT),
)

baselines = record_table(
    "baselines",
    required("model", NAME, unique=True),
    required("firmware", Json),
    required("bios", Json),
)

# It has no foreign key, so that a record outlives its node.
erasures = public_table(
    "erasures",
    required("node_uuid", UUID, index=True),
    optional("node_name", NAME, index=True),
    optional("instance_uuid", UUID),
    optional("system_serial", TEXT),
    required("operation_uuid", UUID),
    required("position", sa.Integer),
    required("step", TEXT),
    required("settings", Json),
    optional("user", NAME),
    optional("project", NAME),
    optional("request_id", NAME),
    optional("agent_version", TEXT),
    required("disks", Json),
    optional("disks_error", TEXT),
    optional("ended_at", Time),
    optional("error", TEXT),
    sa.UniqueConstraint("operation_uuid", "position"),
)
