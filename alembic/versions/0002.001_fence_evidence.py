"""A BMC's answer to a fence's power-off, and how many power supplies its machine has."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0002.001"
down_revision = "0002"

TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql")


def upgrade() -> None:
    present = {column["name"] for column in sa.inspect(op.get_bind()).get_columns("guards")}
    wanted = {"off_answer": sa.String(255), "off_answer_for": TIME, "power_supplies": sa.Integer()}
    for name in (name for name in wanted if name not in present):
        op.add_column("guards", sa.Column(name, wanted[name]))
