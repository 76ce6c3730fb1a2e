import sqlalchemy as sa

from baremetal_ha.db.columns import (
    NAME,
    TEXT,
    Json,
    Time,
    optional,
    public_table,
    record_table,
    required,
)
from baremetal_ha.db.secret_json import SecretJson

monitors = public_table(
    "monitors",
    required("name", NAME, unique=True),
    required("secrets", SecretJson),
    optional("state", NAME),
    required("facts", Json),
    optional("news_digest", NAME),
    optional("news_run", NAME),
    required("news_number", sa.BigInteger),
    optional("news_at", Time),
    required("events_taken", sa.BigInteger),
    required("reported", Json),
)

monitor_listeners = record_table(
    "monitor_listeners",
    required("name", NAME, unique=True),
    required("addresses", Json),
    required("heard", TEXT),
    required("seen_at", Time),
)
