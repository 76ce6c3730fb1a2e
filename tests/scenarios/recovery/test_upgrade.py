"""What the first release stored opens whole, and a recovery that it began ends rightly.

The folder first_release has SQL dumps that commit 3a386ab wrote, against the simulators. Its engine
was killed just after the fence, and again with one server moved, one in flight and two waiting. The
last dump is of a site with a finished recovery and every kind of record. `db backup` saved the same
rows each time. The JSON beside each dump has the machines, the servers, and what Nova was told.
Never edit these files: they stand for what users have on their disks.
"""

import json
import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from baremetal_ha.cli.main import main
from baremetal_ha.db.queries.nodes import NODES
from tests.harness.deployment import Deployment
from tests.harness.simulated_site import QUICK
from tests.harness.waiting import eventually

STORED = Path(__file__).with_name("first_release")
TIME = re.compile(r"(\d{4}-\d\d-\d\d)([ T])(\d\d:\d\d:\d\d)")
HERE, MOVED = "on its own host", "on another host"


class Upgrade:
    """Puts the simulators in the state that goes with a dump, and starts today's services on it."""

    def __init__(self, site, home):
        self.site, self.home, self.deployment = site, home, None

    def load(self, stage, storage="shared"):
        site, dump = self.site, (STORED / f"{stage}.sql").read_text()
        world = (STORED / f"{stage}.json").read_text()
        # The services were stopped a minute ago.
        last = max(datetime.fromisoformat(found[0]) for found in TIME.finditer(dump))
        since = datetime.now(UTC).replace(tzinfo=None, microsecond=0) - last - timedelta(minutes=1)
        dump, world = (
            TIME.sub(lambda t: (datetime.fromisoformat(t[0]) + since).isoformat(t[2]), text)
            for text in (dump, world)
        )
        self.world, ports = json.loads(world), {}
        for name, host in self.world["hosts"].items():
            ports[host["address"]] = site.plug_in(name)["redfish_address"].removeprefix("http://")
            vars(site.rack[name]).update(host["machine"])
            vars(site.cloud.hosts[name]).update(service_id=host["service_id"], storage=storage)
        self.dump = re.sub(r"127\.0\.0\.1:\d+", lambda found: ports[found[0]], dump)
        self.servers = {
            name: site.cloud.add_server("compute-1", name, **fields)
            for name, fields in self.world["servers"].items()
        }
        site.cut("compute-1")
        for method, path, body in self.world["nova_writes"]:
            eventually(lambda: not site.cloud.compute.evacuations())
            site.nova.request(path, method, json=body)
        return self

    def open(self, backup=False, **database):
        site = self.site
        # Short enough for the leases in the dump to have run out.
        cluster = QUICK["cluster"] | {"lease_duration": 50}
        options = QUICK | {
            "nova": site.cloud.nova_options,
            "database": database,
            "cluster": cluster,
        }
        self.deployment = Deployment(self.home, **options)
        file = self.home / ("backup" if backup else "baremetal-ha.sqlite")
        with closing(sqlite3.connect(file)) as stored:
            stored.executescript(f"BEGIN; {(STORED / 'schema.sql').read_text()}{self.dump}COMMIT;")
        words = ["restore", str(file), "--resume"] if backup else ["upgrade"]
        assert main(["db", *words, f"--config-file={self.home}/test.conf"]) == 0
        site.deployment = self.deployment
        site.deployment.start("api")
        site.api, site.ha = site.deployment.api, site.deployment.ha
        return self

    def start(self):
        """Return the recovery's UUID."""
        for kind in ("conductor", "engine"):
            self.deployment.start(kind)
        return self.world["recovery"]

    def places(self):
        return {
            name: (HERE if server.host == "compute-1" else MOVED, server.vm_state, server.locked)
            for name, server in self.servers.items()
        }


@pytest.fixture
def upgrade(simulated, tmp_path):
    yield (upgrade := Upgrade(simulated, tmp_path))
    if upgrade.deployment:
        upgrade.deployment.stop()
    assert simulated.cloud.compute.lost_disks == []


def all_servers(place):
    running = dict.fromkeys(("first", "second", "third"), (place, "active", False))
    return running | {"stopped": (place, "stopped", False)}


@pytest.mark.parametrize("stage", ["fenced", "moving"])
def test_on_shared_storage_each_server_moves_once(upgrade, stage):
    site, recovery = upgrade.site, upgrade.load(stage).open().start()

    site.ends(recovery)

    site.until(lambda: upgrade.places() == all_servers(MOVED))
    assert [site.evacuations(server.id) for server in upgrade.servers.values()] == [["done"]] * 4
    assert [move["status"] for move in site.vmoves(recovery).values()] == ["succeeded"] * 4
    assert not site.is_on("compute-1")


def test_on_local_disks_the_servers_of_a_fenced_host_restart_in_place(upgrade):
    site, recovery = upgrade.site, upgrade.load("fenced", "local").open().start()

    site.ends(recovery)

    site.until(lambda: upgrade.places() == all_servers(HERE))
    site.until(lambda: site.host("compute-1")["standing"] == "protected")
    assert site.cloud.compute.rebuilt == []
    assert upgrade.servers["stopped"].ran_on == []


def test_on_local_disks_no_further_server_is_rebuilt_and_the_old_disks_are_kept(upgrade):
    """Two were rebuilt before the upgrade, and a start of the host would delete their disks."""
    site, servers = upgrade.site, upgrade.load("moving", "local").servers
    site.disposable = {servers["first"].id, servers["second"].id}
    upgrade.open().start()

    def blocked():
        site.deployment.clock.advance(10)
        return ("restart blocked", "compute-1") in site.alarms()

    site.until(lambda: all(site.evacuations(server.id) for server in servers.values()))
    site.until(blocked)

    assert site.cloud.compute.rebuilt == [servers["first"].id, servers["second"].id]
    assert [servers[name].host for name in ("third", "stopped")] == ["compute-1"] * 2
    assert not site.is_on("compute-1")


def as_before(old, new):
    """The new answer, less the fields that have been added since."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_before(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_before, old, new))
    return new


@pytest.mark.parametrize("source", ["state folder", "backup"])
def test_a_whole_site_gives_the_same_answers_and_works_on(upgrade, source, mariadb, tmp_path):
    # Git keeps no private mode.
    (keys := tmp_path / "old.keys").write_text((STORED / "finished.keys").read_text())
    keys.chmod(0o600)
    site, database = upgrade.site, {"encryption_key_file": keys}
    if source == "backup":
        database["connection"] = mariadb.new_database()
    upgrade.load("finished").open(source == "backup", **database)

    for client, answers in ((site.api, "api_answers"), (site.ha, "ha_answers")):
        for path, old in upgrade.world[answers].items():
            new = client.get(path)
            # A node's conductor is whichever runs now, and none does.
            assert as_before(old, new) == old | {k: new[k] for k in {"conductor"} & {*old}}, path

    upgrade.start()
    # The release needs the hold, the BMC's password, and Nova's service.
    assert site.host("compute-1")["standing"] == "fenced"
    site.job_ends(site.start_job("compute-1", "release"))
    assert (site.is_on("compute-1"), site.service("compute-1")["status"]) == (True, "enabled")
    tenant = site.api.move("tenant", "deleted")["uuid"]
    stored = site.deployment.db.read(lambda tx: NODES.get(tx, tenant))
    assert stored.driver_info == {"a_password": "hunter2"}, "the encrypted value"
