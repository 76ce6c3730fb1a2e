import sqlalchemy as sa

from baremetal_ha.db.columns import (
    NAME,
    TEXT,
    UUID,
    Choice,
    Time,
    flag,
    optional,
    part_of,
    record_table,
    required,
)
from baremetal_ha.model.power import Power

guards = record_table(
    "guards",
    part_of("node_uuid", "nodes.uuid", unique=True),
    optional("power", Choice(Power)),
    optional("bmc_error", TEXT),
    optional("identity", TEXT),
    optional("bmc_address", TEXT),
    optional("read_at", Time),
    optional("power_changed_at", Time),
    required("readings_wanted", sa.Integer),
    required("readings_served", sa.Integer),
    required("off_on_request", sa.Boolean),
    optional("commanded_at", Time),
    optional("linked_identity", TEXT),
    optional("linked_address", TEXT),
    flag("suspended"),
    optional("held_by", UUID),
    flag("feeds_only"),
    optional("held_at", Time),
    optional("request_id", NAME),
    optional("off_answer", NAME),
    optional("off_answer_for", Time),
    optional("power_supplies", sa.Integer),
    optional("fenced_at", Time),
    optional("fenced_through", NAME),
    optional("fence_error", TEXT),
    required("power_on_wanted", sa.Boolean),
)
