"""What the code assumes about Galera, asked of three real nodes."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from baremetal_ha.db.database import Database
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.recovery import NOTIFICATIONS, still_owned
from baremetal_ha.sim.cloud import SimCloud
from tests.faults.databases import NAME, Galera
from tests.harness.clients import BareMetalClient
from tests.harness.instance_ha import Office
from tests.harness.waiting import eventually


@pytest.fixture(scope="module")
def servers():
    with ExitStack() as stack:
        galera = Galera(Path(stack.enter_context(tempfile.TemporaryDirectory())), {})
        for server in galera.servers:
            stack.callback(server.kill)
        galera.start()
        yield galera.servers


def on(server):
    return {"database": {"connection": f"mysql+pymysql://root@127.0.0.1:{server.port}/{NAME}"}}


def total(servers, *counters):
    return sum(int(server.status(name)) for server in servers for name in counters)


def test_edits_through_every_node_conflict_and_are_all_kept(deploy, servers):
    cluster = deploy(**on(servers[0]))
    for server in servers[1:]:
        cluster.start("api", **on(server))
    apis = [BareMetalClient(each.service.baremetal_url) for each in cluster.running("api")]
    node = cluster.api.enroll()

    def add(number):
        patch = [{"op": "add", "path": f"/extra/k{number}", "value": number}]
        apis[number % 3].call("PATCH", f"/v1/nodes/{node}", patch)
        assert apis[(number + 1) % 3].node(node)["extra"][f"k{number}"] == number

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(add, range(90)))
    assert sorted(cluster.api.node(node)["extra"].values()) == list(range(90))
    assert total(servers, "wsrep_local_cert_failures", "wsrep_local_bf_aborts")


def test_the_check_of_a_recoverys_epoch_is_certified(deploy, rack, servers):
    """An update that changes nothing would lock the row on its own node only."""
    with SimCloud() as cloud:
        office = Office(deploy, cloud, rack, **on(servers[0]))
        office.host(office.segment(), "compute-1")
        uuid, db = office.report("compute-1"), office.deployment.db
    work = db.read(lambda tx: NOTIFICATIONS.get(tx, uuid))
    before = total(servers, "wsrep_replicated")
    assert db.write(lambda tx: still_owned(tx, work))
    assert total(servers, "wsrep_replicated") == before + 1


def test_a_transaction_that_begins_with_a_write_sees_earlier_commits(deploy, servers):
    cluster = deploy(**on(servers[0]))
    node = cluster.api.enroll()
    cluster.running("conductor")[0].stop()
    lagging = Database(cluster.config("lagging", on(servers[1])))

    def write_then_read(tx):
        NODES.delete_where(tx, id=0)
        return NODES.get(tx, node).description

    for number in range(300):
        text = str(number) * 1000
        cluster.db.write(lambda tx, t=text: NODES.update(tx, NODES.get(tx, node), description=t))
        assert lagging.write(write_then_read) == text
    lagging.close()


def test_every_table_has_the_primary_key_that_replication_needs(deploy, servers):
    deploy("api", **on(servers[0]))
    tables = f"SELECT table_name FROM information_schema.{{}} WHERE table_schema = '{NAME}'"
    keyed = tables.format("table_constraints") + " AND constraint_type = 'PRIMARY KEY'"
    assert set(servers[0].query(tables.format("tables"))) == set(servers[0].query(keyed)) != set()


def test_a_node_without_a_quorum_gives_503_and_no_stale_answer(deploy, servers):
    api = deploy("api", **on(servers[0])).api
    servers[0].query("SET GLOBAL wsrep_provider_options = 'gmcast.isolate=1'")
    eventually(lambda: servers[0].status("wsrep_ready") == "OFF")
    assert api.send("GET", "/v1/nodes").status_code == 503
    servers[0].query("SET GLOBAL wsrep_provider_options = 'gmcast.isolate=0'")
    eventually(lambda: api.send("GET", "/v1/nodes").ok)
