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
    record_table,
    required,
)
from baremetal_ha.db.secret_json import SecretJson
from baremetal_ha.model.alarm import AlarmEvent, AlarmKind
from baremetal_ha.model.move import MoveStatus
from baremetal_ha.model.part_health import HardwareResponse
from baremetal_ha.model.recovery import EntryKind, JobKind, NotificationType, Status
from baremetal_ha.model.segment import Absence, Maintenance, RecoveryMethod, Storage

segments = public_table(
    "segments",
    required("name", NAME, unique=True),
    required("service_type", NAME),
    required("recovery_method", Choice(RecoveryMethod)),
    optional("description", TEXT),
    required("enabled", sa.Boolean),
    required("observe", sa.Boolean),
    required("paused", sa.Boolean),
    optional("fence_on_silence", sa.Boolean),
    required("require_confirmation", sa.Boolean),
    optional("max_down_percent", sa.Integer),
    required("auto_release", sa.Boolean),
    required("flap_limit", sa.Integer),
    flag("rebuild"),
    flag("shared_storage"),
    required("survive_failures", sa.Integer, server_default="1"),
    required("on_hardware_warning", Choice(HardwareResponse), server_default="alarm"),
    required("on_hardware_critical", Choice(HardwareResponse), server_default="alarm"),
)

room_checks = record_table(
    "room_checks",
    part_of("segment_uuid", "segments.uuid", unique=True),
    required("survived", sa.Integer),
    required("pinned", sa.Integer),
)

segment_watches = record_table(
    "segment_watches",
    part_of("segment_uuid", "segments.uuid", unique=True),
    required("heard_at", Time),
)

hosts = public_table(
    "hosts",
    required("name", NAME, unique=True),
    required("type", NAME),
    required("control_attributes", TEXT),
    part_of("segment_uuid", "segments.uuid"),
    required("reserved", sa.Boolean),
    required("on_maintenance", sa.Boolean),
    optional("maintenance_cause", Choice(Maintenance)),
    flag("draining"),
    optional("project_id", NAME),
    optional("node_uuid", UUID, unique=True),
    required("link_by_name", sa.Boolean),
    optional("link_suspended", TEXT),
    optional("fence_tested_at", Time),
    optional("claimed_by", UUID),
    optional("noticed", NAME),
    flag("link_contradicted"),
    optional("link_proof", NAME),
    optional("storage", Choice(Storage)),
    optional("storage_seen", Choice(Storage)),
    optional("address", NAME),
    optional("dump_noticed_at", Time),
    optional("dumping_for", UUID),
    optional("down_since", Time),
    optional("last_heard", Time),
    optional("absence", Choice(Absence)),
    optional("back_since", Time),
    flag("in_outage"),
    optional("excused_until", Time),
)


work = public_table(
    "work",
    required("host_uuid", UUID, index=True),
    required("host_name", NAME),
    required("segment_uuid", UUID, index=True),
    required("status", Choice(Status), index=True),
    optional("message", TEXT),
    optional("awaiting", TEXT),
    optional("open_key", NAME, unique=True),
    optional("request_id", NAME),
    required("plan", Json),
    required("cursor", sa.Integer),
    optional("task_started_at", Time),
    required("state", Json),
    required("memory", Json),
    required("retries", sa.Integer),
    optional("due_at", Time, index=True),
    optional("owner", UUID),
    required("epoch", sa.Integer),
    optional("cancelled_by", NAME),
    # A notification has a type.
    optional("type", Choice(NotificationType)),
    optional("payload", Json),
    optional("generated_time", Time),
    flag("detected"),
    optional("fingerprint", sa.String(64), index=True),
    optional("confirmed_by", NAME),
    optional("confirmed_at", Time),
    optional("approved_by", NAME),
    # A job has a kind.
    optional("kind", Choice(JobKind)),
    optional("requested_by", NAME),
    flag("forced"),
)

moves = public_table(
    "moves",
    part_of("work_uuid", "work.uuid", index=False),
    required("instance_uuid", UUID),
    required("instance_name", NAME),
    optional("project_id", NAME),
    required("source_host", NAME),
    optional("dest_host", NAME),
    optional("start_time", Time),
    optional("end_time", Time),
    required("type", sa.String(36)),
    required("status", Choice(MoveStatus), index=True),
    optional("message", TEXT),
    required("priority", sa.Integer),
    optional("server_group", UUID),
    optional("wanted_state", sa.String(32)),
    required("locked_by_us", sa.Boolean),
    required("attempts", Json),
    required("failures", sa.Integer),
    required("past_migrations", Json),
    optional("step_started_at", Time),
    optional("retry_at", Time),
    optional("stays_because", TEXT),
    flag("rebuild"),
    flag("disk_checked"),
    sa.UniqueConstraint("work_uuid", "instance_uuid"),
)

service_orders = record_table(
    "service_orders",
    part_of("work_uuid", "work.uuid"),
    required("host_name", NAME),
    required("order", SecretJson),
)

timeline = record_table(
    "timeline",
    required("work_uuid", UUID, index=True),
    optional("task", NAME),
    required("kind", Choice(EntryKind)),
    required("message", TEXT),
)

alarms = public_table(
    "alarms",
    required("kind", Choice(AlarmKind)),
    required("message", TEXT),
    optional("segment_uuid", UUID, index=True),
    optional("host_uuid", UUID, index=True),
    optional("host_name", NAME),
    optional("work_uuid", UUID),
    optional("open_key", NAME, unique=True),
    optional("cleared_at", Time, index=True),
    optional("outcome", TEXT),
    optional("request_id", NAME),
    optional("announced", Choice(AlarmEvent), index=True),
)

webhooks = record_table(
    "webhooks",
    required("name", NAME, unique=True),
    optional("owner", UUID),
    optional("last_error", TEXT),
)

restarts = record_table(
    "restarts",
    required("instance_uuid", UUID, index=True),
    part_of("work_uuid", "work.uuid", unique=True),
)
