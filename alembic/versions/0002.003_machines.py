"""What is known of each node's machine, so that no machine is two nodes.

A conductor enters the nodes that are stored already when it starts: their addresses may be
encrypted, and only their drivers can read them.
"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0002.003"
down_revision = "0002.002"

UUID = sa.String(36)
TEXT = sa.Text().with_variant(mysql.LONGTEXT(), "mysql")
TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql")


def create(table: str, *items: sa.schema.SchemaItem, indexed: tuple[str, ...] = ()) -> None:
    op.create_table(
        table,
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME),
        *items,
        *(sa.Index(f"ix_{table}_{column}", column) for column in indexed),
        mysql_engine="InnoDB",
        mysql_charset="utf8mb4",
        mysql_collate="utf8mb4_bin",
        sqlite_autoincrement=True,
    )


def of_node(table: str) -> sa.Column:
    key = sa.ForeignKey("nodes.uuid", name=f"fk_{table}_node_uuid", ondelete="CASCADE")
    return sa.Column("node_uuid", UUID, key, nullable=False)


def upgrade() -> None:
    unchecked = sa.Column(
        "identity_unchecked", sa.Boolean, nullable=False, server_default=sa.false()
    )
    op.add_column("nodes", unchecked)
    for table in ("nodes", "guards"):
        op.add_column(table, sa.Column("duplicate", TEXT))
    create(
        "machines",
        of_node("machines"),
        *(
            sa.Column(f"{name}_json", TEXT)
            for name in ("place", "reading", "inspection", "disputed")
        ),
        sa.Column("refused_for", UUID),
        sa.Column("check_at", TIME),
        sa.UniqueConstraint("node_uuid", name="uq_machines_node_uuid"),
        indexed=("refused_for", "check_at"),
    )
    create(
        "machine_marks",
        of_node("machine_marks"),
        sa.Column("mark", sa.String(64), nullable=False),
        indexed=("node_uuid", "mark"),
    )
    create(
        "machine_locks",
        sa.Column("number", sa.Integer, nullable=False),
        sa.UniqueConstraint("number", name="uq_machine_locks_number"),
    )
