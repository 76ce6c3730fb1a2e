import json
import logging
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from baremetal_ha.conductor.operations.rotation import new_password
from baremetal_ha.db.keys import Key, KeyFile
from baremetal_ha.db.queries import fence_states
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.operations import OPERATIONS
from baremetal_ha.sim.rack.quirks import Quirks
from tests.harness.waiting import eventually

ROTATE = "bmc rotate-password --key-is-copied"
DRIVERS = ("redfish", "ipmi")


def stored(fleet, name, driver="redfish"):
    info = fleet.deployment.db.read(lambda tx: NODES.get(tx, name)).driver_info
    return info[f"{driver}_password"], info.get(f"{driver}_next_password")


def begin(fleet, name):
    path = f"/v1/nodes/{name}/bmc_password"
    fleet.api.post(path, {"copied_key": fleet.api.get(path)["key"]})


def finish(fleet, name):
    fleet.deployment.skip_until(lambda: not fleet.api.node(name)["reservation"], step=10)
    return fleet.api.node(name)["last_error"]


@pytest.mark.parametrize(
    ("driver", "quirks", "length"),
    [
        ("redfish", {}, 16),
        ("redfish", {"password_lengths": (8, 12), "offers_sessions": False}, 12),
        ("redfish", {"password_lengths": (18, 32), "password_by_action": True}, 18),
        ("ipmi", {}, 16),
    ],
)
def test_the_new_password_is_proved_stored_and_never_shown(fleet, caplog, driver, quirks, length):
    caplog.set_level(logging.DEBUG)
    machine = fleet.enroll("a", driver=driver, quirks=Quirks(**quirks))
    old = machine.password
    assert fleet.results(f"{ROTATE} a --dry-run") == {"a": ("to rotate", None)}
    assert machine.password == old

    done = fleet.run(f"{ROTATE} a")

    assert (done.status, len(machine.password)) == (0, length)
    assert stored(fleet, "a", driver) == (machine.password, None)
    assert "baremetal-ha db backup" in done.err
    assert fleet.api.power("a", "power on")["last_error"] is None
    history = str(fleet.api.get("/v1/nodes/a/history"))
    assert "password was rotated" in history
    assert machine.password not in done.out + done.err + history + caplog.text
    assert fleet.results(f"{ROTATE} a --older-than 1")["a"][0] == "recent"
    assert "exists nowhere else" in fleet.api.send("DELETE", "/v1/nodes/a").text


def test_nothing_changes_until_a_copy_of_the_key_is_confirmed(open_fleet, tmp_path):
    own, other = tmp_path / "own.key", tmp_path / "other.key"
    for path in (own, other):
        KeyFile([key := Key.generate()], key).write(path)
    fleet = open_fleet(database={"encryption_key_file": own})
    machine = fleet.enroll("a")
    for instance in fleet.deployment.instances:
        instance.runtime.db.keyring.follow(KeyFile.read(own).active.name)

    assert "--key-copy FILE" in fleet.run("bmc rotate-password a").err
    assert "own key file" in fleet.run(f"bmc rotate-password a --key-copy {own}").err
    assert "lacks key" in fleet.run(f"bmc rotate-password a --key-copy {other}").err
    assert fleet.api.send("POST", "/v1/nodes/a/bmc_password", {}).status_code == 400
    assert machine.commands == []
    assert fleet.run(f"bmc rotate-password a --key-copy {shutil.copy(own, other)}").status == 0


def test_a_death_at_any_write_leaves_a_working_password_stored(fleet):
    machine = fleet.enroll("a", quirks=Quirks(locks_after_bad_logins=3))
    deployment = fleet.deployment
    for writes in count(1):
        old, seen = machine.password, count(1)
        [conductor] = deployment.running("conductor")

        def die_in_time(tx, conductor=conductor, seen=seen, writes=writes):
            if NODES.get(tx, "a").reservation and next(seen) == writes:
                conductor.die()

        conductor.before_commit = die_in_time
        begin(fleet, "a")
        eventually(lambda it=conductor: it.dead.is_set() or not fleet.api.node("a")["reservation"])
        assert machine.password in stored(fleet, "a")
        if not conductor.dead.is_set():
            break
        conductor.kill()
        deployment.start("conductor")
        assert finish(fleet, "a") is None
        assert (old != machine.password, stored(fleet, "a")[1]) == (True, None)
        assert stored(fleet, "a")[0] == machine.password
    assert writes > 5


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_host_is_fenced_while_its_bmc_has_a_password_that_is_not_proved_yet(fleet, driver):
    machine = fleet.enroll("a", driver=driver, on=True, quirks=Quirks(locks_after_bad_logins=3))
    deployment, db, old = fleet.deployment, fleet.deployment.db, machine.password
    db.write(lambda tx: fence_states.protect(tx, NODES.get(tx, "a"), "compute-1"))
    [conductor] = deployment.running("conductor")
    conductor.before_commit = lambda tx: machine.password != old and conductor.die()
    begin(fleet, "a")
    eventually(conductor.dead.is_set)
    conductor.kill()
    # The rotation stays where it is, so that the fence has to do without it.
    db.write(lambda tx: OPERATIONS.update(tx, OPERATIONS.find(tx), due_at=None))
    db.write(lambda tx: fence_states.hold(tx, machine.node, machine.node))
    deployment.start("conductor")

    eventually(lambda: db.read(lambda tx: fence_states.of_node(tx, machine.node)).fenced_at)

    assert (machine.is_on, stored(fleet, "a", driver)) == (False, (old, machine.password))
    assert not fleet.rack.redfish["a"].sessions.locked


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_refusal_leaves_the_old_password_alone(fleet, driver):
    machine = fleet.enroll("a", driver=driver, quirks=Quirks(new_password="refused"))
    other = fleet.enroll("b")
    old = machine.password, other.password

    results = fleet.results(f"{ROTATE} --all --parallel 1")

    assert (results["a"][0], results["b"][0]) == ("failed", "rotated")
    assert "The old password still works" in results["a"][1]
    assert ("****** is not fit" in results["a"][1]) == (driver == "redfish")
    assert stored(fleet, "a", driver) == (old[0], None)


@pytest.mark.parametrize("loss", ["lost_requests", "lost_replies"])
def test_a_lost_request_or_answer_is_settled_by_logins(fleet, loss):
    machine = fleet.enroll("a", quirks=Quirks(**{loss: 1}))
    begin(fleet, "a")
    assert finish(fleet, "a") is None
    assert (stored(fleet, "a"), machine.actions) == ((machine.password, None), ["SetPassword"])


def test_a_password_that_the_bmc_may_yet_apply_is_kept(fleet):
    machine = fleet.enroll("a", quirks=Quirks(new_password="ignored", locks_after_bad_logins=3))
    spared = fleet.enroll("b")

    with ThreadPoolExecutor(1) as pool:
        command = pool.submit(fleet.results, f"{ROTATE} --all --parallel 1")
        fleet.deployment.skip_until(command.done, step=10)

    assert "Both passwords stay stored" in command.result()["a"][1]
    assert (command.result()["b"][0], spared.commands) == ("not started", [])
    machine.password = stored(fleet, "a")[1]
    fleet.rack.redfish["a"].sessions.expire()
    assert fleet.api.power("a", "power on")["last_error"] is None
    assert fleet.results(f"{ROTATE} a")["a"][0] == "rotated"
    assert stored(fleet, "a") == (machine.password, None)


def test_a_refusal_does_not_drop_a_password_that_an_earlier_rotation_sent(fleet):
    machine = fleet.enroll("a", quirks=Quirks(new_password="refused"))
    fleet.api.edit("a", driver_info=machine.driver_info() | {"redfish_next_password": "Pending-7x"})
    begin(fleet, "a")
    assert "Both passwords stay stored" in finish(fleet, "a")
    assert stored(fleet, "a") == (machine.password, "Pending-7x")


def test_a_login_at_an_address_that_only_begins_alike_keeps_its_password(fleet):
    machine = fleet.enroll("a")
    old = machine.password
    other = {"ipmi_address": "127.0.0.12", "ipmi_username": "admin", "ipmi_password": old}
    fleet.api.edit("a", driver_info=machine.driver_info() | other)
    assert fleet.results(f"{ROTATE} a")["a"][0] == "rotated"
    assert stored(fleet, "a", "ipmi") == (old, None)


def test_an_old_sheet_does_not_replace_a_rotated_password(fleet, tmp_path):
    machine, sheet = fleet.enroll("a"), tmp_path / "nodes.json"
    row = {"name": "a", "driver": "redfish", "driver_info": machine.driver_info()}
    sheet.write_text(json.dumps({"nodes": [row | {"resource_class": "gold"}]}))
    fleet.run(f"{ROTATE} a")

    done = fleet.run(f"enroll {sheet} --update")

    assert "its rotated password stays" in done.out + done.err
    assert stored(fleet, "a") == (machine.password, None)
    assert fleet.api.node("a")["resource_class"] == "gold"


def test_every_login_with_the_account_gets_the_new_password(fleet):
    machine, stranger = fleet.enroll("a"), fleet.rack.add("stranger")
    login = machine.driver_info()
    by_ipmi = {"ipmi_address": "127.0.0.1", "ipmi_username": "admin"}
    fleet.api.edit("a", driver_info=login | by_ipmi | {"ipmi_password": machine.password})
    fleet.api.enroll("redfish", name="blade", driver_info=login | {"redfish_system_id": "2"})
    elsewhere = stranger.driver_info() | {"redfish_password": machine.password}
    fleet.api.enroll("redfish", name="stranger", driver_info=elsewhere)

    results = fleet.results(f"{ROTATE} a blade")

    assert results["blade"] == ("rotated", "It has the account of a.")
    assert machine.actions == ["SetPassword"]
    assert stored(fleet, "blade") == stored(fleet, "a", "ipmi") == (machine.password, None)
    assert stored(fleet, "stranger") == (elsewhere["redfish_password"], None)


def test_a_node_that_is_held_or_has_no_bmc_is_left_out(fleet):
    machine, db = fleet.enroll("held"), fleet.deployment.db
    fleet.api.enroll(name="fake")
    db.write(lambda tx: fence_states.protect(tx, NODES.get(tx, "held"), "compute-1"))
    db.write(lambda tx: fence_states.hold(tx, machine.node, machine.node))

    results = fleet.results(f"{ROTATE} --all")

    assert "is held off" in results["held"][1]
    assert "cannot change a password" in results["fake"][1]
    assert "SetPassword" not in machine.actions


def test_passwords_differ_and_have_each_kind_of_character():
    made = {new_password(12) for _ in range(200)}
    assert len(made) == 200
    for password in made:
        assert all(any(map(kind, password)) for kind in (str.islower, str.isupper, str.isdigit))
        assert (password[0].isalpha(), password.isalnum()) == (True, False)
