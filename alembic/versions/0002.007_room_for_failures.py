"""How many host failures a segment must survive, and how many it would."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0002.007"
down_revision = "0002.006"

TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql")


def upgrade() -> None:
    present = {column["name"] for column in sa.inspect(op.get_bind()).get_columns("segments")}
    if "survive_failures" not in present:
        column = sa.Column("survive_failures", sa.Integer, nullable=False, server_default="1")
        op.add_column("segments", column)
    op.create_table(
        "room_checks",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        sa.Column("segment_uuid", sa.String(36), nullable=False),
        sa.Column("survived", sa.Integer, nullable=False),
        sa.Column("pinned", sa.Integer, nullable=False),
        sa.ForeignKeyConstraint(
            ["segment_uuid"], ["segments.uuid"], "fk_room_checks_segment_uuid", ondelete="CASCADE"
        ),
        sa.UniqueConstraint("segment_uuid", name="uq_room_checks_segment_uuid"),
        if_not_exists=True,
        mysql_engine="InnoDB",
        mysql_charset="utf8mb4",
        mysql_collate="utf8mb4_bin",
        sqlite_autoincrement=True,
    )
