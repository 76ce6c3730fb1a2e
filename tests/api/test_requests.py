"""What every route shares: versions, limits, errors, links and the OpenAPI documents."""

import json
import re
import socket
from urllib.parse import urlsplit

import jsonschema
import pytest
import requests
from hypothesis import given, settings
from hypothesis import strategies as st

from baremetal_ha.api.body import decode_json
from baremetal_ha.model.errors import Invalid
from tests.harness.clients import Client
from tests.harness.refusals import at, fault, patch

VERSION = "X-OpenStack-Ironic-API-Version"


def nested(levels):
    return '{"a":' * levels + "1" + "}" * levels


def post(client, path, data):
    return client.session.post(client.url + path, data=data, timeout=60)


def test_versions_are_negotiated(deploy):
    d = deploy("api")
    bare = Client(d.api.url, {})
    for headers, agreed in [
        ({}, "1.1"),
        ({VERSION: "1.50"}, "1.50"),
        ({VERSION: "LATEST"}, "1.115"),
        ({"OpenStack-API-Version": "compute 2.1, baremetal 1.9", VERSION: "1.50"}, "1.9"),
    ]:
        assert bare.send("GET", "/v1", headers=headers).headers[VERSION] == agreed
    for wrong in ("1.0", "1.116", "2.1", "1", "1.2.3", "one"):
        answer = bare.send("GET", "/v1/nodes", headers={VERSION: wrong})
        assert "1.1 to 1.115" in fault(answer, 406)
        assert answer.headers["X-OpenStack-Ironic-API-Maximum-Version"] == "1.115"
        assert VERSION not in answer.headers

    def ha(version):
        return d.ha.send("GET", "/healthcheck", headers={"OpenStack-API-Version": version})

    assert ha("instance-ha latest").headers["OpenStack-API-Version"] == "instance-ha 1.3"
    assert ha("instance-ha 1.4").json()["masakariFault"]["code"] == 406
    assert "'x'" in ha("instance-ha x").json()["badRequest"]["message"]


def test_discovery_offers_what_the_version_has(deploy):
    api = deploy("api").api
    assert api.get("/")["default_version"]["links"][0]["href"] == f"{api.url}/v1/"
    assert "runbooks" not in at(api, "1.91").get("/v1")
    assert at(api, "1.92").get("/v1")["runbooks"][0]["href"] == f"{api.url}/v1/runbooks/"


def test_a_path_has_several_spellings(deploy):
    api = deploy().api
    plain, dotted = api.enroll(name="a"), api.enroll(name="b.json")
    for path in ("/v1/nodes/a", "/nodes/a", "/v1/nodes/a/", f"/v1/nodes/{plain.replace('-', '')}"):
        assert api.get(path)["uuid"] == plain
    assert at(api, "1.90").node("a.json")["uuid"] == plain
    assert at(api, "1.90").node("b.json")["uuid"] == dotted
    assert at(api, "1.91").send("GET", "/v1/nodes/a.json").status_code == 404


def test_errors_name_their_cause_and_request(deploy):
    api = deploy("api").api
    wrong_method = api.send("PUT", "/v1/nodes")
    assert "GET, POST" in fault(wrong_method, 405)
    assert wrong_method.headers["Allow"] == "GET, POST"
    assert re.fullmatch("req-[0-9a-f-]{36}", wrong_method.headers["X-Openstack-Request-Id"])
    assert "/v1/nothing" in fault(api.send("GET", "/v1/nothing"), 404)
    assert "'colour'" in fault(api.send("GET", "/v1/nodes?colour=red"), 400)
    assert "UTF-8" in fault(api.send("GET", "/v1/nodes/%ff"), 400)
    assert "UTF-8" in fault(api.send("GET", "/v1/nodes?owner=%ff"), 400)
    assert "Accept" in fault(api.send("GET", "/v1/nodes", headers={"Accept": "text/xml"}), 406)
    for lenient in ("text/html,*/*;q=0.8", "application/json; charset=utf-8", ""):
        assert api.send("GET", "/v1/nodes", headers={"Accept": lenient}).ok, lenient
    assert "No conductor" in fault(api.send("POST", "/v1/nodes", {"driver": "ipmi"}), 503)


def test_a_body_is_at_most_one_mebibyte_on_both_apis(deploy):
    d = deploy()
    body = b'{"driver": "fake-hardware"}'.ljust(1024 * 1024)
    assert post(d.api, "/v1/nodes", body).status_code == 201
    assert post(d.api, "/v1/nodes", iter([body[:9], body[9:]])).status_code == 201
    for too_much in (body + b" ", iter([body, b" "]), body * 20):
        assert "1024 KiB" in fault(post(d.api, "/v1/nodes", too_much), 413)
    assert "1024 KiB" in post(d.ha, "/v1/segments", body + b" ").json()["overLimit"]["message"]
    assert len(d.api.get("/v1/nodes")["nodes"]) == 2


def test_a_body_has_at_most_25_levels_on_both_apis(deploy):
    d = deploy()
    node = '{"driver": "fake-hardware", "extra": %s}'
    assert post(d.api, "/v1/nodes", node % nested(24)).status_code == 201
    for levels in (25, 100_000):
        assert "25 levels" in fault(post(d.api, "/v1/nodes", node % nested(levels)), 400)
    assert "25 levels" in post(d.ha, "/v1/segments", nested(26)).json()["badRequest"]["message"]


def test_patches_cannot_add_up_to_a_larger_field(deploy):
    api = deploy(api={"max_json_body_size": 4, "max_json_body_size_provision": 4}).api
    node, filler = api.enroll(), "x" * 3000
    for field, fitting, limit in (("extra", "a", "4 KiB"), ("instance_info", "ab", "8 KiB")):
        for key in fitting:
            assert patch(api, node, "add", f"/{field}/{key}", filler).ok
        assert limit in fault(patch(api, node, "add", f"/{field}/z", filler), 413)
        assert "z" not in api.node(node)[field]


def test_patches_cannot_add_up_to_more_levels(deploy):
    api = deploy().api
    node = api.enroll(extra=json.loads(nested(20)))
    deeper = [{"op": "add", "path": "/extra" + "/a" * 20, "value": json.loads(nested(10))}]
    assert "25 levels" in fault(api.send("PATCH", f"/v1/nodes/{node}", deeper), 400)


@pytest.mark.parametrize("body", [b"{", b"NaN", b"[1e999]", b'"\\ud800"', b"\xff{}", b"9" * 5000])
def test_json_that_no_database_stores_is_refused(body):
    with pytest.raises(Invalid, match="not valid"):
        decode_json(body, 25)


def test_no_value_in_any_node_field_causes_a_server_error(deploy, either_database):
    api = deploy(**either_database).api
    node = api.enroll()
    scalars = st.none() | st.booleans() | st.integers() | st.text() | st.just("x" * 300)
    values = st.recursive(
        scalars, lambda v: st.lists(v, max_size=2) | st.dictionaries(st.text(), v, max_size=2)
    )

    @settings(max_examples=150)
    @given(st.sampled_from(sorted(api.node(node))), values)
    def send(field, value):
        created = api.send("POST", "/v1/nodes", {"driver": "fake-hardware", field: value})
        patch = [{"op": "add", "path": f"/{field}", "value": value}]
        patched = api.send("PATCH", f"/v1/nodes/{node}", patch)
        listed = api.send("GET", "/v1/nodes", params={field: str(value), "sort_key": field})
        assert {created.status_code, patched.status_code, listed.status_code} < set(range(500))

    send()


@pytest.mark.parametrize(
    ("options", "base"),
    [
        ({}, "http://inner:1"),
        ({"api": {"public_endpoint": "https://set.example/bm/"}}, "https://set.example/bm"),
        ({"oslo_middleware": {"enable_proxy_headers_parsing": True}}, "https://outer.example/p"),
    ],
)
def test_links_believe_a_proxy_only_when_told_to(deploy, options, base):
    headers = {
        "Host": "inner:1",
        "X-Forwarded-Proto": "https",
        "X-Forwarded-Host": "outer.example",
        "X-Forwarded-Prefix": "/p",
    }
    answer = deploy("api", **options).api.send("GET", "/v1", headers=headers)
    assert answer.json()["nodes"][0]["href"] == f"{base}/v1/nodes/"


def test_the_rest_of_a_broken_body_is_not_taken_for_a_request(deploy):
    api = deploy("api").api
    with socket.create_connection(("127.0.0.1", urlsplit(api.url).port), 30) as connection:
        chunks = b"Transfer-Encoding: chunked\r\n\r\nx\r\nx\r\nGET /v1 HTTP/1.1\r\n\r\n"
        connection.sendall(b"POST /v1/nodes HTTP/1.1\r\n" + chunks)
        assert re.findall(rb"HTTP/1.1 (\d+)", connection.makefile("rb").read()) == [b"400"]


def test_a_chunk_whose_first_line_never_ends_is_cut_off(deploy):
    api = deploy("api").api
    with socket.create_connection(("127.0.0.1", urlsplit(api.url).port), 30) as connection:
        connection.sendall(b"POST /v1/nodes HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n")
        with pytest.raises(ConnectionError):
            connection.sendall(b"0" * 50_000_000)


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        (b"Content-Length: -1\r\n\r\n", b"400"),
        (b"Content-Length: 99999999999\r\n\r\n", b"413"),
        (b"Transfer-Encoding: chunked\r\n\r\nnot hex\r\n0\r\n\r\n", b"400"),
        (b" folded onto nothing\r\n\r\n", b"400"),
        (b"Content_Length: x\r\n\r\n", b"400"),  # for the missing driver
        (b'Host: a\rb\r\nContent-Length: 18\r\n\r\n{"driver": "ipmi"}', b"400"),
        (b"Forwarded: nonsense\r\n\r\n", b"400"),  # for the missing driver
    ],
)
def test_malformed_headers_get_an_answer(deploy, ending, status):
    api = deploy("api", oslo_middleware={"enable_proxy_headers_parsing": True}).api
    with socket.create_connection(("127.0.0.1", urlsplit(api.url).port), 30) as connection:
        connection.sendall(b"POST /v1/nodes HTTP/1.1\r\n" + ending)
        assert connection.recv(12) == b"HTTP/1.1 " + status


def test_health_follows_the_database(deploy):
    d = deploy("api")
    assert d.api.send("GET", "/healthcheck").text == "OK"
    d.running("api")[0].die()
    assert d.api.send("GET", "/healthcheck").status_code == 503
    assert d.ha.send("GET", "/healthcheck").status_code == 503


def test_the_openapi_document_describes_real_answers(deploy):
    api = deploy().api
    api.move(api.enroll(name="n", driver_info={"password": "x"}), "manage")
    paths = requests.get(f"{api.url}/openapi.json", timeout=60).json()["paths"]
    for template, path in {
        "/v1/nodes/{node_ident}": "/v1/nodes/n",
        "/v1/nodes/{node_ident}/states": "/v1/nodes/n/states",
        "/v1/nodes/detail": "/v1/nodes/detail",
        "/v1/conductors": "/v1/conductors?detail=true",
        "/v1/drivers/{driver_name}": "/v1/drivers/fake-hardware",
    }.items():
        schema = paths[template]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
        answer = api.get(path)
        jsonschema.validate(answer, schema)
        assert set(answer) <= set(schema["properties"])
    creation = paths["/v1/nodes"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    assert creation["required"] == ["driver"]
    assert creation["properties"]["shard"]["x-openstack-min-version"] == "1.82"
    assert "provision_state" not in creation["properties"]
