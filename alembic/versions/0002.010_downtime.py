"""Host failures, the outages of servers, and how an alarm or a member's lease has ended."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0002.010"
down_revision = "0002.009"

TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql")
TEXT = sa.Text().with_variant(mysql.LONGTEXT(), "mysql")
NAME, UUID, CHOICE = sa.String(255), sa.String(36), sa.String(32)

NEW_COLUMNS = [
    ("alarms", "outcome", TEXT),
    ("members", "died_at", TIME),
    ("moves", "project_id", NAME),
]
PERIOD = {
    "version": sa.BigInteger,
    **dict.fromkeys(("created_at", "began_at"), TIME),
    **dict.fromkeys(("host_uuid", "segment_uuid"), UUID),
    **dict.fromkeys(("host_name", "segment_name"), NAME),
    "cause": CHOICE,
}


def create(table, required, optional, unique, indexed) -> None:
    optional = {"updated_at": TIME, "ended_at": TIME, "open_key": UUID} | optional
    op.create_table(
        table,
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        *(sa.Column(name, type_, nullable=False) for name, type_ in (PERIOD | required).items()),
        *(sa.Column(name, type_) for name, type_ in optional.items()),
        *(sa.UniqueConstraint(name, name=f"uq_{table}_{name}") for name in ("open_key", *unique)),
        if_not_exists=True,
        mysql_engine="InnoDB",
        mysql_charset="utf8mb4",
        mysql_collate="utf8mb4_bin",
        sqlite_autoincrement=True,
    )
    present = {index["name"] for index in sa.inspect(op.get_bind()).get_indexes(table)}
    for name in ("host_uuid", "ended_at", *indexed):
        if f"ix_{table}_{name}" not in present:
            op.create_index(f"ix_{table}_{name}", table, [name])


def upgrade() -> None:
    for table, name, type_ in NEW_COLUMNS:
        if name not in {column["name"] for column in sa.inspect(op.get_bind()).get_columns(table)}:
            op.add_column(table, sa.Column(name, type_))
    create("host_failures", {"announced": sa.Boolean}, {}, unique=(), indexed=())
    create(
        "server_outages",
        {"uuid": UUID, "instance_uuid": UUID, "instance_name": NAME, "nova_time": TIME},
        {"project_id": NAME, "failure_id": sa.BigInteger, "work_uuid": UUID, "ending": CHOICE},
        unique=("uuid",),
        indexed=("instance_uuid", "project_id"),
    )
