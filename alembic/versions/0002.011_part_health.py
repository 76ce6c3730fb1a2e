"""The health of nodes' parts, and what a segment does about a host whose parts fail."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0002.011"
down_revision = "0002.010"

TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql")
TEXT = sa.Text().with_variant(mysql.LONGTEXT(), "mysql")
CHOICE = sa.String(32)


def upgrade() -> None:
    present = {column["name"] for column in sa.inspect(op.get_bind()).get_columns("segments")}
    for name in ("on_hardware_warning", "on_hardware_critical"):
        if name not in present:
            op.add_column(
                "segments", sa.Column(name, CHOICE, nullable=False, server_default="alarm")
            )
    op.create_table(
        "part_health",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        sa.Column("node_uuid", sa.String(36), nullable=False),
        sa.Column("faults_json", TEXT, nullable=False),
        sa.Column("severity", CHOICE),
        sa.Column("severity_since", TIME),
        sa.Column("watched", TEXT, nullable=False),
        sa.Column("error", TEXT),
        sa.Column("read_at", TIME),
        sa.Column("wanted_at", TIME),
        sa.Column("response", CHOICE, nullable=False),
        sa.ForeignKeyConstraint(
            ["node_uuid"], ["nodes.uuid"], "fk_part_health_node_uuid", ondelete="CASCADE"
        ),
        sa.UniqueConstraint("node_uuid", name="uq_part_health_node_uuid"),
        if_not_exists=True,
        mysql_engine="InnoDB",
        mysql_charset="utf8mb4",
        mysql_collate="utf8mb4_bin",
        sqlite_autoincrement=True,
    )
