import shutil

import pytest

from baremetal_ha.cli.wiring import load_config
from baremetal_ha.sim.cloud.cloud import SimCloud
from tests.harness.deployment import write_config
from tests.recovery.world import FALLIBLE, VirtualClock, World, real_pace


@pytest.fixture
def world(tmp_path, migrated_sqlite, rack):
    shutil.copy(migrated_sqlite, tmp_path)
    clock = VirtualClock()
    with SimCloud(real_pace(), now=clock.now) as cloud:
        # It takes the servers, never fails, and has no BMC.
        cloud.add_host("refuge", memory_mb=2**30)
        options = {
            "DEFAULT": {
                "state_path": tmp_path,
                "process_unfinished_notifications_interval": 5,
                "notification_retries": 10,
            },
            "nova": cloud.nova_options,
        }
        conf = load_config([str(write_config(tmp_path / "conf", options))])
        world = World(conf, clock, cloud, rack, FALLIBLE, max_down_percent=50)
        yield world
        world.close()
