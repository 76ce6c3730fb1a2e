"""The brake on destruction, and the erasures that it holds."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0002.002"
down_revision = "0002.001"

TEXT = sa.Text().with_variant(mysql.LONGTEXT(), "mysql")
TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql")
TABLES = {
    "brakes": lambda: (
        sa.Column("name", sa.String(255), nullable=False),
        sa.Column("passed", TEXT, nullable=False),
        sa.Column("applied_at", TIME),
        sa.Column("allowance", sa.Integer, nullable=False),
        sa.Column("allowance_until", TIME),
        sa.UniqueConstraint("name", name="uq_brakes_name"),
    ),
    "held_erasures": lambda: (
        sa.Column("node_uuid", sa.String(36), nullable=False),
        sa.Column("instance_uuid", sa.String(36)),
        sa.Column("instance_name", sa.String(255)),
        sa.Column("instance", TEXT, nullable=False),
        sa.UniqueConstraint("node_uuid", name="uq_held_erasures_node_uuid"),
        sa.ForeignKeyConstraint(
            ["node_uuid"], ["nodes.uuid"], "fk_held_erasures_node_uuid", ondelete="CASCADE"
        ),
    ),
}


def upgrade() -> None:
    for table, items in TABLES.items():
        op.create_table(
            table,
            sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
            sa.Column("version", sa.BigInteger, nullable=False),
            sa.Column("created_at", TIME, nullable=False),
            sa.Column("updated_at", TIME),
            *items(),
            if_not_exists=True,
            sqlite_autoincrement=True,
            mysql_engine="InnoDB",
            mysql_charset="utf8mb4",
            mysql_collate="utf8mb4_bin",
        )
