import stat

from baremetal_ha.db.admin.schema import declared_tables
from baremetal_ha.db.keys import Key, KeyFile
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.model.states import Fault
from baremetal_ha.sim.cloud import SimCloud
from tests.harness.listener import SECRET
from tests.harness.records import make
from tests.harness.simulated_site import SimulatedSite
from tests.harness.waiting import eventually


def contents(deployment):
    tables = [table for table in declared_tables().sorted_tables if table.name != "members"]
    return deployment.db.read(lambda tx: [tx.sql.execute(t.select()).all() for t in tables])


def test_a_backup_goes_from_sqlite_to_mariadb_and_back_and_work_resumes(
    deploy, fresh, mariadb, tmp_path, db_command
):
    KeyFile([key := Key.generate()], key).write(tmp_path / "keys")
    keys, slow = {"encryption_key_file": tmp_path / "keys"}, {"deploy_delay": 600}
    embedded = deploy(database=keys, fake=slow)
    node = embedded.api.enroll(description="größe 🚀", driver_info={"a_password": SECRET})
    make(embedded.api, "ports", node)
    embedded.api.move(node, "manage", "provide")
    embedded.api.ask(node, "active")
    embedded.api.wait_for(node, provision_state="deploying")
    first, second = tmp_path / "odd ?%$ name", tmp_path / "second"
    assert "keys are not in it" in db_command(embedded, "backup", first)
    assert stat.S_IMODE(first.stat().st_mode) == 0o600
    assert SECRET.encode() not in first.read_bytes()
    assert "exists" in db_command(embedded, "backup", first, fails=True)
    assert "is in use" in db_command(embedded, "restore", first, fails=True)
    assert f"key {key.name}" in db_command(fresh(), "restore", first, fails=True)

    cluster = fresh(database=keys | {"connection": mariadb.new_database()}, fake=slow)
    db_command(cluster, "restore", first, "--resume")
    db_command(cluster, "backup", second)
    db_command(again := fresh(database=keys), "restore", second, "--resume")
    assert contents(again) == contents(cluster) == contents(embedded)
    for kind in ("api", "conductor"):
        cluster.start(kind)
    cluster.skip_until(lambda: cluster.api.node(node)["provision_state"] == "active", step=601)


def test_an_old_backup_resumes_nothing_and_powers_nothing_off(
    deploy, fresh, rack, tmp_path, db_command
):
    with SimCloud() as cloud:
        site = SimulatedSite(deploy, cloud, rack).start(fake={"deploy_delay": 600})
        busy, free = site.api.enroll(name="busy"), site.api.enroll(name="free")
        for node in (busy, free):
            site.api.move(node, "manage", "provide")
        site.api.ask(busy, "active")
        faulty = {"maintenance": True, "fault": Fault.POWER, "maintenance_reason": "No answer."}
        site.deployment.db.write(lambda tx: NODES.update(tx, NODES.get(tx, free), **faulty))
        site.cut("compute-1")
        site.ends(site.report("compute-1"), "finished")
        site.configure(paused=True)
        waiting = site.report("compute-2")
        site.deployment.running("engine")[0].stop()
        site.configure(paused=False)
        db_command(site.deployment, "backup", tmp_path / "backup")
        site.deployment.stop()
        site.mend("compute-1")
        power_offs = site.power_offs("compute-1")

        restored = fresh(**site.deployment.options | {"api": {"port": 0}})
        report = db_command(restored, "restore", tmp_path / "backup")
        ends = [line.rpartition(": ")[2] for line in report.splitlines()[1:]]
        assert ends == ["busy", "free", "compute-1", "compute-2", "rack"]
        for kind in ("api", "conductor", "engine"):
            restored.start(kind)
        restored.api.wait_for(busy, provision_state="deploy failed")
        restored.api.wait_for("compute-1", power_state="power on")
        parked = restored.api.node(free)
        assert (parked["maintenance"], parked["fault"]) == (True, None)
        assert parked["maintenance_reason"].endswith("deployed since. No answer.")
        path = f"/v1/notifications/{waiting}"
        eventually(lambda: restored.ha.get(path)["notification"]["status"] == "failed")
        assert site.is_on("compute-1") and site.power_offs("compute-1") == power_offs
        restored.stop()


def test_what_is_no_backup_is_refused(fresh, tmp_path, db_command):
    target, file = fresh(), tmp_path / "backup"
    assert "no schema" in db_command(target, "backup", file, fails=True)
    assert "no file" in db_command(target, "restore", file, fails=True)
    for content in (b"", b"-- MariaDB dump\n" * 100):
        file.write_bytes(content)
        assert "is no backup" in db_command(target, "restore", file, fails=True)
    assert "Cannot use" in db_command(target, "backup", tmp_path / "no" / "folder", fails=True)
