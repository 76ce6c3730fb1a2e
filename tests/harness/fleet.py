"""Simulated machines of three models that have drifted from their baseline."""

from concurrent.futures import ThreadPoolExecutor

from tests.harness.waiting import eventually

QUICK = {"redfish": {"task_poll_interval": 0.05, "lost_task_timeout": 2}}
MODELS = ("Rack 1U", "Rack 2U", "GPU Box")
BASELINE = """\
Rack 1U:
  firmware:
    bios: {version: 2.10, url: "http://images.test/bios-2.10.bin"}
    bmc: {version: 3.0, url: "http://images.test/bmc-3.0.bin"}
  bios:
    Hyperthreading: Disabled
Rack 2U:
  firmware:
    bios: 1.0
    nic:25G NIC: {version: 1.5, url: "http://images.test/nic-1.5.bin"}
GPU Box:
  bios:
    BootDelay: 10
    QuietBoot: off
"""
# By model: the images that bring it to the baseline, and the settings that it then has.
NEEDS = {
    "Rack 1U": (["bmc-3.0.bin", "bios-2.10.bin"], {"Hyperthreading": "Disabled"}),
    "Rack 2U": (["nic-1.5.bin"], {}),
    "GPU Box": ([], {"BootDelay": 10, "QuietBoot": False}),
}


def enroll(api, rack, name, *verbs, model=MODELS[0], driver="redfish", info=None, **options):
    machine = rack.add(name, ipmi=driver == "ipmi", **options)
    machine.model = model
    machine.node = api.enroll(
        driver, name=name, driver_info=machine.driver_info(driver) | (info or {})
    )
    api.move(machine.node, "manage", *verbs)
    return machine


def flashed(machine):
    updates = (command for command in machine.commands if command.action == "SimpleUpdate")
    return [command.arguments["ImageURI"].rpartition("/")[2] for command in updates]


def while_killing(command, progress, marks, kill):
    """Run the command, and call `kill` each time that `progress` has reached a mark."""
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(command)
        for mark in marks:
            eventually(lambda mark=mark: progress() >= mark or running.done(), timeout=900)
            kill()
        return running.result()


def trial(run, api, rack, size, kill, kills, *flags):
    """From drift to baseline, and then to new passwords, with `kills` deaths during each."""
    machines = list(rack)
    first = {machine.name: machine.password for machine in machines}
    command = f"--url {api.url} --all --json {' '.join(flags)}"

    def marks(total):
        return [max(1, total * n // (kills + 1)) for n in range(1, kills + 1)]

    def count(action):
        return lambda: sum(machine.actions.count(action) for machine in machines)

    def apply():
        return run(f"baseline apply baseline.yaml --yes --keep-going {command}")

    before = run(f"baseline check baseline.yaml {command}")
    assert [row["result"] for row in before.json] == ["drifted"] * size
    flashes = sum(len(NEEDS[machine.model][0]) for machine in machines)
    applied = while_killing(apply, count("SimpleUpdate"), marks(flashes), kill)
    # A death between saving the intent and sending it leaves no way to know, so a person looks.
    doubtful = [row for row in applied.json if row["result"] != "mended"]
    for row in doubtful:
        assert "may have started" in row["note"], row
        api.delete(f"/v1/nodes/{row['uuid']}/maintenance")
        api.ask(row["uuid"], "manage")
    if doubtful:
        assert run(f"baseline apply baseline.yaml --yes --reboot {command}").status == 0
    assert run(f"baseline check baseline.yaml {command}").status == 0
    for machine in machines:
        images, settings = NEEDS[machine.model]
        assert flashed(machine) == images, machine.name
        assert settings.items() <= rack.redfish[machine.name].bios.settings.items()

    def rotate():
        return run(f"bmc rotate-password --key-is-copied {command}")

    rotated = while_killing(rotate, count("SetPassword"), marks(size), kill)
    assert [row["result"] for row in rotated.json] == ["rotated"] * size, rotated.out
    assert len({machine.password for machine in machines} - set(first.values())) == size
    for machine in machines:
        assert not rack.redfish[machine.name].sessions.locked
        rack.redfish[machine.name].sessions.expire()
    # This logs in to each BMC with the one password that is now stored.
    assert run(f"baseline check baseline.yaml {command}").status == 0
    assert not any(api.get(f"/v1/nodes/{each.node}/bmc_password")["unsettled"] for each in machines)
    return len(doubtful)
