import sqlalchemy as sa

from baremetal_ha.db.columns import NAME, TEXT, UUID, Choice, Json, optional, public_table, required
from baremetal_ha.model.audit import Action, Area, Source

audit = public_table(
    "audit",
    required("area", Choice(Area)),
    required("action", Choice(Action)),
    required("object_type", NAME),
    optional("object_uuid", UUID, index=True),
    optional("object_name", NAME, index=True),
    optional("parent_uuid", UUID, index=True),
    required("changes", Json),
    optional("reason", TEXT),
    required("actor", NAME),
    required("source", Choice(Source)),
    optional("user_id", NAME),
    optional("project", NAME),
    optional("address", NAME),
    optional("request_id", NAME, index=True),
    sa.Index("ix_audit_created_at", "created_at"),
)
