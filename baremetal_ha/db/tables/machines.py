import sqlalchemy as sa

from baremetal_ha.db.columns import UUID, Json, Time, optional, part_of, record_table, required

machines = record_table(
    "machines",
    part_of("node_uuid", "nodes.uuid", unique=True),
    optional("place_json", Json),
    optional("reading_json", Json),
    optional("inspection_json", Json),
    optional("disputed_json", Json),
    optional("refused_for", UUID, index=True),
    optional("check_at", Time, index=True),
)

machine_marks = record_table(
    "machine_marks",
    part_of("node_uuid", "nodes.uuid"),
    required("mark", sa.String(64), index=True),
)

machine_locks = record_table("machine_locks", required("number", sa.Integer, unique=True))
