"""Within a generation, a migration only adds what the last release's services can ignore."""

import shutil
from itertools import pairwise

import pytest
import sqlalchemy as sa
from alembic.script import ScriptDirectory

from baremetal_ha.db.admin import schema
from tests.harness.deployment import Deployment

EXPANSION = """
    op.add_column("nodes", sa.Column("rack", sa.String(9)))
    op.add_column("operations", sa.Column("n", sa.Integer, nullable=False, server_default="0"))
    op.create_index("ix_nodes_rack", "nodes", ["rack"])
    op.create_table("racks", sa.Column("id", sa.Integer, primary_key=True))
"""


def shape(tx):
    """Each table's columns, and its rules: what a write can run into."""
    found = sa.inspect(tx.sql)
    return {
        table: (
            {
                c["name"]: (str(c["type"]), c["nullable"], c["default"])
                for c in found.get_columns(table)
            },
            {("unique", *each["column_names"]) for each in found.get_unique_constraints(table)}
            | {
                ("unique", *each["column_names"])
                for each in found.get_indexes(table)
                if each["unique"]
            }
            | {
                ("foreign key", *each["constrained_columns"])
                for each in found.get_foreign_keys(table)
            }
            | {("check", each["sqltext"]) for each in found.get_check_constraints(table)},
        )
        for table in found.get_table_names()
    }


def breaches(before, after):
    for table, (columns, rules) in before.items():
        if table not in after:
            yield f"{table} is gone"
            continue
        new_columns, new_rules = after[table]
        for name, column in columns.items():
            if new_columns.get(name) != column:
                yield f"{table}.{name} is gone or changed"
        added = new_columns.keys() - columns.keys()
        for name in added:
            _, nullable, default = new_columns[name]
            if not nullable and default is None:
                yield f"{table}.{name} has no default"
        # An older service leaves a new column null, which no key minds.
        unfilled = {name for name in added if new_columns[name][2] is None}
        for kind, *names in rules ^ new_rules:
            if not unfilled.intersection(names):
                yield f"{table} has a different {kind} on {', '.join(names)}"


def breaches_of_migrations(home):
    db, found, revisions = Deployment(home).db, [], schema._known_revisions()
    statements = []
    sa.event.listen(db.engine, "before_cursor_execute", lambda *seen: statements.append(seen[2]))
    schema.upgrade(db, revisions[0])
    for old, new in pairwise(revisions):
        before = db.read(shape)
        statements.clear()
        schema.upgrade(db, new)
        if schema.generation(old) == schema.generation(new):
            found += breaches(before, db.read(shape))
            # On SQLite, rebuilding a table deletes the rows that refer to it.
            if any(each.strip().startswith(("DROP TABLE", "DELETE")) for each in statements):
                found.append("rows are deleted")
    db.close()
    return found


@pytest.fixture
def next_release(tmp_path, monkeypatch):
    """Call it with a migration's body. Until `monkeypatch.undo()`, this release has that one."""

    def add(body):
        folder = shutil.copytree(schema._migrations(), tmp_path / "migrations")
        last = schema._known_revisions()[-1]
        revision = f"{schema.generation(last)}.999"
        (folder / "versions" / f"{revision}_next.py").write_text(
            "import sqlalchemy as sa\nfrom alembic import op\n"
            f"revision, down_revision = {revision!r}, {last!r}\n"
            f"def upgrade():\n    {body.strip()}\n"
        )
        monkeypatch.setattr(schema, "_migrations", lambda: folder)
        return revision

    return add


def test_our_migrations_only_expand_and_are_named_in_their_order(tmp_path):
    assert breaches_of_migrations(tmp_path) == []
    chain = [each.revision for each in ScriptDirectory(schema._migrations()).walk_revisions()]
    assert chain[::-1] == schema._known_revisions()


@pytest.mark.parametrize(
    ("body", "breach"),
    [
        (EXPANSION, None),
        ('op.drop_table("runbooks")', "runbooks is gone"),
        (
            'op.alter_column("nodes", "health", new_column_name="h")',
            "nodes.health is gone or changed",
        ),
        (
            'op.add_column("ports", sa.Column("n", sa.Integer, nullable=False))',
            "ports.n has no default",
        ),
        (
            'op.create_index("u", "nodes", ["shard"], unique=True)',
            "nodes has a different unique on shard",
        ),
        ('with op.batch_alter_table("nodes", recreate="always"): pass', "rows are deleted"),
    ],
)
def test_the_check_tells_an_expansion_from_the_rest(next_release, tmp_path, body, breach):
    next_release(body)
    assert breaches_of_migrations(tmp_path)[:1] == ([breach] if breach else [])


def test_services_work_and_restart_on_the_next_releases_schema(
    deploy, either_database, next_release, monkeypatch
):
    cluster = deploy(**either_database, fake={"deploy_delay": 600})
    node = cluster.api.enroll()
    cluster.api.move(node, "manage", "provide")
    cluster.api.ask(node, "active")

    revision = next_release(EXPANSION)
    with pytest.raises(schema.ConfigurationError, match=r"older schema.*`baremetal-ha db upgrade`"):
        schema.check(cluster.db)
    assert schema.upgrade(cluster.db) == revision
    monkeypatch.undo()

    assert schema.check(cluster.db) == schema.upgrade(cluster.db) == revision
    cluster.running("conductor")[0].stop()
    cluster.start("conductor")
    cluster.skip_until(lambda: cluster.api.node(node)["provision_state"] == "active", step=601)
    cluster.api.move(cluster.api.enroll(), "manage")
