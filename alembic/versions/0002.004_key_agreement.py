"""The key that the members have agreed on, and the keys that each has until then."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0002.004"
down_revision = "0002.003"

TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql")
TEXT = sa.Text().with_variant(mysql.LONGTEXT(), "mysql")
NAME = sa.String(255)


def upgrade() -> None:
    tables = {
        "key_choices": {"key_name": NAME, "remnants": sa.Boolean},
        "key_holders": {"host": NAME, "key_names": TEXT, "seen_at": TIME},
    }
    for table, own in tables.items():
        columns = {"version": sa.BigInteger, "created_at": TIME, "name": NAME} | own
        op.create_table(
            table,
            sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
            sa.Column("updated_at", TIME),
            *(sa.Column(name, type_, nullable=False) for name, type_ in columns.items()),
            sa.UniqueConstraint("name", name=f"uq_{table}_name"),
            if_not_exists=True,
            mysql_engine="InnoDB",
            mysql_charset="utf8mb4",
            mysql_collate="utf8mb4_bin",
            sqlite_autoincrement=True,
        )
