import sqlalchemy as sa

from baremetal_ha.db.columns import NAME, Json, Time, record_table, required

key_choices = record_table(
    "key_choices",
    required("name", NAME, unique=True),
    required("key_name", NAME),
    required("remnants", sa.Boolean),
)

key_holders = record_table(
    "key_holders",
    required("name", NAME, unique=True),
    required("host", NAME),
    required("key_names", Json),
    required("seen_at", Time),
)
