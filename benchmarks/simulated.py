"""Large simulated sites. Nodes and hosts are enrolled by copying one that went through the API."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import partial

from baremetal_ha.cli import wiring
from baremetal_ha.db.database import Database
from baremetal_ha.db.queries import machines as known_machines
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.recovery import HOSTS
from baremetal_ha.drivers.ipmi import access as ipmi
from baremetal_ha.drivers.redfish import access as redfish
from baremetal_ha.model.machine import Machine
from baremetal_ha.model.record import new_uuid
from baremetal_ha.recovery.segments import links
from baremetal_ha.sim.cloud import SimCloud
from baremetal_ha.sim.rack import Rack
from benchmarks.row import OURS
from tests.harness.clients import BareMetalClient, InstanceHaClient
from tests.harness.site import HOST_DOWN
from tests.peers.testbeds import rig

# The service's lease is renewed between two transactions.
COPIED_AT_ONCE = 100


def each(function, items):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(function, items))


def _place(node, conf):
    if node.driver == "ipmi":
        return ipmi.place_of(ipmi.node_access(node))
    return redfish.place_of(redfish.node_access(node, conf))


def copy_node(site, original, driver_infos):
    """Store a node like `original` for each name, with that driver_info."""

    def insert(conf, names, tx):
        node = NODES.get(tx, original)
        for name in names:
            info = node.driver_info | driver_infos[name]
            copy = NODES.insert(tx, replace(node, uuid=new_uuid(), name=name, driver_info=info))
            place = asdict(_place(copy, conf))
            # As after `manage`, or a conductor would go and identify each while it is measured.
            known_machines.save(tx, Machine(node_uuid=copy.uuid), place_json=place, reading_json={})

    _in_batches(site, insert, list(driver_infos))


def _in_batches(site, insert, names):
    conf = wiring.load_config([str(site.home / "serve.conf")])
    with closing(Database(conf)) as db:
        for start in range(0, len(names), COPIED_AT_ONCE):
            db.write(partial(insert, conf, names[start : start + COPIED_AT_ONCE]))


def manage_machines(site, machines, *verbs, **fields):
    """Give each machine a node of its name, after these verbs."""
    api, (first, *others) = BareMetalClient(site.url), machines
    api.enroll("redfish", name=first.name, driver_info=first.driver_info(), **fields)
    api.move(first.name, "manage", *verbs)
    copy_node(site, first.name, {machine.name: machine.driver_info() for machine in others})


class Protected:
    """The embedded service, and one segment of simulated hosts that are linked to their nodes."""

    def __init__(self, site, cloud, rack, count):
        self.site, self.cloud, self.rack = site, cloud, rack
        address, _, port = site.url.rpartition(":")
        self.ha = InstanceHaClient(f"{address}:{int(port) + 1}")
        self.hosts = [f"compute-{n + 1}" for n in range(count)]
        for name in self.hosts:
            machine = rack.add(name, on=True)
            cloud.add_host(name, lambda machine=machine: machine.is_on)
        manage_machines(site, list(rack))
        body = {"name": "all", "service_type": "compute", "recovery_method": "auto"}
        segment = self.ha.post("/v1/segments", {"segment": body})["segment"]["uuid"]
        first = {"name": self.hosts[0], "type": "COMPUTE", "control_attributes": "SSH"}
        self.ha.post(f"/v1/segments/{segment}/hosts", {"host": first})
        _in_batches(site, self._copy_first_host, self.hosts[1:])
        rig.wait_for("a reading of each host", self._all_read, seconds=600, every=1)

    def report(self, name):
        """As a monitor does, unless the service has noticed first."""
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S}"
        body = {"type": "COMPUTE_HOST", "hostname": name, "payload": HOST_DOWN}
        body = {"notification": body | {"generated_time": now}}
        answer = self.ha.send("POST", "/v1/notifications", body)
        assert answer.status_code in (202, 409), answer.text

    def _copy_first_host(self, _conf, names, tx):
        first = HOSTS.find(tx, name=self.hosts[0])
        for name in names:
            copy = HOSTS.insert(tx, replace(first, uuid=new_uuid(), name=name, node_uuid=None))
            assert links.link_by_name(tx, copy, host_is_up=True).node_uuid

    def _all_read(self):
        return all(bmc.requests.total() > 3 for bmc in self.rack.redfish.values())


@contextmanager
def protected(stage, count, timing, *settings):
    with SimCloud(timing) as cloud, Rack() as rack:
        nova = (f"nova.{name}={value}" for name, value in cloud.nova_options.items())
        with stage.embedded(OURS, *nova, *settings) as site:
            yield Protected(site, cloud, rack, count)
