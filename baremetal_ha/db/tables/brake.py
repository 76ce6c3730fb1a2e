import sqlalchemy as sa

from baremetal_ha.db.columns import (
    NAME,
    UUID,
    Json,
    Time,
    optional,
    part_of,
    record_table,
    required,
)
from baremetal_ha.db.secret_json import SecretJson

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
