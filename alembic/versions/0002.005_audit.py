"""The audit."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0002.005"
down_revision = "0002.004"

TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql")
TEXT = sa.Text().with_variant(mysql.LONGTEXT(), "mysql")
NAME, UUID, CHOICE = sa.String(255), sa.String(36), sa.String(32)

REQUIRED = {
    "version": sa.BigInteger,
    "created_at": TIME,
    "uuid": UUID,
    **dict.fromkeys(("area", "action", "source"), CHOICE),
    **dict.fromkeys(("object_type", "actor"), NAME),
    "changes": TEXT,
}
OPTIONAL = {
    "updated_at": TIME,
    **dict.fromkeys(("object_uuid", "parent_uuid"), UUID),
    **dict.fromkeys(("object_name", "user_id", "project", "address", "request_id"), NAME),
    "reason": TEXT,
}


def upgrade() -> None:
    op.create_table(
        "audit",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        *(sa.Column(name, type_, nullable=False) for name, type_ in REQUIRED.items()),
        *(sa.Column(name, type_) for name, type_ in OPTIONAL.items()),
        sa.UniqueConstraint("uuid", name="uq_audit_uuid"),
        if_not_exists=True,
        mysql_engine="InnoDB",
        mysql_charset="utf8mb4",
        mysql_collate="utf8mb4_bin",
        sqlite_autoincrement=True,
    )
    present = {index["name"] for index in sa.inspect(op.get_bind()).get_indexes("audit")}
    for name in ("created_at", "object_uuid", "object_name", "parent_uuid", "request_id"):
        if f"ix_audit_{name}" not in present:
            op.create_index(f"ix_audit_{name}", "audit", [name])
