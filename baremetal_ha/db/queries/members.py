from typing import Any, Final

import sqlalchemy as sa

from baremetal_ha.db.database import Tx
from baremetal_ha.db.rows import Condition, Rows
from baremetal_ha.db.tables.members import members
from baremetal_ha.model.member import Member

MEMBERS: Final = Rows(members, Member, "member")


def is_online(tx: Tx, session: str | None) -> bool:
    """Work whose owner is not online may be taken over."""
    return session is not None and MEMBERS.count(tx, session=session) > 0


def free_for(session: str | sa.BindParameter[str], owner: sa.Column[Any]) -> Condition:
    """Rows whose `owner` column names no online member other than `session`."""
    others = sa.select(members.c.session).where(members.c.session != session)
    return owner.is_(None) | owner.not_in(others)


def end_leases(tx: Tx, name: str) -> None:
    for member in MEMBERS.select(tx, name=name):
        MEMBERS.update(tx, member, session=None)
