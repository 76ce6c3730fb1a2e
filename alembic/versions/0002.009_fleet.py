"""Baselines, the readings that they are compared with, and the records of erasures."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0002.009"
down_revision = "0002.008"

UUID, NAME = sa.String(36), sa.String(255)
TEXT = sa.Text().with_variant(mysql.LONGTEXT(), "mysql")
TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql")


def create(table: str, required: dict, optional: dict, *rules: sa.schema.SchemaItem) -> None:
    op.create_table(
        table,
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        *(sa.Column(name, type_, nullable=False) for name, type_ in required.items()),
        *(sa.Column(name, type_) for name, type_ in optional.items()),
        *rules,
        mysql_engine="InnoDB",
        mysql_charset="utf8mb4",
        mysql_collate="utf8mb4_bin",
        sqlite_autoincrement=True,
    )


def upgrade() -> None:
    create(
        "hardware_readings",
        {"node_uuid": UUID, "tried_at": TIME},
        {"model": TEXT, "error": TEXT},
        sa.UniqueConstraint("node_uuid", name="uq_hardware_readings_node_uuid"),
        sa.ForeignKeyConstraint(
            ["node_uuid"], ["nodes.uuid"], "fk_hardware_readings_node_uuid", ondelete="CASCADE"
        ),
    )
    create(
        "baselines",
        {"model": NAME, "firmware": TEXT, "bios": TEXT},
        {},
        sa.UniqueConstraint("model", name="uq_baselines_model"),
    )
    create(
        "erasures",
        dict.fromkeys(("uuid", "node_uuid", "operation_uuid"), UUID)
        | dict.fromkeys(("step", "settings", "disks"), TEXT)
        | {"position": sa.Integer},
        dict.fromkeys(("node_name", "user", "project", "request_id"), NAME)
        | dict.fromkeys(("system_serial", "agent_version", "disks_error", "error"), TEXT)
        | {"instance_uuid": UUID, "ended_at": TIME},
        sa.UniqueConstraint("uuid", name="uq_erasures_uuid"),
        sa.UniqueConstraint(
            "operation_uuid", "position", name="uq_erasures_operation_uuid_position"
        ),
        sa.Index("ix_erasures_node_uuid", "node_uuid"),
        sa.Index("ix_erasures_node_name", "node_name"),
    )
