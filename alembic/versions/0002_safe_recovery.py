"""Witnesses, storage, outages, alarms that concern no segment, and one table for all work.

This is a new generation: an older engine or conductor would act on one witness, and would send
commands through a suspended link.
"""

import json
from datetime import UTC

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0002"
down_revision = "0001"

UUID = sa.String(36)
NAME = sa.String(255)
CHOICE = sa.String(32)
TEXT = sa.Text().with_variant(mysql.LONGTEXT(), "mysql")
TIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql")


def add(table: str, *columns: sa.Column) -> None:
    """MariaDB commits each statement, so a run that was cut short must be able to start again."""
    present = {column["name"] for column in sa.inspect(op.get_bind()).get_columns(table)}
    for column in columns:
        if column.name not in present:
            op.add_column(table, column)


def flag(name: str) -> sa.Column:
    return sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())


def required(name: str, type_: object) -> sa.Column:
    return sa.Column(name, type_, nullable=False)


def create(table: str, *columns: sa.Column, unique=(), indexed=(), part_of=None) -> None:
    """`part_of` is a column, and the table whose row takes this one along when it is deleted."""
    keys = [
        sa.UniqueConstraint(*key.split(), name="_".join(["uq", table, *key.split()]))
        for key in unique
    ]
    if part_of:
        key, parent = part_of
        name = f"fk_{table}_{key}"
        keys.append(sa.ForeignKeyConstraint([key], [f"{parent}.uuid"], name, ondelete="CASCADE"))
    op.create_table(
        table,
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        required("version", sa.BigInteger),
        required("created_at", TIME),
        sa.Column("updated_at", TIME),
        *columns,
        *keys,
        if_not_exists=True,
        mysql_engine="InnoDB",
        mysql_charset="utf8mb4",
        mysql_collate="utf8mb4_bin",
        sqlite_autoincrement=True,
    )
    present = {index["name"] for index in sa.inspect(op.get_bind()).get_indexes(table)}
    for key in indexed:
        if f"ix_{table}_{key}" not in present:
            op.create_index(f"ix_{table}_{key}", table, [key])


def create_work_tables() -> None:
    create(
        "work",
        required("uuid", UUID),
        required("host_uuid", UUID),
        required("host_name", NAME),
        required("segment_uuid", UUID),
        required("status", CHOICE),
        sa.Column("message", TEXT),
        sa.Column("awaiting", TEXT),
        sa.Column("open_key", NAME),
        sa.Column("request_id", NAME),
        required("plan", TEXT),
        required("cursor", sa.Integer),
        sa.Column("task_started_at", TIME),
        required("state", TEXT),
        required("memory", TEXT),
        required("retries", sa.Integer),
        sa.Column("due_at", TIME),
        sa.Column("owner", UUID),
        required("epoch", sa.Integer),
        sa.Column("cancelled_by", NAME),
        sa.Column("type", CHOICE),
        sa.Column("payload", TEXT),
        sa.Column("generated_time", TIME),
        flag("detected"),
        sa.Column("fingerprint", sa.String(64)),
        sa.Column("confirmed_by", NAME),
        sa.Column("confirmed_at", TIME),
        sa.Column("approved_by", NAME),
        sa.Column("kind", CHOICE),
        sa.Column("requested_by", NAME),
        flag("forced"),
        unique=["open_key", "uuid"],
        indexed=["due_at", "fingerprint", "host_uuid", "segment_uuid", "status"],
    )
    create(
        "moves",
        required("uuid", UUID),
        required("work_uuid", UUID),
        required("instance_uuid", UUID),
        required("instance_name", NAME),
        required("source_host", NAME),
        sa.Column("dest_host", NAME),
        sa.Column("start_time", TIME),
        sa.Column("end_time", TIME),
        required("type", sa.String(36)),
        required("status", CHOICE),
        sa.Column("message", TEXT),
        required("priority", sa.Integer),
        sa.Column("server_group", UUID),
        sa.Column("wanted_state", sa.String(32)),
        required("locked_by_us", sa.Boolean),
        required("attempts", TEXT),
        required("failures", sa.Integer),
        required("past_migrations", TEXT),
        sa.Column("step_started_at", TIME),
        sa.Column("retry_at", TIME),
        sa.Column("stays_because", TEXT),
        flag("rebuild"),
        flag("disk_checked"),
        unique=["work_uuid instance_uuid", "uuid"],
        indexed=["status"],
        part_of=("work_uuid", "work"),
    )
    create(
        "restarts",
        required("instance_uuid", UUID),
        required("work_uuid", UUID),
        unique=["work_uuid"],
        indexed=["instance_uuid"],
        part_of=("work_uuid", "work"),
    )


def recovery_state(work: dict, memory: dict) -> dict:
    """Take the first release's own keys out of `memory`. What is left there is the plug-ins'."""
    state, take = {}, lambda key: memory.pop(key, None)
    if take("read_node"):
        del memory["ticket"]
        state["reading_request"] = {}
    take("first_reading")
    if take("reported"):
        # When it came was not stored.
        state["reported"] = {"at": work["created_at"].replace(tzinfo=UTC).isoformat()}
    if retried_at := take("retried_at"):
        state["retried"] = {"at": retried_at}
    judgement = {key: found for key in ("reading", "braked", "withdrawn") if (found := take(key))}
    if judgement:
        state["judgement"] = judgement
    if taken := take("taken"):
        taken |= {"linked": take("linked"), "on_maintenance": taken["cause"] is not None}
        if judgement.get("withdrawn"):
            work["cursor"] = 0
        else:
            state["taken"] = taken
    if take("unproved"):
        state["fence_checks"] = {"alarmed": True}
    if restarting := take("restarting_servers"):
        state["interrupted_restarts"] = {"server_ids": restarting}
    if take("planned"):
        state["server_list"] = {}
    if "destinations" in memory:
        ready = bool(take("destination_ready"))
        state["destinations"] = {"tried": take("destinations"), "ready": ready}
    if number := take("try"):
        state["evacuation_try"] = {"number": number}
    if size := take("window"):
        state["window"] = {"size": size}
    return state


def restart_state(work: dict, memory: dict) -> dict:
    state = {}
    if memory.pop("restarting", None):
        state["restarting"] = {"server_id": json.loads(work["payload"])["instance_uuid"]}
    if locked := memory.pop("locked", None):
        state["locked"] = {"server_id": locked}
    return state


def job_state(work: dict, memory: dict) -> dict:
    state = {"powered_on": {}} if memory.pop("powered_on", None) else {}
    if "failure" in memory:
        failure = memory.pop("failure")
        state |= {"set_aside": {"obstacle": failure}, "fence_test_finding": {"failure": failure}}
    return state


def as_work(old: dict) -> dict:
    memory, plan = json.loads(old["memory"]), json.loads(old["plan"])
    convert = {"COMPUTE_HOST": recovery_state, "VM": restart_state, None: job_state}
    state = convert[old.get("type")](old, memory) if old.get("type") != "PROCESS" else {}
    # A host recovery that may still go on gets the task that brings its host back.
    if plan[:1] == ["confirm_failure_task"] and old["status"] not in ("finished", "ignored"):
        plan.append("restart_in_place_task")
    if "kind" in old:
        # Only a notification's id is shown, so only that is kept.
        del old["id"]
    values = {"state": state, "memory": memory, "plan": plan}
    return old | {name: json.dumps(value, separators=(",", ":")) for name, value in values.items()}


def as_restart(old: dict) -> dict:
    return {"work_uuid": old.pop("notification_uuid")} | old


def as_move(old: dict) -> dict:
    # Nova may have rebuilt it unasked, so its old disk deserves the same care as after a check
    # that passed.
    return as_restart(old) | {"disk_checked": old["attempts"] != "[]"}


def carry_work_over() -> None:
    connection, tables = op.get_bind(), sa.MetaData()
    tables.reflect(connection)
    copies = [
        ("notifications", "work", as_work),
        ("host_jobs", "work", as_work),
        ("vmoves", "moves", as_move),
        ("server_restarts", "restarts", as_restart),
    ]
    # A run that was cut short has copied all, if it has begun to drop the old tables.
    if all(old in tables.tables for old, _, _ in copies):
        for new in ("restarts", "moves", "work"):
            connection.execute(tables.tables[new].delete())
        for old, new, convert in copies:
            source, last = tables.tables[old], 0
            page = source.select().order_by(source.c.id).limit(500)
            while rows := connection.execute(page.where(source.c.id > last)).mappings().all():
                connection.execute(tables.tables[new].insert(), [convert({**row}) for row in rows])
                last = rows[-1]["id"]
    op.execute("UPDATE imported_records SET kind = 'work' WHERE kind = 'notifications'")
    op.execute("UPDATE imported_records SET kind = 'moves' WHERE kind = 'vmoves'")
    for old, _, _ in reversed(copies):
        op.drop_table(old, if_exists=True)


def upgrade() -> None:
    create_work_tables()
    carry_work_over()
    add("segments", flag("rebuild"), flag("shared_storage"))
    create(
        "segment_watches",
        required("segment_uuid", UUID),
        required("heard_at", TIME),
        unique=["segment_uuid"],
        part_of=("segment_uuid", "segments"),
    )
    add(
        "hosts",
        flag("link_contradicted"),
        sa.Column("link_proof", NAME),
        sa.Column("storage", CHOICE),
        sa.Column("storage_seen", CHOICE),
        sa.Column("address", NAME),
        sa.Column("dump_noticed_at", TIME),
        sa.Column("dumping_for", UUID),
        sa.Column("down_since", TIME),
        sa.Column("last_heard", TIME),
        sa.Column("absence", CHOICE),
        sa.Column("back_since", TIME),
        flag("in_outage"),
        sa.Column("excused_until", TIME),
    )
    op.execute("UPDATE hosts SET link_proof = 'fence test' WHERE fence_tested_at IS NOT NULL")
    op.execute("UPDATE hosts SET link_contradicted = 1 WHERE INSTR(link_suspended, 'report') > 0")

    add("guards", flag("suspended"), flag("feeds_only"))
    op.execute(
        "UPDATE guards SET suspended = 1 "
        "WHERE node_uuid IN (SELECT node_uuid FROM hosts WHERE link_suspended IS NOT NULL)"
    )
    # From now on this is cleared when the host is heard, and a time that stays means a boot that
    # has failed.
    op.execute("UPDATE guards SET commanded_at = NULL WHERE power_on_wanted = 0")

    # No table refers to this one, so SQLite loses nothing by rebuilding it.
    with op.batch_alter_table("alarms", table_kwargs={"sqlite_autoincrement": True}) as alarms:
        alarms.alter_column("segment_uuid", existing_type=UUID, nullable=True)
