"""What requests and periodic passes cost the database. None may grow dearer with the site."""

import re
from collections import Counter, defaultdict
from functools import partial

import pytest

from baremetal_ha.api.routing import routes_of
from baremetal_ha.api.service import build_apis
from baremetal_ha.model.record import new_uuid
from baremetal_ha.sim.agent import Behaviour
from baremetal_ha.sim.cloud import SimCloud
from tests.harness.records import make, uuid_of
from tests.harness.servers import free_port
from tests.harness.simulated_site import SimulatedSite
from tests.harness.statements import recording
from tests.harness.waiting import eventually

PARTS = ("ports", "portgroups", "volume/connectors", "volume/targets")
HARMLESS = {"event": "LIFECYCLE", "vir_domain_event": "STARTED", "instance_uuid": new_uuid()}
OFTEN = dict.fromkeys(
    (
        "sync_power_state_interval",
        "power_failure_recovery_interval",
        "sync_local_state_interval",
        "check_provision_state_interval",
        "node_history_cleanup_interval",
        "conductor_cleanup_interval",
    ),
    0.2,
)
# Each of these is about all records of its table, and reads them in one statement.
PASSES_OVER_ALL = {
    "fences": {"guards"},
    "detection": {"segments", "segment_watches", "hosts", "guards"},
    "monitors": {"monitors"},
    "periodics": {"hosts", "nodes", "node_history"},
}
STATEMENTS_OF_A_PASS = {
    "allocator": 1,
    "detection": 10,
    "engine": 2,
    "fault recovery": 1,
    "fences": 2,
    "identity checks": 1,
    "monitors": 1,
    "operations": 1,
    "periodics": 6,
    "power sync": 1,
    "takeover": 2,
}


@pytest.fixture
def cloudy(deploy, rack):
    with SimCloud() as cloud:
        yield SimulatedSite(deploy, cloud, rack)


def cost(deployment, request):
    with recording(*deployment.running("api")) as statements:
        request()
    return statements


def scans(deployment, statements):
    return {table for each in statements for table in each.scans(deployment.db)} - {"members"}


def test_common_requests_cost_a_fixed_number_of_statements(open_site):
    site = open_site(agent={"require_tls": False})
    # The test plays its agent.
    server = site.available(behaviour=Behaviour(hangs_on_boot=9))
    cluster, api, mac, found = site.deployment, site.api, server.machine.macs[0], {}
    beat = {"callback_url": f"http://127.0.0.1:{free_port()}"}

    def look_up():
        beat["agent_token"] = api.get("/v1/lookup", addresses=mac)["config"]["agent_token"]

    def measure(name, request):
        statements = cost(cluster, request)
        writes = sum(each.writes for each in statements)
        found[name] = (len(statements) - writes, writes)
        assert not scans(cluster, statements) - {"operations"}, name

    measure("enrol", partial(api.enroll, name="n"))
    node = api.node("n")["uuid"]
    measure("read", partial(api.node, node))
    measure("page", partial(api.get, "/v1/nodes/detail", provision_state="enroll"))
    measure("edit", partial(api.edit, node, description="new"))
    measure("edit that changes nothing", partial(api.edit, node, description="new"))
    measure("add a port", partial(make, api, "ports", node))
    measure("power", partial(api.put, f"/v1/nodes/{node}/states/power", {"target": "power on"}))
    api.settled(node)
    measure("manage", partial(api.ask, node, "manage"))
    api.settled(node)
    node = server.node
    measure("deploy", partial(api.ask, node, "active"))
    api.wait_for(node, provision_state="wait call-back", reservation=None)
    # The machine's own requests for its boot files must not be counted as the lookup's.
    eventually(lambda: server.behaviour.hangs_on_boot < 9)
    measure("lookup", look_up)
    measure("heartbeat", partial(api.post, f"/v1/heartbeat/{node}", beat))

    # Reads, and writes. One write of each change is its entry in the audit.
    assert found == {
        "enrol": (0, 2),
        "read": (1, 0),
        "page": (1, 0),
        "edit": (1, 2),
        "edit that changes nothing": (1, 0),
        "add a port": (1, 3),
        "power": (6, 3),
        "manage": (3, 3),
        "deploy": (7, 3),
        "lookup": (5, 1),
        "heartbeat": (3, 2),
    }


def grow(site, node, by):
    """Add so many of each kind of record. Return one of each, by its collection."""
    api, one = site.api, {}
    for _ in range(by):
        one |= {part: make(api, part, node) for part in PARTS}
        one |= {kind: make(api, kind) for kind in ("chassis", "deploy_templates", "runbooks")}
        chassis = uuid_of(one["chassis"])
        api.move(api.enroll(parent_node=node, chassis_uuid=chassis), "manage")
        one["allocations"] = make(api, "allocations")
        name = f"compute-{len(site.rack.machines) + 1}"
        api.move(api.enroll("redfish", name=name, driver_info=site.plug_in(name)), "manage")
        site.enroll(name)
        site.add_server(name)
        site.ends(report := site.report(name, "VM", HARMLESS), "ignored")
        segment = {"name": name, "service_type": "compute", "recovery_method": "auto"}
        site.ha.post("/v1/segments", {"segment": segment})
    idents = {kind.rpartition("/")[2]: uuid_of(path) for kind, path in one.items()}
    idents |= dict.fromkeys(("notifications", "recoveries"), report)
    return idents | {"nodes": node, "segments": site.segment, "hosts": site.host(name)["uuid"]}


def cost_of_each_read(site, idents):
    """By route, for each that answers with these records."""
    (api,), costs = site.deployment.running("api"), {}
    for client, served in zip((site.api, site.ha), build_apis(api.runtime), strict=True):
        for template, route in routes_of(served.root):
            path = re.sub(r"(\w+)/\{\w+\}", lambda m: f"{m[1]}/{idents.get(m[1], '{x}')}", template)
            if route.method == "GET" and path.startswith("/v1/") and "{" not in path:
                with recording(api) as statements:
                    if client.send("GET", path).ok:
                        costs[template] = statements
    return costs


def test_no_read_writes_or_costs_a_query_a_row(cloudy):
    site = cloudy.start(hosts=1)
    node = site.api.enroll()
    few, many = (cost_of_each_read(site, grow(site, node, by)) for by in (1, 3))

    assert {"/v1/nodes/detail", "/v1/ports", "/v1/hosts", "/v1/notifications"} < many.keys()
    assert {path: len(many[path]) for path in few} == {path: len(few[path]) for path in few}
    assert [path for path in many if any(each.writes for each in many[path])] == []
    of_one_record = {path: scans(site.deployment, many[path]) for path in many if "{" in path}
    # A forecast has to know whether any other host sees a host's disks.
    forecasts = ("/v1/segments/{segment_id}/capacity", "/v1/hosts/{host_id}/drain/plan")
    walked = {path: tables for path, tables in of_one_record.items() if tables}
    assert walked == dict.fromkeys(forecasts, frozenset({"monitors"}))


def test_a_site_at_rest_costs_no_write_and_no_query_a_row(cloudy):
    site = cloudy.start(hosts=3, conductor=OFTEN)
    api, cluster = site.api, site.deployment
    for _ in range(3):
        api.move(api.enroll("redfish", driver_info=site.rack.add().driver_info()), "manage")
        api.move(api.enroll(), "manage", "provide", "active")
    site.until(lambda: all(host["power"] for host in site.ha.get("/v1/hosts")["hosts"]))
    known = {node["uuid"] for node in api.get("/v1/nodes")["nodes"]}

    def rounds():
        """Until each BMC has been read, and each pass made, three more times."""
        readings = {bmc: bmc.requests.total() + 3 for bmc in site.rack.redfish.values()}
        with recording(*cluster.running("conductor"), *cluster.running("engine")) as statements:
            eventually(lambda: all(bmc.requests.total() >= n for bmc, n in readings.items()))
            thrice = Counter({name: 3 * each for name, each in STATEMENTS_OF_A_PASS.items()})
            eventually(lambda: Counter(map(pass_of, list(statements))) >= thrice)
        return statements

    def pass_of(statement):
        return "periodics" if statement.thread.startswith("Thread") else statement.thread

    rounds()  # in which the first readings are stored
    by_pass = defaultdict(dict)
    for statement in rounds():
        # Once in six heartbeats, an engine notes for each segment that it is still watched.
        if "segment_watches" in statement.sql and (statement.writes or "WHERE" in statement.sql):
            continue
        assert not statement.writes, statement
        assert known.isdisjoint(statement.values), statement
        by_pass[pass_of(statement)][statement.sql] = statement

    counts = {name: len(statements) for name, statements in by_pass.items()}
    assert counts == STATEMENTS_OF_A_PASS
    walked = {name: scans(cluster, statements.values()) for name, statements in by_pass.items()}
    assert {name: tables for name, tables in walked.items() if tables} == PASSES_OVER_ALL
