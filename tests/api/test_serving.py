"""How requests find their route and their process, and how answers are encoded."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baremetal_ha.api.call import json_response
from baremetal_ha.model.errors import ConfigurationError
from baremetal_ha.model.node import Node
from tests.harness.clients import BareMetalClient
from tests.harness.servers import free_port

VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text()
    | st.just("half a pair: \ud83c"),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@given(VALUES)
def test_any_value_is_answered_exactly_and_in_ascii(value):
    body = json_response(200, {"value": value}).body
    assert repr(json.loads(body.decode("ascii"))) == repr({"value": value})


def test_a_record_is_never_encoded_whole():
    with pytest.raises(TypeError):
        json_response(200, Node(driver="redfish", driver_info={"redfish_password": "secret"}))


def test_a_name_is_never_taken_for_a_part_of_the_tree(deploy):
    api = deploy().api
    for name in ("index", "_lookup", "_default", "_item", "__class__", "create", "ports", "v1"):
        node = api.enroll(name=name)
        assert api.node(name)["uuid"] == node
        assert api.get(f"/nodes/{name}/states")["provision_state"] == "enroll"
    for path in ("index", "_lookup/nodes", "nodes/ports/index", "nodes/ports/_queries", "/nodes"):
        assert api.send("GET", f"/v1/{path}").status_code == 404, path


def test_api_processes_share_a_port_only_if_asked_to(deploy):
    cluster = deploy("conductor")
    ports = {"DEFAULT": {"masakari_api_listen_port": free_port()}, "api": {"port": free_port()}}
    shared = ports | {"api": ports["api"] | {"share_port": True}}
    first, second = cluster.start("api", **shared), cluster.start("api", **shared)
    with pytest.raises(ConfigurationError, match="Cannot listen"):
        cluster.start("api", **ports)

    node = cluster.api.enroll()
    first.stop()
    assert second.service.baremetal_url == cluster.api.url
    assert BareMetalClient(cluster.api.url).node(node)["uuid"] == node
