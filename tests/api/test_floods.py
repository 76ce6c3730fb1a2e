"""What a caller who asks too much gets, and what gets through all the same."""

import base64
import gc
import selectors
import socket
import threading
import tracemalloc
from contextlib import ExitStack
from urllib.parse import urlsplit
from uuid import uuid4

import bcrypt
import pytest
import webob

from baremetal_ha.api import admission, auth, rate_limit, server
from baremetal_ha.api.httpd import connections
from baremetal_ha.model.errors import Unavailable
from baremetal_ha.sim.agent import Behaviour
from baremetal_ha.sim.cloud import SimCloud
from tests.harness.instance_ha import Office, report_of
from tests.harness.refusals import fault
from tests.harness.servers import free_port
from tests.harness.waiting import eventually

CRASH = {"event": "LIFECYCLE", "vir_domain_event": "STOPPED_FAILED", "instance_uuid": str(uuid4())}


@pytest.fixture
def allow(monkeypatch):
    """Lets each caller of a deployment make so many more requests, and then none for an hour."""
    monkeypatch.setattr(connections, "PAUSE_BEFORE_429", 0)

    def set_limit(deployment, requests):
        monkeypatch.setattr(rate_limit, "BURST_SECONDS", 3600 * requests)
        deployment.running("api")[0].runtime.conf.set_override("rate_limit", 1 / 3600, "api")

    return set_limit


def test_a_flood_of_reports_is_refused_but_never_a_failed_host(deploy, rack, allow):
    with SimCloud() as cloud:
        office = Office(deploy, cloud, rack)
        office.host(office.segment(), "compute-1")
        allow(office.deployment, 1)
        assert office.ha.send("GET", "/v1/segments").ok

        refused = office.ha.send("POST", "/v1/notifications", report_of("compute-1", CRASH, "VM"))
        assert refused.json()["overLimit"]["code"] == refused.status_code == 429
        assert 0 < int(refused.headers["Retry-After"]) <= 3600
        assert office.ha.send("POST", "/v1/notifications", report_of("nobody")).status_code == 429
        assert office.ha.send("POST", "/v1/notifications", report_of("compute-1")).ok
        assert office.ha.send("GET", "/healthz").ok


def test_only_a_valid_heartbeat_passes_the_limit(open_site, allow):
    site = open_site(agent={"require_tls": False})
    server, api = site.available(behaviour=Behaviour(hangs_on_boot=9)), site.api
    api.ask(server.node, "active")
    api.wait_for(server.node, provision_state="wait call-back", reservation=None)
    token = api.get("/v1/lookup", node_uuid=server.node)["config"]["agent_token"]
    allow(site.deployment, 0)

    def beat(token):
        body = {"callback_url": f"http://127.0.0.1:{free_port()}", "agent_token": token}
        return api.send("POST", f"/v1/heartbeat/{server.node}", body)

    assert "[api] rate_limit" in fault(beat("wrong"), 429)
    assert beat(token).status_code == 202


def test_each_user_has_a_rate_and_strangers_use_up_nobodys(deploy, tmp_path, allow):
    hashed = bcrypt.hashpw(b"secret", bcrypt.gensalt(4)).decode()
    (users := tmp_path / "users").write_text(f"ann:{hashed}\nbob:{hashed}\n")
    d = deploy("api", DEFAULT={"auth_strategy": "http_basic", "http_basic_auth_user_file": users})
    allow(d, 2)

    def statuses(*login):
        return [d.api.send("GET", "/v1/nodes", auth=login).status_code for _ in range(3)]

    assert statuses("ann", "guess") == [401, 401, 429]
    assert statuses("ann", "secret") == statuses("bob", "secret") == [200, 200, 429]


def test_a_queue_of_guesses_keeps_out_no_user_who_has_logged_in(tmp_path):
    hashed = bcrypt.hashpw(b"secret", bcrypt.gensalt(4)).decode()
    (users := tmp_path / "users").write_text(f"ann:{hashed}\n")
    logins = auth.HttpBasic(users, None)

    def log_in(password):
        token = base64.b64encode(b"ann:" + password).decode()
        return logins.identify(webob.Request.blank("/", authorization=f"Basic {token}")).user_name

    assert log_in(b"secret") == "ann"
    while logins._queue.acquire(blocking=False):
        pass
    with pytest.raises(Unavailable, match="Try again"):
        log_in(b"guess")
    assert log_in(b"secret") == "ann"


def test_a_caller_that_waits_for_each_answer_is_only_slowed_down(deploy, monkeypatch):
    monkeypatch.setattr(rate_limit, "BURST_SECONDS", 0)
    api = deploy("api", api={"rate_limit": 50}).api
    assert all(api.send("GET", "/v1/chassis").ok for _ in range(10))


def test_a_body_of_countless_values_is_refused_undecoded(deploy):
    api = deploy("api").api
    # Decoding it would find the missing bracket.
    answer = api.send("POST", "/v1/continue_inspection", data=b"[" + b"{}," * 5_000_000)
    assert "too many values" in fault(answer, 413)


def test_refused_bodies_do_not_pile_up_until_the_next_collection(deploy, request):
    api, body = deploy("api", api={"rate_limit": 1}).api, b"[" + b"{}," * 2_000_000
    request.addfinalizer(gc.enable)
    request.addfinalizer(tracemalloc.stop)
    gc.disable()
    tracemalloc.start()
    answers = [api.send("POST", "/v1/continue_inspection", data=body) for _ in range(7)]
    assert answers[-1].status_code == 429
    assert tracemalloc.get_traced_memory()[0] < 4 * len(body)


def test_large_bodies_of_strangers_take_turns(deploy, monkeypatch):
    monkeypatch.setattr(admission, "LARGE_BODY_WAIT", 0)
    monkeypatch.setattr(admission, "_LARGE_BODIES", turns := threading.BoundedSemaphore(1))
    api = deploy("api").api

    def report(size):
        return api.send("POST", "/v1/continue_inspection", {"logs": "x" * size}).status_code

    assert [report(2**20), report(2**20)] == [400, 400]
    with turns:
        assert [report(2**20), report(2**10)] == [503, 400]


def test_idle_clients_get_only_an_eighth_of_the_descriptors(deploy, monkeypatch):
    monkeypatch.setattr(connections, "IDLE_TIMEOUT", 3600)
    monkeypatch.setattr(server.resource, "getrlimit", lambda _: (80, 80))
    api = deploy("api").api
    address = ("127.0.0.1", urlsplit(api.url).port)
    with ExitStack() as clients, selectors.DefaultSelector() as dropped:
        for _ in range(50):
            idle = clients.enter_context(socket.create_connection(address, 60))
            dropped.register(idle, selectors.EVENT_READ)
        eventually(lambda: len(dropped.select(0)) >= 40)
        assert api.get("/v1/nodes") == {"nodes": []}
