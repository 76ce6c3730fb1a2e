"""The tutorial's commands on a fresh Debian guest, whose first process is systemd."""

import requests

from tests.harness.waiting import eventually
from tests.peers.agent import rig
from tests.peers.tutorial import machines, page


def test_the_service_is_installed_and_comes_back_after_a_reboot(start, tmp_path):
    guest = start(machines.Guest)
    assert guest.type("cat /proc/1/comm") == "systemd\n"
    for command in page.INSTALL:
        guest.type(command)

    assert "failed: 0" in guest.type(page.AS_DHCP_SERVER)

    before = guest.boot_id()
    guest.type("sudo reboot", check=False)
    eventually(lambda: guest.boot_id() not in (None, before), machines.PATIENCE)

    (certificate := tmp_path / "api.crt").write_text(guest.type("cat /etc/baremetal-ha/api.crt"))

    def refuses_strangers():
        try:
            answer = requests.get(
                f"https://{rig.HOST}:6385/v1/nodes", verify=certificate, timeout=600
            )
        except requests.ConnectionError:
            return False
        return answer.status_code == 401

    eventually(refuses_strangers, machines.PATIENCE)
    status, doctor = map(guest.type, page.LOOK)
    assert "service" in status
    assert "conductor: Running: service." in doctor and "failed: 0" in doctor
    address, router = machines.leased_address(tmp_path)
    assert 100 <= int(address.removeprefix("192.0.2.")) <= 200 and router == machines.ROUTER
    assert "There is nothing to change." in guest.type(f"{page.AS_DHCP_SERVER} --dry-run")
