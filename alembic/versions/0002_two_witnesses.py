"""Witnesses, storage, outages, and alarms that concern no segment.

This is a new generation: an older engine or conductor would act on one witness, and would send
commands through a suspended link.
"""

import json

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0002"
down_revision = "0001"

UUID = sa.String(36)
NAME = sa.String(255)
CHOICE = sa.String(32)
TEXT = sa.Text().with_variant(mysql.LONGTEXT(), "mysql")
TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql")


def add(table: str, *columns: sa.Column) -> None:
    """MariaDB commits each statement, so a run that was cut short must be able to start again."""
    present = {column["name"] for column in sa.inspect(op.get_bind()).get_columns(table)}
    for column in columns:
        if column.name not in present:
            op.add_column(table, column)


def flag(name: str) -> sa.Column:
    return sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())


def extend_recoveries() -> None:
    """A host recovery that may still go on gets the task that brings its host back."""
    table = sa.table("notifications", *map(sa.column, ("id", "status", "plan")))
    connection = op.get_bind()
    for row in connection.execute(
        table.select().where(table.c.status.not_in(["finished", "ignored"]))
    ).all():
        plan = json.loads(row.plan)
        if plan[:1] == ["confirm_failure_task"] and plan[-1] != "restart_in_place_task":
            extended = json.dumps([*plan, "restart_in_place_task"], separators=(",", ":"))
            connection.execute(table.update().where(table.c.id == row.id).values(plan=extended))


def upgrade() -> None:
    extend_recoveries()
    add("segments", flag("rebuild"), flag("shared_storage"))
    op.create_table(
        "segment_watches",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        sa.Column("segment_uuid", UUID, nullable=False),
        sa.Column("heard_at", TIME, nullable=False),
        sa.UniqueConstraint("segment_uuid", name="uq_segment_watches_segment_uuid"),
        sa.ForeignKeyConstraint(
            ["segment_uuid"],
            ["segments.uuid"],
            "fk_segment_watches_segment_uuid",
            ondelete="CASCADE",
        ),
        if_not_exists=True,
        mysql_engine="InnoDB",
        mysql_charset="utf8mb4",
        mysql_collate="utf8mb4_bin",
        sqlite_autoincrement=True,
    )
    add(
        "hosts",
        flag("link_contradicted"),
        sa.Column("link_proof", NAME),
        sa.Column("storage", CHOICE),
        sa.Column("storage_seen", CHOICE),
        sa.Column("address", NAME),
        sa.Column("dump_noticed_at", TIME),
        sa.Column("dumping_for", UUID),
        sa.Column("down_since", TIME),
        sa.Column("last_heard", TIME),
        sa.Column("absence", CHOICE),
        sa.Column("back_since", TIME),
        flag("in_outage"),
        sa.Column("excused_until", TIME),
    )
    op.execute("UPDATE hosts SET link_proof = 'fence test' WHERE fence_tested_at IS NOT NULL")
    op.execute("UPDATE hosts SET link_contradicted = 1 WHERE INSTR(link_suspended, 'report') > 0")

    add("host_jobs", sa.Column("cancelled_by", NAME), flag("forced"))
    add(
        "vmoves",
        sa.Column("retry_at", TIME),
        sa.Column("stays_because", TEXT),
        flag("rebuild"),
        flag("disk_checked"),
    )
    # Nova may have rebuilt these unasked, so their old disks deserve the same care as after a
    # check that passed.
    op.execute("UPDATE vmoves SET disk_checked = 1 WHERE attempts <> '[]'")

    add("guards", flag("suspended"), flag("feeds_only"))
    op.execute(
        "UPDATE guards SET suspended = 1 "
        "WHERE node_uuid IN (SELECT node_uuid FROM hosts WHERE link_suspended IS NOT NULL)"
    )
    # From now on this is cleared when the host is heard, and a time that stays means a boot that
    # has failed.
    op.execute("UPDATE guards SET commanded_at = NULL WHERE power_on_wanted = 0")

    # No table refers to this one, so SQLite loses nothing by rebuilding it.
    with op.batch_alter_table("alarms", table_kwargs={"sqlite_autoincrement": True}) as alarms:
        alarms.alter_column("segment_uuid", existing_type=UUID, nullable=True)
