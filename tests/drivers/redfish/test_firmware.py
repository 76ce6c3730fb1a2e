import hashlib
import math

import pytest
import requests

from baremetal_ha.db.queries.hardware import replace_firmware
from baremetal_ha.db.queries.operations import OPERATIONS
from baremetal_ha.model.hardware import FirmwareComponent
from baremetal_ha.sim.rack.redfish.firmware import UPDATE
from baremetal_ha.sim.rack.redfish.http import Refusal
from baremetal_ha.sim.rack.redfish.tasks import TASKS
from tests.harness.waiting import eventually

IMPATIENT = {"lost_task_timeout": 0.2, "result_timeout": 0.2}


def image(component, release="2.0", **more):
    name = component.partition(":")[0]
    return {"component": component, "url": f"http://images.test/{name}-{release}.bin"} | more


def versions(node):
    return {each["component"]: each["current_version"] for each in node.get("firmware")["firmware"]}


def flashes(machine):
    return machine.actions.count("SimpleUpdate")


def test_components_are_flashed_in_order_and_only_the_hosts_need_a_reboot(lab):
    machine, node = lab.add(on=True)
    settings = [image("bmc"), image("bios", "3.1", version="3.1"), image("nic:1", "4.2")]
    assert node.run_step("firmware.update", settings=settings) is None
    reboot = ["ForceOff", "On"]
    assert machine.actions == ["SimpleUpdate", "SimpleUpdate", *reboot, "SimpleUpdate", *reboot]
    assert versions(node) == {"bmc": "2.0", "bios": "3.1", "nic:1": "4.2"}
    assert {each["initial_version"] for each in node.get("firmware")["firmware"]} == {"1.0"}


def test_a_version_that_is_there_already_is_not_flashed(lab):
    machine, node = lab.add()
    assert node.run_step("firmware.update", settings=[image("bios", "1.0", version=" 1.0")]) is None
    assert machine.actions == []


def test_a_scheduled_update_gets_one_reboot(lab):
    machine, node = lab.add(flash_needs_reboot=True, flash_needs=("Targets", "TransferProtocol"))
    assert node.run_step("firmware.update", settings=[image("bios")]) is None
    assert (machine.actions, versions(node)["bios"]) == (["SimpleUpdate", "On"], "2.0")


@pytest.mark.parametrize(
    ("part", "state"), [("bios", "Running"), ("bios", "Starting"), ("bmc", "Pending")]
)
def test_a_running_flash_is_never_rebooted(lab, part, state):
    machine, node = lab.add(on=True, flash_seconds=math.inf)
    node.start_step("firmware.update", settings=[image(part)])
    bmc = lab.bmc(machine)
    task = eventually(lambda: bmc.firmware.flashing)
    task.state, task.message = state, "A restart will be needed."
    seen = bmc.requests["GET", f"{TASKS}/1"]
    eventually(lambda: bmc.requests["GET", f"{TASKS}/1"] > seen + 3)
    assert machine.actions == ["SimpleUpdate"]
    lab.api.wait_for(node.uuid, provision_state="clean wait", reservation=None)
    bmc.firmware.finish_flash()
    assert node.outcome() is None


@pytest.mark.parametrize(
    ("quirk", "setting", "complaint"),
    [
        ({"flash_fails": True}, image("bios"), "signature is not valid"),
        ({"flash_changes_nothing": True}, image("bmc"), "no version other than 1.0"),
        ({}, image("bios", version="9"), "bios is at version 2.0, not 9"),
    ],
)
def test_a_flash_that_does_not_take_fails(open_lab, quirk, setting, complaint):
    machine, node = open_lab(redfish=IMPATIENT).add(**quirk)
    assert complaint in node.run_step("firmware.update", settings=[setting])
    assert flashes(machine) == 1


def test_bad_settings_flash_nothing(lab):
    machine, node = lab.add()
    for settings, complaint in [
        ([], "list of 1 to"),
        (["bios"], "must be an object"),
        ([image("bios"), image("psu")], "component in entry 2"),
        ([image("bios") | {"url": "file:///etc/passwd"}], "file_url_allowed_paths"),
        ([image("bios") | {"url": "ssh://images.test/bios"}], "url in entry 1"),
        ([image("bios", checksum="abc")], "checksum in entry 1"),
        ([image("bios", wait="soon")], "wait in entry 1"),
        ([image("nic:7")], "components are: bios, bmc, nic:1"),
    ]:
        assert complaint in node.run_step("firmware.update", settings=settings)
    assert flashes(machine) == 0


def test_a_bmc_that_is_silent_during_its_flash_is_waited_for(open_lab):
    lab = open_lab(
        conductor={"sync_power_state_interval": 0.05},
        redfish={"read_timeout": 1, "power_read_timeout": 1},
    )
    machine, node = lab.add(
        on=True, flash_seconds=math.inf, silent_during_flash=True, unknown_task_reads=3
    )
    node.start_step("firmware.update", settings=[image("bmc")])
    bmc = lab.bmc(machine)
    eventually(lambda: bmc.requests["GET", f"{TASKS}/1"] > 1)
    lab.deployment.clock.advance(1000)
    eventually(lambda: bmc.requests["GET", f"{TASKS}/1"] > 3)
    bmc.sessions.expire()
    bmc.firmware.finish_flash()

    assert node.outcome() is None
    assert (machine.actions, node["fault"], versions(node)["bmc"]) == (
        ["SimpleUpdate"],
        None,
        "2.0",
    )


@pytest.mark.parametrize("quirk", ["unknown_task_reads", "web_page_task_reads"])
def test_a_task_that_is_unknown_at_first_does_not_pass_for_ended(lab, quirk):
    machine, node = lab.add(on=True, flash_seconds=math.inf, **{quirk: 3})
    node.start_step("firmware.update", settings=[image("bios")])
    eventually(lambda: lab.bmc(machine).requests["GET", f"{TASKS}/1"] > 4)
    assert machine.actions == ["SimpleUpdate"]
    lab.bmc(machine).firmware.finish_flash()
    assert node.outcome() is None


@pytest.mark.parametrize("quirk", [{"lost_replies": 1}, {"forgets_finished_tasks": True}], ids=str)
def test_a_lost_answer_or_task_costs_no_second_flash(open_lab, quirk):
    machine, node = open_lab(redfish={"lost_task_timeout": 0.2}).add(**quirk)
    assert node.run_step("firmware.update", settings=[image("bios")]) is None
    assert (flashes(machine), versions(node)["bios"]) == (1, "2.0")


def test_an_unclear_answer_is_neither_a_refusal_nor_a_reason_to_send_again(lab):
    machine, node = lab.add()
    for count, status in enumerate((303, 500, 504), start=1):
        machine.quirks.flash_status = status
        assert node.run_step("firmware.update", settings=[image("bmc", status)]) is None
        assert (flashes(machine), versions(node)["bmc"]) == (count, str(status))


def test_a_server_error_that_started_nothing_is_quoted_in_the_end(open_lab):
    lab = open_lab(redfish=IMPATIENT)
    machine, node = lab.add()

    def refuse(_):
        raise Refusal(500, "InternalError", "The disk is full.")

    lab.bmc(machine).routes["POST", UPDATE] = refuse
    assert "The disk is full." in node.run_step("firmware.update", settings=[image("bios")])
    assert lab.bmc(machine).requests["POST", UPDATE] == 1


def test_a_flash_waits_for_a_bmc_that_is_still_starting(lab):
    machine, node = lab.add()
    node.manage()
    machine.quirks.failing_reads = 10**6
    # No operation begins on a machine that cannot say which it is.
    assert "HTTP 500" in node.run_step("firmware.update", settings=[image("bmc")])
    assert flashes(machine) == 0

    machine, node = lab.add()
    node.manage()
    routes = lab.bmc(machine).routes
    path = next(path for method, path in routes if path.endswith("/UpdateService"))
    answer = routes["GET", path]

    def restart_first(request):
        routes["GET", path], machine.quirks.failing_reads = answer, 6
        return answer(request)

    routes["GET", path] = restart_first
    assert node.run_step("firmware.update", settings=[image("bmc")]) is None
    assert flashes(machine) == 1


def test_the_password_in_an_images_url_is_not_quoted(lab, caplog):
    _, node = lab.add(flash_fails=True)
    setting = {"component": "bios", "url": "https://me:hunter2@images.test/bios-2.bin"}
    error = node.run_step("firmware.update", settings=[setting])
    assert "images.test" in error and "hunter2" not in error + caplog.text


def test_an_image_that_names_no_component_is_verified_and_flashed(open_lab, images):
    lab = open_lab(redfish={"result_timeout": 0.2})
    machine, node = lab.add(on=True)
    good = {"url": images.put("psu-2.0.bin", b"psu"), "checksum": hashlib.sha1(b"psu").hexdigest()}

    def update(*listed):
        return node.run_step("management.update_firmware", firmware_images=listed)

    assert "does not match its checksum" in update(good, good | {"checksum": "0" * 64})
    assert "source in entry 1" in update(good | {"source": "swift"})
    assert machine.actions == []

    node.start_step("management.update_firmware", firmware_images=[good | {"wait": 600}])
    lab.api.wait_for(node.uuid, provision_state="clean wait")
    assert machine.actions == ["SimpleUpdate"]
    lab.deployment.clock.advance(601)
    assert node.outcome() is None
    assert machine.actions == ["SimpleUpdate", "ForceOff", "On"]
    assert lab.bmc(machine).firmware.versions["psu"] == "2.0"
    assert "as before the update" in update(good)


def test_a_request_that_left_no_trace_is_not_repeated(open_lab):
    lab = open_lab(redfish=IMPATIENT)
    machine, node = lab.add(lost_requests=1)
    assert "may have started" in node.run_step("firmware.update", settings=[image("bios")])
    assert lab.bmc(machine).requests["POST", UPDATE] == 1


def test_a_flash_that_never_ends_times_out(lab):
    machine, node = lab.add(flash_seconds=math.inf)
    node.start_step("firmware.update", settings=[image("bios")])
    lab.api.wait_for(node.uuid, provision_state="clean wait")
    lab.deployment.clock.advance(7300)
    assert "timed out waiting for the update of bios" in node.outcome()
    assert flashes(machine) == 1


@pytest.mark.parametrize("moment", ["before the task is stored", "in mid-flash", "in the reboot"])
def test_a_conductor_killed_during_a_flash_gives_one_flash_and_a_finished_step(lab, moment):
    machine, node = lab.add(on=True, flash_seconds=math.inf)
    bmc, first = lab.bmc(machine), lab.deployment.running("conductor")[0]
    if moment == "before the task is stored":
        start = bmc.routes["POST", UPDATE]
        bmc.routes["POST", UPDATE] = lambda request: first.die() or start(request)
    machine.on_power_off(first.die)
    node.start_step("firmware.update", settings=[image("bios")])
    eventually(lambda: bmc.firmware.flashing)
    if moment == "in mid-flash":
        lab.api.wait_for(node.uuid, provision_state="clean wait")
        first.die()
    elif moment == "in the reboot":
        bmc.firmware.finish_flash()
    eventually(first.dead.is_set)
    first.kill()
    stored = lab.deployment.db.read(lambda tx: OPERATIONS.select(tx))[0].checkpoint
    assert bool(stored.get("task")) == (moment == "in mid-flash")

    lab.deployment.start("conductor")
    bmc.firmware.finish_flash()
    assert node.outcome() is None
    assert (machine.actions, versions(node)["bios"]) == (["SimpleUpdate", "ForceOff", "On"], "2.0")


def test_a_nic_that_starts_its_flash_only_at_a_reboot_gets_one_after_30_seconds(lab):
    machine, node = lab.add(on=True, flash_starts_at_reboot=True)
    by_serial = image("nic") | {"component": f"nic:{machine.serial}-NIC"}
    node.start_step("firmware.update", settings=[by_serial])
    lab.api.wait_for(node.uuid, provision_state="clean wait")
    lab.deployment.clock.advance(31)

    assert node.outcome() is None
    assert (machine.actions, versions(node)["nic:1"]) == (["SimpleUpdate", "ForceOff", "On"], "2.0")


def test_an_image_is_pushed_to_a_bmc_that_takes_it_so(lab, images):
    machine, node = lab.add()
    firmware = lab.bmc(machine).firmware

    def flash(release, *ways, **quirks):
        content = f"bmc-{release}.bin".encode() + bytes(range(256)) * 1000 + b"\r\n"
        url = images.put(f"bmc-{release}.bin", content)
        vars(machine.quirks).update(takes_images_by=ways, push_refusal=None, largest_image=None)
        vars(machine.quirks).update(quirks)
        machine.commands.clear()
        error = node.run_step("firmware.update", settings=[{"component": "bmc", "url": url}])
        assert error or firmware.versions["bmc"] == str(release)
        assert "Push" not in machine.actions or firmware.pushed[-1] == content
        return error or machine.actions

    multipart, plain, simple = "MultipartHttpPushUri", "HttpPushUri", "SimpleUpdate"
    assert flash(2, multipart, plain, simple) == ["Push"]
    assert flash(3, plain) == ["Push"]
    assert flash(4, plain, simple) == [simple]
    assert flash(5, multipart, simple, push_refusal=400) == [simple]
    assert "takes 1000" in flash(6, multipart, largest_image=1000)
    assert "offers no way" in flash(7)
    assert firmware.versions["bmc"] == "5"


def test_a_push_whose_answer_is_lost_is_not_sent_again_by_another_way(lab, images):
    machine, node = lab.add(
        takes_images_by=("MultipartHttpPushUri", "SimpleUpdate"), lost_replies=1
    )
    update = {"component": "bios", "url": images.put("bios-2.0.bin", b"bios")}
    assert node.run_step("firmware.update", settings=[update]) is None
    assert (machine.actions, versions(node)["bios"]) == (["Push", "On"], "2.0")


def test_a_verified_copy_is_served_to_the_bmc_until_the_flash_ends(open_lab, tmp_path):
    folder = tmp_path / "firmware"
    folder.mkdir()
    (folder / "bmc-2.0.bin").write_bytes(b"the image")
    lab = open_lab(conductor={"file_url_allowed_paths": folder})
    machine, node = lab.add(flash_seconds=math.inf)
    update = {"component": "bmc", "url": (folder / "bmc-2.0.bin").as_uri()}
    assert "checksum" in node.run_step(
        "firmware.update", settings=[update | {"checksum": "0" * 64}]
    )
    assert machine.actions == []

    checksum = hashlib.sha256(b"the image").hexdigest()
    node.start_step("firmware.update", settings=[update | {"checksum": checksum}])
    url = eventually(lambda: lab.bmc(machine).firmware.flashing).request.body["ImageURI"]
    assert requests.get(url, timeout=60).content == b"the image"
    lab.bmc(machine).firmware.finish_flash()

    assert node.outcome() is None
    assert requests.get(url, timeout=60).status_code == 404


def test_a_nic_that_came_from_ironic_keeps_its_first_version(lab):
    machine, node = lab.add()
    theirs = FirmwareComponent(component=f"nic:{machine.serial}-NIC", current_version="0.9")
    lab.deployment.db.write(lambda tx: replace_firmware(tx, node.uuid, [theirs]))
    lab.api.move(node.uuid, "manage", "inspect")
    first = {
        each["component"]: each["initial_version"] for each in node.get("firmware")["firmware"]
    }
    assert first == {"bios": "1.0", "bmc": "1.0", "nic:1": "0.9"}
