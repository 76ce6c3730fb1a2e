from datetime import timedelta

from baremetal_ha.db.queries.recovery import NOTIFICATIONS, TIMELINE, VMOVES
from baremetal_ha.sim.cloud import SimCloud
from tests.harness.simulated_site import SimulatedSite


def test_only_old_recoveries_that_nothing_needs_are_purged(
    deploy, either_database, rack, db_command
):
    with SimCloud() as cloud:
        site = SimulatedSite(deploy, cloud, rack).start(**either_database)
        db = site.deployment.db

        def harmless(name):
            return site.report("compute-3", "PROCESS", {"event": "STARTED", "process_name": name})

        site.add_server("compute-1")
        site.cut("compute-1")
        site.ends(held := site.report("compute-1"), "finished")
        *old, recent = [harmless(name) for name in "abc"]
        for each in (*old, recent):
            site.ends(each, "finished")
        site.configure(paused=True)
        site.cut("compute-2")
        waiting = site.detected("compute-2")

        def age(tx):
            for each in NOTIFICATIONS.select(tx, uuid=[*old, held, waiting]):
                NOTIFICATIONS.touch(tx, each, updated_at=tx.now - timedelta(days=31))

        def left():
            return {each.uuid for each in db.read(NOTIFICATIONS.select)}

        db.write(age)
        assert "notifications: 1," in db_command(site.deployment, "purge", "--max_rows", 1)
        assert "notifications: 1," in db_command(site.deployment, "purge")
        assert left() == {held, recent, waiting}

        site.order(waiting, "cancel")
        site.configure(paused=False)
        site.job_ends(site.start_job("compute-1", "release"))
        site.until(
            lambda: db_command(site.deployment, "purge", "--age-in-days", 0) and held not in left()
        )
        assert db.read(lambda tx: VMOVES.count(tx, work_uuid=held)) == 0
        assert db.read(lambda tx: TIMELINE.count(tx, work_uuid=[*old, held, recent])) == 0
        site.deployment.stop()
