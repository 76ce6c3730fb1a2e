from collections import Counter
from datetime import UTC, datetime
from itertools import product

import sqlalchemy as sa

from baremetal_ha.api.monitoring.port import MonitoringPort
from baremetal_ha.db.queries.fence_states import FENCE_STATES
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.recovery import HOSTS
from baremetal_ha.model.fence_state import FenceState
from baremetal_ha.model.node import Node
from baremetal_ha.model.segment import Host, ProtectionState
from tests.harness.clients import Client
from tests.harness.monitoring import Scrape, promtool
from tests.harness.waiting import eventually

FRESH = {"monitoring": {"cache_time": 0, "port": 0}}


def monitor(instance, request):
    port = MonitoringPort(instance.runtime, [instance.service])
    port.start()
    request.addfinalizer(port.stop)
    return Client(port.url, {})


def test_each_api_tells_of_the_whole_cluster_and_each_process_of_its_own_work(
    open_office, either_database, request
):
    office = open_office(**FRESH, **either_database)
    d, api = office.deployment, office.api
    conductor = d.start("conductor")
    own, second = monitor(conductor, request), Client(d.start("api").service.baremetal_url, {})
    office.host(office.segment('a "b" \\ é'), "c1")
    office.report("c1")
    api.move(api.enroll(), "manage")
    api.enroll(name="idle")

    for scrape in Scrape(api), Scrape(second):
        assert scrape("nodes") == 2 and scrape("nodes", provision_state="manageable") == 1
        assert scrape("hosts", segment='a "b" \\ é', standing="not linked") == 1
        assert scrape("recoveries", kind="COMPUTE_HOST") == 1
        assert (scrape("members", role="conductor"), scrape("members", role="engine")) == (1, 0)
        assert (scrape("nodes_unserved"), scrape("operations_ended_total")) == (0, 0)
    assert Scrape(api)("http_requests_total", api="baremetal", status="201") == 2
    assert Scrape(second)("http_requests_total", status="201") is None
    eventually(lambda: Scrape(own)("operations_ended_total", kind="verify", outcome="succeeded"))
    assert Scrape(own)("nodes") is None

    conductor.die()
    api.ask("idle", "manage")
    conductor.expire_lease()
    d.clock.advance(500)
    scrape = Scrape(api)
    assert (scrape("member_up", name=conductor.name), scrape("nodes_unserved")) == (0, 2)
    assert scrape("operation_delay_seconds") >= 500 and scrape("recovery_age_seconds") >= 500
    promtool("check", "metrics", input=scrape.text)


def test_a_scrape_costs_the_same_queries_and_series_for_any_fleet_and_is_cached(deploy):
    d = deploy("api", **FRESH)
    instance, statements = d.running("api")[0], []
    sa.event.listen(
        instance.runtime.db.engine, "before_cursor_execute", lambda *call: statements.append(call)
    )

    def cost():
        statements.clear()
        return len(Scrape(d.api).samples), len(statements)

    cost()  # The first request adds its own series.
    empty = cost()
    d.db.write(lambda tx: [NODES.insert(tx, Node(driver="ipmi")) for _ in range(200)])
    assert cost() == empty and Scrape(d.api)("nodes") == 200

    instance.runtime.conf.set_override("cache_time", 3600, "monitoring")
    assert [cost()[1], cost()[1]] == [empty[1], 0]


def test_hosts_are_counted_by_the_standing_that_each_shows(open_office, either_database):
    office = open_office(**either_database)
    segment, now = office.segment()["uuid"], datetime.now(UTC)
    guards = [
        None,
        {},
        {"bmc_error": "e"},
        {"power": "power off"},
        {"held_by": segment, "bmc_error": "e"},
        {"held_by": segment, "fenced_at": now},
        {"linked_address": "a", "bmc_address": "A", "bmc_error": "e"},
        {"linked_identity": "a", "identity": "b"},
        {"linked_identity": "a", "linked_address": "a", "bmc_address": "a"},
    ]
    hosts = [{}, {"on_maintenance": True}, {"link_suspended": "why"}, {"down_since": now}]

    def fill(tx):
        for number, (guard, host) in enumerate(product(guards, hosts)):
            if guard is not None:
                host = host | {"node_uuid": NODES.insert(tx, Node(driver="ipmi")).uuid}
                FENCE_STATES.insert(tx, FenceState(node_uuid=host["node_uuid"], **guard))
            fixed = {"type": "c", "control_attributes": "c", "segment_uuid": segment}
            HOSTS.insert(tx, Host(name=f"c{number}", **fixed, **host))

    office.deployment.db.write(fill)
    shown = Counter(host["standing"] for host in office.ha.get("/v1/hosts")["hosts"])
    scrape = Scrape(office.api)
    assert {each: scrape("hosts", standing=each) for each in ProtectionState} == shown


def test_a_process_lives_but_is_not_ready_without_its_database_or_its_lease(deploy, request):
    d = deploy(**FRESH)
    [api], [conductor] = d.running("api"), d.running("conductor")
    own = monitor(conductor, request)
    assert own.get("/readyz") == {"ready": True, "checks": {"database": True, "lease": True}}
    assert d.ha.get("/readyz")["ready"]

    conductor.lease_paused.set()
    eventually(lambda: conductor.die() or conductor.dead.clear() or not own.send("GET", "/readyz"))
    assert own.send("GET", "/readyz").json()["checks"] == {"database": True, "lease": False}

    api.die()
    statuses = [d.api.send("GET", path).status_code for path in ("/healthz", "/readyz")]
    assert statuses == [200, 503]
    assert (Scrape(d.api)("database_up"), Scrape(d.api)("nodes")) == (0, None)
