from typing import Any

import sqlalchemy as sa

from baremetal_ha.db.columns import (
    NAME,
    UUID,
    Choice,
    Time,
    optional,
    public_table,
    record_table,
    required,
)
from baremetal_ha.model.downtime import Cause, Ending


def _period_columns() -> list[sa.Column[Any]]:
    return [
        required("host_uuid", UUID, index=True),
        required("host_name", NAME),
        required("segment_uuid", UUID),
        required("segment_name", NAME),
        required("cause", Choice(Cause)),
        required("began_at", Time),
        optional("ended_at", Time, index=True),
        optional("open_key", UUID, unique=True),
    ]


host_failures = record_table("host_failures", *_period_columns(), required("announced", sa.Boolean))

server_outages = public_table(
    "server_outages",
    *_period_columns(),
    required("instance_uuid", UUID, index=True),
    required("instance_name", NAME),
    optional("project_id", NAME, index=True),
    optional("failure_id", sa.BigInteger),
    optional("work_uuid", UUID),
    required("nova_time", Time),
    optional("ending", Choice(Ending)),
)
