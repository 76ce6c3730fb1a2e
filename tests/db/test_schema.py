import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from baremetal_ha.db.admin import schema
from baremetal_ha.model.errors import ConfigurationError
from tests.harness.deployment import Deployment


@pytest.fixture
def empty(tmp_path, either_database):
    deployment = Deployment(tmp_path, **either_database)
    yield deployment.db
    deployment.stop()


def test_the_migrations_build_what_the_models_declare(empty):
    schema.upgrade(empty)

    def differences(tx):
        options = {"compare_type": True, "version_table": schema.VERSION_TABLE}
        context = MigrationContext.configure(tx.sql, opts=options)
        return compare_metadata(context, schema.declared_tables())

    assert empty.read(differences) == []


def test_a_schema_of_another_release_is_refused_with_the_way_out(empty):
    with pytest.raises(ConfigurationError, match="Run `baremetal-ha db upgrade`"):
        schema.check(empty)
    assert schema.upgrade(empty) == schema.upgrade(empty)
    schema.check(empty)

    later = f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'"
    empty.write(lambda tx: tx.sql.exec_driver_sql(later))
    for use in (schema.check, schema.upgrade):
        with pytest.raises(ConfigurationError, match="from a later release"):
            use(empty)
