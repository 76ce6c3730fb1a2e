"""What the API can tell from the address alone."""

from concurrent.futures import ThreadPoolExecutor

from tests.harness.inspection import Machine, add_rule, clause
from tests.harness.refusals import fault, patch


def redfish(address, system=None):
    info = {"redfish_address": address, "redfish_system_id": system}
    return {"driver": "redfish", "driver_info": info}


def ipmi(address, **more):
    return {"driver": "ipmi", "driver_info": {"ipmi_address": address} | more}


def bridged(address, target):
    return ipmi(address, ipmi_bridging="single", ipmi_target_channel=0, ipmi_target_address=target)


ONE_MACHINE = [
    (redfish("bmc.example"), redfish("HTTPS://BMC.Example.:443/")),
    (redfish("bmc.example"), redfish("http://bmc.example/redfish/v1/")),
    (redfish("bmc.example"), redfish("bmc.example/Redfish/V1")),
    (redfish("bmc.example"), redfish("bmc.example", "1")),
    (redfish("bmc.example", "1"), redfish("bmc.example")),
    (redfish("bmc.example", "1"), redfish("bmc.example/redfish/v1/Systems/1/")),
    (redfish("b", "System.Embedded.1"), redfish("b", "/redfish/v1//systems/system%2Eembedded.1/")),
    (redfish("2001:db8::7"), redfish("https://[2001:DB8:0:0::0007]")),
    (redfish("192.0.2.1"), redfish("[::ffff:192.0.2.1]")),
    (redfish("http://b:8000", "1"), redfish("https://b:8000", "Systems/1")),
    (redfish("192.0.2.1", "1"), ipmi("192.0.2.1")),
    (ipmi("192.0.2.1"), redfish("192.0.2.1", "1")),
    (ipmi("b"), ipmi("B.", ipmi_port="623")),
    (ipmi("b:6230"), ipmi("ipmi://b", ipmi_port=6230)),
    (ipmi("b"), bridged("b", "0x20")),
    (bridged("b", "0x82"), bridged("b", 130)),
]
TWO_MACHINES = [
    (redfish("b", "Node0"), redfish("b", "Node1")),
    (redfish("b:8000"), redfish("b:8001")),
    (redfish("proxy/a"), redfish("proxy/b")),
    (redfish("b:8000"), ipmi("b:8000")),
    (ipmi("b:6230"), ipmi("b:6231")),
    (ipmi("b"), bridged("b", "0x82")),
    (bridged("b", "0x82"), bridged("b", "0x84")),
    (ipmi("b") | {"driver": "fake-hardware"},) * 2,
    ({"driver": "redfish"},) * 2,
]


def test_a_machine_is_refused_a_second_node_however_its_address_is_spelt(deploy):
    api = deploy().api
    for first, second in ONE_MACHINE:
        api.enroll(name="first", **first)
        said = fault(api.send("POST", "/v1/nodes", second), 409)
        assert "node first has the same BMC address" in said, second

        idle = api.enroll(second["driver"])
        fault(patch(api, idle, "add", "/driver_info", second["driver_info"]), 409)
        assert api.node(idle)["driver_info"] == {}

        api.delete("/v1/nodes/first")
        api.edit(idle, driver_info=second["driver_info"])
        api.delete(f"/v1/nodes/{idle}")


def test_what_only_looks_like_one_machine_stays_legal(deploy):
    api = deploy().api
    for pair in TWO_MACHINES:
        for node in [api.enroll(**each) for each in pair]:
            api.delete(f"/v1/nodes/{node}")


def test_a_change_of_driver_or_parent_cannot_make_a_duplicate(deploy):
    api = deploy().api
    parent = api.enroll(**ipmi("b"))
    fake = api.enroll(driver_info={"ipmi_address": "b"})
    children = [api.enroll(parent_node=parent, **ipmi("b")) for _ in range(2)]

    fault(patch(api, fake, "add", "/power_interface", "ipmitool"), 409)
    fault(patch(api, children[0], "add", "/parent_node", fake), 409)
    api.enroll(parent_node=parent, **ipmi("card"))
    fault(api.send("POST", "/v1/nodes", {"parent_node": parent} | ipmi("card")), 409)


def test_of_requests_at_once_for_one_machine_one_wins(deploy, either_database):
    api = deploy(**either_database).api
    with ThreadPoolExecutor(4) as pool:
        for number in range(6):
            host = f"bmc-{number}"
            bodies = [redfish(host), redfish(host, "1"), ipmi(host), redfish(host.upper(), "1")]
            answers = pool.map(lambda body: api.send("POST", "/v1/nodes", body), bodies)
            assert sorted(answer.status_code for answer in answers) == [201, 409, 409, 409]


def test_an_inspection_rule_cannot_give_a_node_anothers_bmc(deploy):
    api = deploy().api
    api.enroll(name="first", **ipmi("192.0.2.1"))
    add_rule(
        api,
        clause("set-attribute", "/driver", "ipmi"),
        clause("set-attribute", "/driver_info/ipmi_address", "192.0.2.1"),
    )
    machine = Machine(api)

    assert "node first has the same BMC address" in machine.failure()
    assert api.node(machine.uuid)["driver"] == "fake-hardware"
