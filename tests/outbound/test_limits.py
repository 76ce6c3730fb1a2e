"""No peer can keep a call open, or fill the memory. Without the limits, these tests never end."""

import socket
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
import requests
import webob
from keystoneauth1.exceptions import ClientException

from baremetal_ha import conf as options
from baremetal_ha.api.auth import Keystone
from baremetal_ha.cloud.session import load_session
from baremetal_ha.drivers.agent.client import AgentClient
from baremetal_ha.images.sources import Sources
from baremetal_ha.inspection.findings import InspectionFailed
from baremetal_ha.inspection.rules.api_call import api_call
from baremetal_ha.model.agent import AgentContact
from baremetal_ha.model.errors import Error
from baremetal_ha.outbound import sessions
from tests.harness.deployment import write_config
from tests.harness.rude_peer import ENDLESS, SLOW, RudePeer

SOON = 0.2


def configured(tmp_path, url):
    login = {"auth_type": "v3token", "auth_url": url, "token": "t"}
    waits = {"webserver_connection_timeout": 1, "image_download_timeout": 1}
    given = {
        "DEFAULT": waits,
        "agent": {"command_timeout": 1},
        "nova": login | {"timeout": SOON},
        "keystone_authtoken": login | {"http_connect_timeout": 1, "http_request_max_retries": 0},
    }
    return options.load([str(write_config(tmp_path / "conf", given))])


def ask_agent(conf, url):
    AgentClient(conf, AgentContact(url, "t", None, datetime.now(UTC)), lambda: None).commands()


def check_token(conf, url):
    Keystone(conf, "baremetal").identify(webob.Request.blank("/", headers={"X-Auth-Token": "t"}))


CALLS = {
    "agent": ask_agent,
    "image server": lambda conf, url: Sources(conf).read(url, 2**20),
    "cloud": lambda conf, url: load_session(conf).get(url, authenticated=False),
    "token check": check_token,
    "inspection rule": lambda conf, url: api_call(
        SimpleNamespace(conf=conf), url, timeout=SOON, retries=1
    ),
}


@pytest.mark.parametrize("manner", ["drips a header", "redirects with a body"])
@pytest.mark.parametrize("call", CALLS)
def test_every_kind_of_call_ends(tmp_path, call, manner):
    with RudePeer(manner) as peer, pytest.raises((Error, ClientException, InspectionFailed)):
        CALLS[call](configured(tmp_path, peer.url), peer.url)


@pytest.mark.parametrize("manner", SLOW)
@pytest.mark.parametrize("proxied", [False, True])
def test_a_timeout_covers_the_whole_answer(manner, proxied):
    with RudePeer(manner) as peer, pytest.raises(requests.RequestException, match="timed out"):
        proxies = {"http": peer.url} if proxied else {}
        sessions.protect(requests.Session()).get(peer.url, timeout=SOON, proxies=proxies)


@pytest.mark.parametrize("manner", ["fails with a body", "inflates"])
def test_an_answer_is_capped_as_it_is_decoded(manner):
    with RudePeer(manner) as peer, pytest.raises(sessions.AnswerTooLarge):
        sessions.protect(requests.Session(), most=2**21).get(peer.url, timeout=60)


def test_a_timeout_covers_a_request_that_is_never_read():
    with socket.create_server(("127.0.0.1", 0)) as deaf, pytest.raises(OSError, match="timed out"):
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        sessions.protect(requests.Session()).post(url, bytes(2**25), timeout=SOON)


def test_a_rude_bmc_leaves_its_node_free(deploy):
    waits = {"read_timeout": 1, "power_read_timeout": 1}
    api = deploy(redfish=waits).api
    for manner, cause in [("drips a header", "within 1 s"), (next(iter(ENDLESS)), "redirects")]:
        with RudePeer(manner) as peer:
            info = {"redfish_address": peer.url, "redfish_system_id": "/redfish/v1/Systems/1"}
            node = api.enroll("redfish", driver_info=info)
            assert cause in api.send("GET", f"/v1/nodes/{node}/management/boot_device").text
            api.delete(f"/v1/nodes/{node}")
