"""Gives new databases the schema, and runs the migrations only once for each kind of server."""

from baremetal_ha.db.admin import schema

_dumps = {}


def install_schema(db):
    if db.engine.dialect.name == "sqlite" or db.read(_table_names):
        schema.upgrade(db)
    elif dump := _dumps.get(db.engine.dialect.server_version_info):
        db.write(lambda tx: _load(tx, dump))
    else:
        schema.upgrade(db)
        _dumps[db.engine.dialect.server_version_info] = db.read(_dump)


def _table_names(tx):
    return tx.sql.exec_driver_sql("SHOW TABLES").scalars().all()


def _dump(tx):
    run = tx.sql.exec_driver_sql
    return {
        name: (run(f"SHOW CREATE TABLE `{name}`").one()[1], run(f"SELECT * FROM `{name}`").all())
        for name in _table_names(tx)
    }


def _load(tx, dump):
    run = tx.sql.exec_driver_sql
    # The tables are in the order of their names, so one may refer to a later one.
    run("SET foreign_key_checks = 0")
    for name, (definition, rows) in dump.items():
        run(definition)
        for row in rows:
            run(f"INSERT INTO `{name}` VALUES %s", (tuple(row),))
    run("SET foreign_key_checks = 1")
