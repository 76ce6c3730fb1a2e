"""Hosts that are being drained, and the service steps that a roll owes each host."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0002.006"
down_revision = "0002.005"

TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql")
TEXT = sa.Text().with_variant(mysql.LONGTEXT(), "mysql")


def upgrade() -> None:
    op.add_column(
        "hosts", sa.Column("draining", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.create_table(
        "service_orders",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        sa.Column("work_uuid", sa.String(36), nullable=False),
        sa.Column("host_name", sa.String(255), nullable=False),
        sa.Column("order", TEXT, nullable=False),
        sa.ForeignKeyConstraint(
            ["work_uuid"], ["work.uuid"], "fk_service_orders_work_uuid", ondelete="CASCADE"
        ),
        sa.Index("ix_service_orders_work_uuid", "work_uuid"),
        mysql_engine="InnoDB",
        mysql_charset="utf8mb4",
        mysql_collate="utf8mb4_bin",
        sqlite_autoincrement=True,
    )
