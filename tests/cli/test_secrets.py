"""A real process, at its most talkative, shows no secret to another user of its machine."""

import contextlib
import stat
from pathlib import Path

from baremetal_ha.db.keys import Key, KeyFile
from baremetal_ha.sim.cloud import SimCloud
from tests.harness.deployment import QUICK, write_config
from tests.harness.listener import SECRET, use_every_record
from tests.harness.processes import ServiceProcess


def command_lines(session):
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if int((process / "stat").read_text().rpartition(")")[2].split()[3]) == session:
                yield (process / "cmdline").read_bytes() + (process / "environ").read_bytes()


def test_no_secret_is_in_the_log_the_process_list_or_the_state(rack, tmp_path):
    state, keys = tmp_path / "state", tmp_path / "keys"
    KeyFile([key := Key.generate()], key).write(keys)
    machines = {driver: rack.add(driver, ipmi=True) for driver in ("redfish", "ipmi")}
    for machine in machines.values():
        machine.password = SECRET
    with SimCloud() as cloud:
        options = {
            "DEFAULT": {"state_path": state, "debug": True, "notification_level": "debug"},
            "database": {"encryption_key_file": keys},
            "oslo_messaging_notifications": {"driver": "log"},
            "nova": cloud.nova_options | {"password": SECRET},
        }
        config = write_config(tmp_path / "test.conf", QUICK, options)
        service = ServiceProcess("serve", tmp_path / "log", config)
        try:
            api = service.ready().api
            use_every_record(api)
            for driver, machine in machines.items():
                info = machine.driver_info(driver) | {f"{driver}_password": SECRET}
                api.move(api.enroll(driver, driver_info=info), "manage")
            lines = list(command_lines(service.process.pid))
            modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in state.rglob("*")}
            stored = [path.read_bytes() for path in state.rglob("*") if path.is_file()]
            assert service.terminate() == 0
        finally:
            service.kill()

    assert any(b"drivers.ipmi.child" in line for line in lines)
    assert "baremetal.node.delete.end" in service.log.read_text()
    assert not any(SECRET.encode() in each for each in (*lines, *stored, service.log.read_bytes()))
    assert "baremetal-ha.sqlite-wal" in modes
    assert {name for name, mode in modes.items() if mode & 0o077} == set()
