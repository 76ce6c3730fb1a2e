from typing import Any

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
from baremetal_ha.model.operation import Phase
from baremetal_ha.model.states import State
from baremetal_ha.model.steps import Kind, StepCall


class StepCalls(SecretJson):
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return super().process_bind_param([vars(call) for call in value], dialect)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> list[StepCall]:
        return [StepCall(**call) for call in super().process_result_value(value, dialect)]


operations = public_table(
    "operations",
    part_of("node_uuid", "nodes.uuid", index=False),
    required("kind", Choice(Kind)),
    required("provisions", sa.Boolean),
    optional("target", Choice(State)),
    required("request", SecretJson),
    optional("request_id", NAME),
    required("steps", StepCalls),
    required("cursor", sa.Integer),
    optional("step_started_at", Time),
    required("phase", Choice(Phase)),
    required("checkpoint", SecretJson),
    optional("awaited", TEXT),
    required("reserves", sa.Boolean),
    optional("due_at", Time, index=True),
    optional("deadline", Time),
    required("wakes", sa.Integer),
    optional("failure", TEXT),
    required("aborted", sa.Boolean),
    optional("owner", UUID),
    required("epoch", sa.Integer),
    optional("running_on", UUID, unique=True),
    sa.UniqueConstraint("node_uuid", "provisions"),
)

brakes = record_table(
    "brakes",
    required("name", NAME, unique=True),
    required("passed", Json),
    optional("applied_at", Time),
    required("allowance", sa.Integer),
    optional("allowance_until", Time),
)

held_erasures = record_table(
    "held_erasures",
    part_of("node_uuid", "nodes.uuid", unique=True),
    optional("instance_uuid", UUID),
    optional("instance_name", NAME),
    required("instance", SecretJson),
)
