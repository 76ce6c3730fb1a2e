"""An owner against the address guard. Every address here leads to a listener of the test's."""

import socket
from itertools import count
from pathlib import Path

import pytest
import requests

from baremetal_ha import conf as options
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.drivers.boot.plan import CONFIG_DRIVE, stored_plan
from baremetal_ha.drivers.redfish.outlet import RedfishOutlet
from baremetal_ha.images.store import ImageRef, ImageStore
from baremetal_ha.model.errors import BmcError
from baremetal_ha.outbound.guard import AddressGuard, AddressRefused
from baremetal_ha.outbound.sessions import protect
from baremetal_ha.sim.cloud import SimCloud
from baremetal_ha.sim.cloud.keystone import id_of
from tests.harness.clients import BareMetalClient
from tests.harness.deployment import write_config
from tests.harness.inspection import Machine, add_rule, clause
from tests.harness.provisioning import IMAGE, IMAGE_SHA256, ImageServer
from tests.harness.refusals import fault, patch
from tests.harness.waiting import eventually

NAME = "images.test"
REFUSAL = "leads to a loopback address"


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """Stands in for a project's name server. Each lookup of NAME takes the next address."""
    real, answers = socket.getaddrinfo, []

    def resolve(host, port, family=0, type=0, proto=0, flags=0):
        if host == NAME and not flags & socket.AI_NUMERICHOST:
            host = answers.pop(0) if answers else "127.0.0.1"
        return real(host, port, family, type, proto, flags | socket.AI_NUMERICHOST)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return answers


@pytest.fixture
def private():
    """What a project must not reach."""
    server = ImageServer()
    server.put("secret", IMAGE)
    yield server
    server.stop()


@pytest.fixture
def site(open_site, images):
    """A site under Keystone, with an `owner`, whose image server is allowed."""
    with SimCloud() as cloud:
        cloud.keystone.add_user("root", project="admin", roles=["admin"], system=True)
        cloud.keystone.add_user("tenant", project="tenant", roles=["admin"])
        site = open_site(
            DEFAULT={"auth_strategy": "keystone"},
            keystone_authtoken=cloud.authtoken_options,
            address_guard={"allowed_networks": f"127.0.0.1:{images.server_port}"},
        )
        site.api.session.headers["X-Auth-Token"] = cloud.keystone.issue("root", "system")
        token = {"X-Auth-Token": cloud.keystone.issue("tenant", "project")}
        site.owner = BareMetalClient(site.api.url, token)
        yield site


def named(url):
    return url.replace("127.0.0.1", NAME)


def record(site, node):
    return site.deployment.db.read(lambda tx: NODES.get(tx, node))


def failure(api, node, verb, **body):
    api.ask(node, verb, **body)
    return api.settled(node)["last_error"] or ""


def test_no_download_that_an_owner_names_reaches_the_services_host(site, private):
    owner, secret, allowed = site.owner, named(private.url("secret")), site.images.url("disk.img")
    server = site.available(owner=id_of("tenant"), boot_interface="redfish-virtual-media")
    node, bmc, numbers = server.node, server.machine.driver_info("redfish"), count()
    # An operator has had the same image cached, under the same address.
    conf = site.deployment.running("conductor")[0].runtime.conf
    ImageStore(conf).fetch_file(secret)
    private.authorizations.clear()

    def refused(instance_info=(), driver_info=(), **body):
        info = site.instance_info | {"attempt": next(numbers)} | dict(instance_info)
        changes = [("instance_info", info), *((f"driver_info/{k}", v) for k, v in driver_info)]
        for path, value in changes:
            assert patch(owner, node, "add", f"/{path}", value).ok
        error = failure(owner, node, "active", **body)
        site.api.edit(node, driver_info=bmc, instance_info={})
        return REFUSAL in error

    assert refused({"image_source": secret})
    assert refused({"image_source": site.images.redirect("away", 302, private.url("secret"))})
    assert refused({"image_checksum": f" {secret} "})
    assert refused(driver_info=[("deploy_kernel", secret), ("deploy_ramdisk", allowed)])
    assert refused(driver_info=[("deploy_iso", secret)])
    assert refused(driver_info=[("bootloader", secret)])
    site.api.edit(node, deploy_interface="ramdisk", maintenance=True)
    site.api.delete(f"/v1/nodes/{node}/maintenance")
    assert refused({"kernel": allowed, "ramdisk": secret})
    assert refused({"boot_iso": secret})

    media = {"device_type": "cdrom", "image_url": secret, "image_download_source": "local"}
    assert REFUSAL in fault(owner.send("POST", f"/v1/nodes/{node}/vmedia", media), 400)
    flash = {"firmware_images": [{"url": secret, "checksum": IMAGE_SHA256}]}
    steps = [{"interface": "management", "step": "update_firmware", "args": flash}]
    idle = site.enroll("manage", owner=id_of("tenant")).node
    assert REFUSAL in failure(owner, idle, "clean", clean_steps=steps, disable_ramdisk=True)
    for url in (private.url("secret"), private.url("secret").replace("127.0.0.1", "0x7f.1")):
        assert REFUSAL in fault(patch(owner, node, "add", "/instance_info/kernel", url), 400)
    assert private.authorizations == []

    # An operator's address is not guarded, on whoever's node.
    site.api.edit(node, instance_info={"kernel": secret, "ramdisk": secret})
    owner.ask(node, "active", configdrive=named(private.put("drive", IMAGE)))
    stored = eventually(lambda: (seen := record(site, node)) and stored_plan(seen) and seen)
    drive = stored_plan(stored).url(conf, stored, CONFIG_DRIVE)
    assert site.api.session.get(drive, timeout=60).status_code == 503
    assert +private.downloads == {"secret": 1}


def test_no_bmc_outlet_or_agent_that_an_owner_names_is_on_the_services_host(site, rack, private):
    owner = site.owner
    for driver in ("redfish", "ipmi"):
        info = rack.add(driver, ipmi=driver == "ipmi").driver_info(driver)
        key, body = f"{driver}_address", {"driver": driver, "driver_info": info}
        assert REFUSAL in fault(owner.send("POST", "/v1/nodes", body), 400)
        node = owner.enroll(driver, driver_info=info | {key: named(info[key])})
        assert REFUSAL in failure(owner, node, "manage")
        site.api.edit(node, driver_info={})
        site.api.edit(node, driver_info=info)
        assert owner.move(node, "manage")["power_state"] == "power off"

    outlet = named(private.url("redfish/v1/PowerEquipment/RackPDUs/1/Outlets/A1"))
    assert patch(owner, node, "add", "/driver_info/pdu_outlets", [outlet]).ok
    stored = record(site, node)
    pdu = RedfishOutlet(site.deployment.running("conductor")[0].service._drivers.context)
    with pytest.raises(BmcError, match=REFUSAL):
        pdu.read(*pdu.devices(stored))
    assert private.authorizations == []

    leased = site.available(lessee=id_of("tenant"))
    assert f"callback URL: 127.0.0.1 {REFUSAL}" in failure(site.api, leased.node, "active")
    assert leased.steps_run == []


def test_an_owner_cannot_have_an_operators_password_sent_elsewhere(site, rack, images):
    info = rack.add("a").driver_info() | {"pdu_password": "p", "ipmi_password": "p"}
    node, own = site.api.enroll("redfish", driver_info=info, owner=id_of("tenant")), images.url("")
    for key, value in (("redfish_address", own), ("pdu_outlets", [own]), ("ipmi_port", 624)):
        refusal = fault(patch(site.owner, node, "add", f"/driver_info/{key}", value), 400)
        assert f"{key.partition('_')[0]}_password that an operator stored" in refusal
    for address, password in ((own, {"driver_info/redfish_password": "own"}), (f"{own}b", {})):
        site.owner.edit(node, **{"driver_info/redfish_address": address}, **password)
    assert record(site, node).driver_info["redfish_address"] == f"{own}b"


def test_a_config_drive_that_is_served_is_not_plain_text_on_the_disk(site):
    node, kernel = site.available().node, site.images.put("kernel", b"kernel")
    site.api.edit(
        node, deploy_interface="ramdisk", instance_info={"kernel": kernel, "ramdisk": kernel}
    )
    site.api.ask(node, "active", configdrive={"user_data": "t0ps3cret"})
    stored = eventually(lambda: (seen := record(site, node)) and stored_plan(seen) and seen)
    conf = site.deployment.running("api")[0].runtime.conf
    url = stored_plan(stored).url(conf, stored, CONFIG_DRIVE)
    whole = requests.get(url, timeout=60).content
    part = requests.get(url, headers={"Range": "bytes=32769-32773"}, timeout=60).content
    assert (b"t0ps3cret" in whole, part) == (True, b"CD001")
    cached = [path.read_bytes() for path in Path(conf.pxe.instance_master_path).glob("*/data")]
    assert max(map(len, cached)) > len(whole) and b"t0ps3cret" not in b"".join(cached)


@pytest.fixture
def allowing(tmp_path):
    def load(allowed):
        layer = {
            "DEFAULT": {"state_path": tmp_path},
            "address_guard": {"allowed_networks": allowed},
        }
        return options.load([str(write_config(tmp_path / "conf", layer))])

    return load


def test_a_name_that_changes_its_address_is_used_as_it_was_judged(allowing, names):
    with ImageServer("127.0.0.2") as allowed:
        allowed.put("kernel", b"kernel")
        store = ImageStore(allowing("127.0.0.2"))
        ref = ImageRef(f"http://{NAME}:{allowed.server_port}/kernel", guarded=True)
        names += ["127.0.0.2", "127.0.0.1"]
        with store.open(ImageRef.from_json(ref.to_json())) as cached:
            assert cached.file.read() == b"kernel"
        assert names == ["127.0.0.1"]
        allowed.shutdown()


def test_a_proxy_is_not_asked_for_what_the_guard_refuses(allowing, images, private):
    proxies = {"http": images.url("")}
    with requests.Session() as session:
        session.trust_env = False
        protect(session, AddressGuard(allowing("")))
        with pytest.raises(AddressRefused):
            session.get(named(private.url("secret")), proxies=proxies, timeout=60)
        assert images.authorizations == []
        # Only the proxy knows this name, and its own address is the operator's choice.
        assert session.get("http://far.test/", proxies=proxies, timeout=60).status_code == 404


def test_what_a_rule_copies_from_an_owned_nodes_report_is_the_projects(deploy):
    api = deploy().api
    add_rule(api, clause("set-attribute", "/driver_info/ipmi_address", "{inventory[bmc_address]}"))
    notes = [Machine(api, owner=owner).inspect()["driver_internal_info"] for owner in ("a", None)]
    assert [each.get("written_by_project") for each in notes] == [
        ["driver_info/ipmi_address"],
        None,
    ]
