import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest
import requests
import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from baremetal_ha.db.database import Database, DatabaseUnavailable, Stale
from baremetal_ha.db.mysql_connection import MysqlConnection
from baremetal_ha.db.queries import overview, tallies
from baremetal_ha.db.queries.members import MEMBERS
from baremetal_ha.db.queries.nodes import NODES
from tests.harness.waiting import eventually


def test_concurrent_edits_of_one_node_are_all_kept(deploy, either_database):
    cluster = deploy("api", "api", "conductor", **either_database)
    node = cluster.api.enroll()
    clients = [type(cluster.api)(each.service.baremetal_url) for each in cluster.running("api")]

    def add(number):
        patch = [{"op": "add", "path": f"/extra/k{number}", "value": number}]
        clients[number % 2].call("PATCH", f"/v1/nodes/{node}", patch)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(add, range(30)))
    assert sorted(cluster.api.node(node)["extra"].values()) == list(range(30))


def test_names_and_text_mean_the_same_on_both_databases(deploy, either_database):
    api = deploy(**either_database).api
    lower = api.enroll(name="rack", description="héllo 🌍 '; --")
    upper = api.enroll(name="RACK")
    assert (api.node("rack")["uuid"], api.node("RACK")["uuid"]) == (lower, upper)
    assert api.node(lower)["description"] == "héllo 🌍 '; --"
    twin = api.send("POST", "/v1/nodes", {"driver": "fake-hardware", "name": "rack"})
    assert (twin.status_code, "name rack" in twin.text) == (409, True)


def test_a_deadlock_at_commit_is_retried_in_requests_and_in_the_loop(deploy):
    cluster = deploy()
    attempts = []

    def deadlock_twice_in_three(tx):
        attempts.append(None)
        if len(attempts) % 3:
            raise sa.exc.OperationalError(
                "COMMIT", None, pymysql.OperationalError(1213, "Deadlock")
            )

    for instance in cluster.instances:
        instance.before_commit = deadlock_twice_in_three
    node = cluster.api.enroll()
    assert cluster.api.move(node, "manage", "provide", "active")["provision_state"] == "active"
    assert len(cluster.api.get(f"/v1/nodes/{node}/history")["history"]) == 3


def test_a_process_that_freezes_in_a_transaction_does_not_keep_its_rows(deploy, mariadb):
    cluster = deploy(database={"connection": mariadb.new_database(), "timeout": 60})
    node = cluster.api.enroll()
    brief = {"cluster": {"lease_duration": 1, "renew_interval": 0.5}}
    frozen = Database(cluster.config("frozen", brief))

    seen = []

    def freeze_until_another_has_written(tx):
        seen.append(NODES.get(tx, node).description)
        if len(seen) == 1:
            NODES.update(tx, NODES.get(tx, node), description="frozen")
            cluster.api.edit(node, description="awake")

    frozen.write(freeze_until_another_has_written)
    # The server has rolled it back, so it starts again and reads what the other has written.
    assert seen == [None, "awake"]
    frozen.close()
    assert cluster.api.node(node)["description"] == "awake"


def test_half_a_surrogate_pair_from_a_peer_can_be_stored(deploy, either_database):
    cluster = deploy(**either_database)
    node = cluster.api.enroll()
    cluster.db.write(lambda tx: NODES.update(tx, NODES.get(tx, node), last_error="é \ud83d"))
    assert cluster.api.node(node)["last_error"] == "é ?"


def test_a_pooled_connection_that_the_server_closed_costs_no_request(deploy, mariadb):
    cluster = deploy(database={"connection": mariadb.new_database()})
    node = cluster.api.enroll()

    def close_the_others(tx):
        others = "SELECT id FROM information_schema.processlist "
        others += "WHERE db = DATABASE() AND id != CONNECTION_ID()"
        for number in tx.sql.exec_driver_sql(others).scalars().all():
            try:
                tx.sql.exec_driver_sql(f"KILL {number}")
            except DBAPIError as error:
                # One that was closing when it was listed, such as a killed one, is unknown by now.
                assert error.orig.args[0] == pymysql.constants.ER.NO_SUCH_THREAD

    cluster.db.read(close_the_others)
    cluster.api.call("PATCH", f"/v1/nodes/{node}", [{"op": "add", "path": "/name", "value": "a"}])
    cluster.db.read(close_the_others)
    assert cluster.api.node(node)["name"] == "a"


def test_a_closed_connection_costs_no_request_after_a_lost_race_either(deploy, mariadb):
    """MySQL closes each connection that has been idle for a lease."""
    db, attempts = deploy("api", database={"connection": mariadb.new_database()}).db, []

    def lose_a_race_and_then_the_connection(tx):
        attempts.append(None)
        if len(attempts) == 1:
            raise Stale
        if len(attempts) == 2:
            tx.sql.connection.dbapi_connection._sock.shutdown(socket.SHUT_RDWR)
        return tx.sql.exec_driver_sql("SELECT 1").scalar_one()

    assert (db.write(lose_a_race_and_then_the_connection), len(attempts)) == (1, 3)


def test_only_a_connection_that_verifies_the_server_loads_cas():
    def context(**settings):
        return MysqlConnection(defer_connect=True, **settings).ctx

    assert context().cert_store_stats()["x509"] == 0
    verifying = context(ssl_ca=requests.certs.where(), ssl_verify_identity=True)
    assert (verifying.verify_mode, verifying.check_hostname) == (ssl.CERT_REQUIRED, True)


def test_nodes_and_hosts_are_counted_under_mysqls_default_mode(deploy, mariadb):
    url = f"{mariadb.new_database()}?sql_mode=ONLY_FULL_GROUP_BY,STRICT_TRANS_TABLES"
    db = deploy("api", database={"connection": url}).db
    mode = db.read(lambda tx: tx.sql.exec_driver_sql("SELECT @@sql_mode").scalar_one())
    assert mode == "STRICT_TRANS_TABLES"
    assert not db.read(overview.census).states and not db.read(tallies.protection_states)


def test_a_write_whose_commit_was_cut_off_is_not_repeated(deploy, mariadb):
    cluster = deploy("api", database={"connection": mariadb.new_database()})
    attempts = []

    def lose_the_connection(tx):
        attempts.append(number := tx.sql.exec_driver_sql("SELECT CONNECTION_ID()").scalar_one())
        cluster.db.read(lambda other: other.sql.exec_driver_sql(f"KILL {number}"))

    with pytest.raises(DatabaseUnavailable):
        cluster.db.write(lose_the_connection)
    assert len(attempts) == 1


def test_a_server_that_refuses_work_but_keeps_its_sockets_is_left(deploy, mariadb):
    cluster = deploy(database={"connection": mariadb.new_database()})
    node = cluster.api.enroll()

    def sql(statement):
        return cluster.db.read(lambda tx: tx.sql.exec_driver_sql(statement).close())

    def refuse(table, code):
        """As behind a proxy that has moved on: only the connections that are open get this."""
        with pymysql.connect(host="127.0.0.1", port=mariadb.port, user="root") as newest:
            last = newest.thread_id()
        sql(f"DROP TRIGGER IF EXISTS refuse_{table}")
        sql(
            f"CREATE TRIGGER refuse_{table} BEFORE UPDATE ON {table} FOR EACH ROW "
            f"IF CONNECTION_ID() < {last} THEN SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = {code}; "
            "END IF"
        )

    def lease():
        return cluster.db.read(lambda tx: MEMBERS.find(tx, role="conductor"))

    for code in (1047, 1290, 1836):
        refuse("nodes", code)
        cluster.api.edit(node, name=f"after-{code}")
        assert cluster.api.node(node)["name"] == f"after-{code}"

        refuse("members", code)
        before = lease()
        eventually(lambda before=before: lease().version > before.version + 1)
        assert lease().session == before.session


def test_readers_leave_a_server_that_has_refused_a_lease(deploy, mariadb):
    db = deploy("api", database={"connection": mariadb.new_database()}).db
    leases = db.dedicated()

    def number(tx):
        return tx.sql.exec_driver_sql("SELECT CONNECTION_ID()").scalar_one()

    before = db.read(number)
    refusal = "SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1290"
    with pytest.raises(DatabaseUnavailable):
        leases.write(lambda tx: tx.sql.exec_driver_sql(refusal))
    newest = leases.read(number)
    leases.close()
    assert before < newest < db.read(number)
