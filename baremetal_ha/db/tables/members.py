import sqlalchemy as sa

from baremetal_ha.db.columns import NAME, UUID, Choice, Json, Time, optional, record_table, required
from baremetal_ha.model.member import Role

members = record_table(
    "members",
    required("role", Choice(Role)),
    required("name", NAME),
    optional("session", UUID, unique=True),
    required("renewed_at", Time),
    optional("died_at", Time),
    required("leaving", sa.Boolean),
    required("conductor_group", NAME),
    required("workers", sa.Integer),
    required("hardware_types", Json),
    sa.UniqueConstraint("role", "name"),
)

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
