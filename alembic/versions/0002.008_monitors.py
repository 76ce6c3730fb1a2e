"""The compute hosts' monitors, and the engines that listen to them."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0002.008"
down_revision = "0002.007"

TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql")
TEXT = sa.Text().with_variant(mysql.LONGTEXT(), "mysql")
NAME = sa.String(255)


def upgrade() -> None:
    _create(
        "monitors",
        required={
            "uuid": sa.String(36),
            **dict.fromkeys(("secrets", "facts", "reported"), TEXT),
            **dict.fromkeys(("news_number", "events_taken"), sa.BigInteger),
        },
        optional={"state": NAME, "news_digest": NAME, "news_run": NAME, "news_at": TIME},
    )
    _create("monitor_listeners", {"addresses": TEXT, "heard": TEXT, "seen_at": TIME}, {})


def _create(table: str, required: dict, optional: dict) -> None:
    required |= {"version": sa.BigInteger, "created_at": TIME, "name": NAME}
    unique = [name for name in ("uuid", "name") if name in required]
    op.create_table(
        table,
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        *(sa.Column(name, type_, nullable=False) for name, type_ in required.items()),
        *(sa.Column(name, type_) for name, type_ in (optional | {"updated_at": TIME}).items()),
        *(sa.UniqueConstraint(name, name=f"uq_{table}_{name}") for name in unique),
        if_not_exists=True,
        mysql_engine="InnoDB",
        mysql_charset="utf8mb4",
        mysql_collate="utf8mb4_bin",
        sqlite_autoincrement=True,
    )
