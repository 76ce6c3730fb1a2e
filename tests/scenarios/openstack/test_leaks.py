"""Nothing is left in Neutron or Cinder, whoever dies when."""

import pytest

from baremetal_ha.db.queries.nodes import VOLUME_TARGETS
from baremetal_ha.db.queries.operations import OPERATIONS
from baremetal_ha.db.queries.ports import NEUTRON_VISITS, PORTS
from baremetal_ha.sim.agent import Behaviour
from tests.harness.openstack import attach, cabled
from tests.harness.waiting import eventually
from tests.scenarios.openstack.test_volumes import add_target, boot_script, diskless


def die_before_saving(site, is_saved):
    """The conductor dies as it is about to commit what Neutron or Cinder has just told it."""
    owner = site.deployment.running("conductor")[0]
    owner.before_commit = lambda tx: is_saved(tx) and owner.die()
    return owner


def has_ramdisk_vif(tx):
    return any(
        len(port.vifs) > ("tenant_vif_port_id" in port.internal_info) for port in PORTS.select(tx)
    )


def test_a_port_that_was_created_but_never_saved_is_used_and_then_deleted(site, openstack):
    server = cabled(site, "manage", automated_clean=True)
    owner, used = die_before_saving(site, has_ramdisk_vif), []
    server.machine.on_boot(lambda boot: used.extend(openstack.ports(device_id=server.node)))
    site.api.ask(server.node, "provide")
    eventually(owner.dead.is_set)
    (unsaved,) = openstack.ports(device_id=server.node)
    assert site.api.get(f"/v1/ports/{server.port}")["internal_info"] == {}

    owner.kill()
    site.deployment.start("conductor")

    site.api.wait_for(server.node, provision_state="available")
    assert [port["id"] for port in used] == [unsaved["id"]]
    assert openstack.ports(device_id=server.node) == []


def test_an_attachment_that_was_made_but_never_saved_is_completed(site, openstack):
    server, volume = diskless(site, "cinder", interface="noop"), openstack.volume()
    add_target(site, server, volume)
    owner = die_before_saving(site, lambda tx: VOLUME_TARGETS.select(tx)[0].properties)
    site.api.ask(server.node, "active")
    eventually(owner.dead.is_set)
    (unsaved,) = openstack.attachments(server.node)

    owner.kill()
    site.deployment.start("conductor")

    site.api.wait_for(server.node, provision_state="active")
    assert openstack.attachments(server.node) == [unsaved | {"status": "attached"}]
    assert volume in boot_script(site, server)


def test_an_abort_deletes_the_ports(site, openstack):
    server = cabled(site, "manage", automated_clean=True, behaviour=Behaviour(hangs_on_boot=1))
    site.api.ask(server.node, "provide")
    site.api.wait_for(server.node, provision_state="clean wait")
    (port,) = openstack.ports(device_id=server.node)
    shown = site.api.get(f"/v1/ports/{server.port}")["internal_info"]
    assert shown == {"cleaning_vif_port_id": port["id"]}

    site.fail(server, "abort")

    assert openstack.ports(device_id=server.node) == []


def test_lost_answers_and_slow_switches_are_waited_out(site, sim, openstack):
    server = cabled(site, "manage", "provide")
    attach(site, server, openstack.vif())
    lost = [
        sim.spoil(f"{method} /network/v2.0/ports", status=504, after_acting=True, times=1)
        for method in ("POST", "DELETE")
    ]
    sim.neutron.switches_answer = False
    site.api.ask(server.node, "active")
    eventually(lambda: "ACTIVE" in str(site.deployment.db.read(OPERATIONS.select)[0].awaited))
    assert server.machine.boots == []

    sim.neutron.switches_answer = True

    site.api.wait_for(server.node, provision_state="active")
    assert [fault.fired for fault in lost] == [1, 1]
    assert len(sim.requests("POST /network/v2.0/ports")) == 2  # the tenant's, and ours
    assert (len(sim.neutron.ports), openstack.plugged(server.node)) == (1, ["tenant"])


@pytest.mark.parametrize("node_is_deleted", [False, True])
def test_ports_that_outlast_their_operation_are_swept_up(
    open_site, sim, openstack, node_is_deleted
):
    site = open_site(**openstack.options(wait_timeout=0.3, port_cleanup_interval=0.1))
    server = cabled(site, "manage", automated_clean=True, behaviour=Behaviour(hangs_on_boot=1))
    strangers = openstack.vif(device_id=server.node, device_owner="baremetal:none")
    site.api.ask(server.node, "provide")
    site.api.wait_for(server.node, provision_state="clean wait")
    (ours,) = (port for port in sim.neutron.ports.values() if port["id"] != strangers)
    outage = sim.spoil("/network/", status=503)
    assert "Neutron" in site.fail(server, "abort")["last_error"]
    if node_is_deleted:
        site.api.put(f"/v1/nodes/{server.node}/maintenance", {"reason": "scrap"})
        site.api.delete(f"/v1/nodes/{server.node}")

    def visits():
        return site.deployment.db.read(NEUTRON_VISITS.select)

    sim.faults.remove(outage)
    eventually(lambda: visits()[0].swept_at)
    assert list(sim.neutron.ports) == [strangers]
    assert not any(port["internal_info"] for port in site.api.get("/v1/ports/detail")["ports"])

    # A request that Neutron acts on long after it timed out.
    sim.neutron.ports = sim.neutron.ports | {ours["id"]: ours}
    site.deployment.skip_until(lambda: not visits(), step=600)
    assert list(sim.neutron.ports) == [strangers]


def test_a_tear_down_that_failed_for_want_of_the_cloud_is_made_good(open_site, sim, openstack):
    options = openstack.options(wait_timeout=0.3)
    site = open_site(**options | {"cinder": options["cinder"] | {"wait_timeout": 0.3}})
    server, volume = diskless(site, "cinder"), openstack.volume()
    add_target(site, server, volume)
    attach(site, server, openstack.vif())
    site.api.move(server.node, "active")
    outage = sim.spoil("/network/|/volume/", status=503)
    assert site.api.power(server.node, "rebooting")["last_error"] is None

    site.api.ask(server.node, "deleted")
    site.api.wait_for(server.node, provision_state="error")
    sim.faults.remove(outage)
    assert (openstack.plugged(server.node), openstack.volume_status(volume)) == (
        ["tenant"],
        "in-use",
    )

    site.api.move(server.node, "deleted")
    assert (openstack.plugged(server.node), openstack.volume_status(volume)) == ([], "available")
