"""Witnesses, storage, outages, and alarms that concern no segment.

This is a new generation: an older engine or conductor would act on one witness, and would send
commands through a suspended link.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

UUID = sa.String(36)
NAME = sa.String(255)


def add(table: str, *columns: sa.Column) -> None:
    """MariaDB commits each statement, so a run that was cut short must be able to start again."""
    present = {column["name"] for column in sa.inspect(op.get_bind()).get_columns(table)}
    for column in columns:
        if column.name not in present:
            op.add_column(table, column)


def flag(name: str) -> sa.Column:
    return sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())


def upgrade() -> None:
    add("guards", flag("suspended"), flag("feeds_only"))
    op.execute(
        "UPDATE guards SET suspended = 1 "
        "WHERE node_uuid IN (SELECT node_uuid FROM hosts WHERE link_suspended IS NOT NULL)"
    )
    # No table refers to this one, so SQLite loses nothing by rebuilding it.
    with op.batch_alter_table("alarms", table_kwargs={"sqlite_autoincrement": True}) as alarms:
        alarms.alter_column("segment_uuid", existing_type=UUID, nullable=True)
