"""The import, from databases in the shape of an older release's: few tables, and few columns.

tests/peers/openstack/test_import.py imports from the real services.
"""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from uuid import UUID

import pytest

from baremetal_ha.cli.main import main
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.recovery import SEGMENTS
from tests.harness.deployment import write_config

THEN = "2024-02-29 12:00:00.000000"
NODE = {
    "name": None,
    "driver": "fake-hardware",
    "provision_state": "active",
    "target_provision_state": None,
    "power_state": "power on",
    "target_power_state": None,
    "reservation": None,
    "driver_info": {},
    "driver_internal_info": {},
    "extra": None,
    "deploy_interface": None,
    "boot_interface": None,
    "console_interface": None,
    "storage_interface": None,
}


def uuid(number):
    return str(UUID(int=number))


def row(number, **fields):
    return {"id": number, "uuid": uuid(number), "created_at": THEN, "updated_at": None} | fields


def node(number, **fields):
    return row(number, **NODE | {"name": f"n{number}"} | fields)


def port(number, node_id, address):
    return row(number, node_id=node_id, address=address)


class Source:
    def __init__(self, deployment, capsys):
        self.home, self._capsys = deployment.home, capsys
        self._deployment = deployment

    def holds(self, service="ironic", **tables):
        path = self.home / f"{service}.db"
        path.unlink(missing_ok=True)
        with closing(sqlite3.connect(path)) as db, db:
            for table, rows in tables.items():
                columns = list(dict.fromkeys(name for each in rows for name in each)) or ["id"]
                db.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
                for each in rows:
                    values = [each.get(name) for name in columns]
                    db.execute(
                        f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})",
                        [json.dumps(v) if isinstance(v, dict | list) else v for v in values],
                    )
        write_config(
            self.home / f"{service}.conf", {"database": {"connection": f"sqlite:///{path}"}}
        )

    def run(self, *flags, service="ironic"):
        theirs, ours = self.home / f"{service}.conf", self.home / "test.conf"
        status = main(["import", f"--{service}={theirs}", f"--config-file={ours}", *flags])
        return status, *self._capsys.readouterr()

    def report(self, *flags, **options):
        status, out, _ = self.run("--json", *flags, **options)
        report = json.loads(out)
        assert status == (3 if report["left_out"] else 0)
        return report


@pytest.fixture
def site(deploy):
    return deploy("api")


@pytest.fixture
def source(site, capsys):
    return Source(site, capsys)


def reason_for(label, entries):
    return " ".join(reason for reason, labels in entries.items() if label in labels)


def test_records_keep_their_uuids_times_and_credentials(deploy, either_database, capsys):
    site = deploy("api", **either_database)
    source = Source(site, capsys)
    login = {"ipmi_address": "127.0.0.1", "ipmi_password": "pä$$"}
    source.holds(
        nodes=[node(1, driver="ipmi", driver_info=login, chassis_id=7)],
        chassis=[row(7)],
        ports=[port(2, 1, "52:54:00:00:00:01")],
        node_traits=[{"node_id": 1, "trait": "CUSTOM_GPU"}],
        bios_settings=[{"node_id": 1, "name": "Turbo", "value": "On", "created_at": THEN}],
        node_inventory=[row(n, node_id=1, inventory_data={"n": n}) for n in (1, 2)],
    )
    before = (site.home / "ironic.db").read_bytes()

    rehearsal = source.report("--dry-run")
    assert site.api.get("/v1/nodes")["nodes"] == []
    assert source.report()["counts"] == rehearsal["counts"]

    shown = site.api.node("n1")
    assert (shown["uuid"], shown["provision_state"]) == (uuid(1), "active")
    assert (shown["chassis_uuid"], shown["traits"]) == (uuid(7), ["CUSTOM_GPU"])
    assert (shown["created_at"], shown["extra"]) == ("2024-02-29T12:00:00+00:00", {})
    assert site.db.read(lambda tx: NODES.get(tx, "n1")).driver_info == login
    assert site.api.get(f"/v1/ports/{uuid(2)}")["node_uuid"] == uuid(1)
    assert site.api.get("/v1/nodes/n1/bios/Turbo")["Turbo"]["value"] == "On"
    assert site.api.get("/v1/nodes/n1/inventory")["inventory"] == {"n": 2}
    assert (site.home / "ironic.db").read_bytes() == before
    assert {outcome for each in source.report()["counts"].values() for outcome in each} == {
        "unchanged"
    }


def test_two_nodes_of_one_machine_are_both_imported_and_raise_an_alarm(site, source):
    def holds(second_address):
        first = node(1, driver="ipmi", driver_info={"ipmi_address": "192.0.2.1"})
        second = node(2, driver="redfish", driver_info={"redfish_address": second_address})
        source.holds(nodes=[first, second])

    holds("https://192.0.2.1/")
    report = source.report()

    assert "the same machine" in reason_for("node n1", report["notes"])
    assert [each["name"] for each in site.api.get("/v1/nodes")["nodes"]] == ["n1", "n2"]
    [alarm] = site.ha.get("/v1/alarms")["alarms"]
    assert "Nodes n1 and n2 are one machine" in alarm["message"]

    holds("192.0.2.2")
    assert source.report()["counts"]["node"] == {"unchanged": 1, "updated": 1}
    assert site.ha.get("/v1/alarms")["alarms"] == []


def test_a_second_import_catches_up_and_spares_what_was_changed_here(site, source):
    first, second = "52:54:00:00:00:01", "52:54:00:00:00:02"
    source.holds(
        nodes=[node(n) for n in (1, 2, 3)] + [node(4, provision_state="enroll")],
        ports=[port(11, 1, first), port(12, 1, second)],
    )
    source.report()
    site.api.edit("n2", extra={"by": "us"})
    site.api.delete("/v1/nodes/n4")
    source.holds(
        nodes=[node(1, power_state="power off"), node(2, provision_state="available"), node(4)],
        ports=[port(13, 1, first), port(14, 2, second)],
    )

    left_out = source.report()["left_out"]

    assert site.api.node("n1")["power_state"] == "power off"
    assert [each["uuid"] for each in site.api.get("/v1/ports")["ports"]] == [uuid(13)]
    assert site.api.node("n2")["provision_state"] == "active"
    assert "differs in extra, provision_state" in reason_for("node n2", left_out)
    assert "belongs to was left out" in reason_for(f"port {second}", left_out)
    assert "--prune" in reason_for("node n3", left_out)
    assert "deleted here" in reason_for("node n4", left_out)

    assert source.report("--overwrite", "--prune")["left_out"] == {}
    assert [each["name"] for each in site.api.get("/v1/nodes")["nodes"]] == ["n1", "n2", "n4"]
    assert site.api.node("n2")["provision_state"] == "available"


def test_what_cannot_move_as_it_is_gets_named(site, source):
    agent = {"agent_url": "https://127.0.0.1:9999", "agent_secret_token": "x", "clean_steps": [{}]}
    source.holds(
        nodes=[
            node(1, driver="ilo"),
            node(2, driver="idrac", boot_interface="idrac-redfish-virtual-media"),
            node(3, driver="ipmi", deploy_interface="ansible"),
            node(4, driver="redfish", console_interface="redfish-graphical", novelty="yes"),
            node(5, provision_state="clean wait", reservation="old", driver_internal_info=agent),
            node(6, target_power_state="power off"),
            node(7, driver_info="{secret"),
            node(8, provision_state="dreaming"),
            node(9, name="x" * 256),
        ],
        inspection_rules=[row(20, phase="main", conditions=[], actions=[{"op": "x", "args": []}])],
    )

    report = source.report()

    left_out, notes = report["left_out"], report["notes"]
    assert "Driver ilo is not enabled" in reason_for("node n1", left_out)
    assert "deploy interface ansible" in reason_for("node n3", left_out)
    assert reason_for("node n7", left_out) == "Its driver_info is damaged."
    assert "dreaming" in reason_for("node n8", left_out)
    assert "longer than 255" in reason_for(f"node {'x' * 256}", left_out)
    assert "op is not one of" in reason_for(f"inspection rule {uuid(20)}", left_out)
    assert report["counts"]["node"] == {"created": 4, "left out": 5}
    dell = site.api.node("n2")
    assert (dell["driver"], dell["boot_interface"]) == ("idrac", "idrac-redfish-virtual-media")
    assert "becomes no-console" in reason_for("node n4", notes)
    assert "column novelty" in reason_for("node n4", notes)
    cleaning = site.api.node("n5")
    assert (cleaning["provision_state"], cleaning["reservation"]) == ("clean failed", None)
    assert cleaning["driver_internal_info"] == {}
    assert site.api.node("n6")["power_state"] is None
    assert "Left out: node n1\n  Driver ilo is not enabled" in source.run()[1]


def test_an_imported_node_lives_on_under_our_conductor(site, source):
    source.holds(nodes=[node(1)])
    source.report()
    site.start("conductor")
    assert site.api.move("n1", "deleted")["provision_state"] == "available"


def test_two_running_conductors_never_share_the_nodes(site, source):
    now = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S}"
    source.holds(nodes=[node(1)], conductors=[row(1, hostname="old", online=1, updated_at=now)])
    assert "Ironic is running" in reason_for("conductor old", source.report("--dry-run")["notes"])

    site.start("conductor")
    status, _, error = source.run()

    assert status == 1
    assert "would fight over the nodes' power" in error
    assert site.api.get("/v1/nodes")["nodes"] == []


def test_segments_start_in_observe_mode_and_stay_as_the_operator_sets_them(site, source):
    segment = {"service_type": "compute", "recovery_method": "auto", "deleted": 0}
    host = {"type": "COMPUTE", "control_attributes": "SSH", "failover_segment_id": uuid(1)}
    report = {"type": "VM", "payload": {}, "generated_time": THEN, "source_host_uuid": uuid(3)}
    source.holds(
        "masakari",
        failover_segments=[
            row(1, name="a", **segment),
            row(2, name="b", **segment | {"deleted": 2}),
        ],
        hosts=[row(3, name="h", on_maintenance=1, deleted=0, **host)],
        notifications=[
            row(n, notification_uuid=uuid(n), status=status, deleted=0, **report)
            for n, status in ((4, "finished"), (5, "running"))
        ],
    )

    left_out = source.report(service="masakari")["left_out"]

    [stored] = site.db.read(SEGMENTS.select)
    assert (stored.uuid, stored.observe) == (uuid(1), True)
    assert site.ha.get(f"/v1/segments/a/hosts/{uuid(3)}")["host"]["on_maintenance"] is True
    [kept] = site.ha.get("/v1/notifications")["notifications"]
    assert (kept["notification_uuid"], kept["failover_segment_uuid"]) == (uuid(4), uuid(1))
    assert "not finished" in reason_for(f"notification {uuid(5)}", left_out)

    site.db.write(lambda tx: SEGMENTS.update(tx, stored, observe=False))
    source.report("--overwrite", service="masakari")
    assert site.db.read(SEGMENTS.select)[0].observe is False


def test_a_wrong_source_gets_a_plain_error(site, source):
    source.holds(hosts=[])
    (site.home / "junk.db").write_text("not a database, though long enough to have a header" * 9)
    for connection, complaint in {
        f"sqlite:///{site.home}/ironic.db": "is not Ironic's",
        site.db.engine.url: "is not Ironic's",
        f"sqlite:///{site.home}/junk.db": "file is not a database",
        f"sqlite:///{site.home}/absent.db": "Cannot find Ironic's database",
        "postgresql://u:secret@127.0.0.1/ironic": "Only MariaDB, MySQL and SQLite",
        "mysql+pymysql://u:$secret@127.0.0.1/ironic": "has a $",
        "secret": "is not a URL",
        "": "must set [database] connection",
    }.items():
        write_config(site.home / "ironic.conf", {"database": {"connection": connection}})
        status, _, error = source.run()
        assert (status, complaint in error, "secret" in error) == (1, True, False), error


def test_our_schema_never_goes_into_their_database(source, capsys):
    source.holds(conductors=[])
    assert main(["db", "upgrade", f"--config-file={source.home}/ironic.conf"]) == 1
    assert "names Ironic's database" in capsys.readouterr().err


def test_what_would_fail_later_is_mended_or_named(site, source):
    image = {"image_source": uuid(90), "root_gb": 10}
    copied = {"image_os_hash_algo": "sha512", "image_os_hash_value": "ab", "image_url": "http://x"}
    source.holds(
        nodes=[
            node(1, instance_info=image | copied, power_state="error", conductor_group="far"),
            node(2, driver="ipmi", driver_info={"ipmi_address": "bmc", "ipmi_bridging": "dual"}),
        ]
    )

    notes = source.report()["notes"]

    assert (site.api.node("n1")["instance_info"], site.api.node("n1")["power_state"]) == (
        image,
        None,
    )
    assert "conductor_group = far" in reason_for("node n1", notes)
    assert "ipmi_bridging in the driver_info must be" in reason_for("node n2", notes)
