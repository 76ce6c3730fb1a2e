"""The `simulate` command: servers for a service that has no hardware to work on."""

import argparse
import json
import re
import signal
import uuid
from pathlib import Path
from typing import Final

from baremetal_ha.cli.site import LOCAL_BAREMETAL_URL
from baremetal_ha.model.errors import ConfigurationError
from baremetal_ha.model.json import JsonObject
from baremetal_ha.sim.agent import SimulatedServer
from baremetal_ha.sim.rack import Rack
from baremetal_ha.sim.rack.recorded import load_recording

MOST_NODES: Final = 500
PASSWORD: Final = "simulated"
_STOP: Final = {signal.SIGINT, signal.SIGTERM}
_SIMULATED: Final = re.compile(rb'^A simulated |"name": "simulated-1"')
IMAGE: Final = "disk.img"
_RAMDISK_FILES: Final = ("deploy_kernel", "deploy_ramdisk", "rescue_kernel", "rescue_ramdisk")


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="baremetal-ha simulate",
        description="Run simulated servers, with Redfish BMCs on loopback and a ramdisk agent that "
        "touches no disk. FOLDER gets nodes.json, for `baremetal-ha enroll`, and their boot files: "
        "list it in [conductor] file_url_allowed_paths.",
    )
    add = parser.add_argument
    add("folder", type=Path, metavar="FOLDER")
    add("--nodes", type=int, default=2, metavar="N", help="how many (default: %(default)s)")
    add("--first-port", type=int, default=9200, help="the first BMC's (default: %(default)s)")
    add("--url", default=LOCAL_BAREMETAL_URL, help="the API to boot from (default: %(default)s)")
    add(
        "--recording",
        type=Path,
        metavar="FILE",
        help="serve what `bmc check --record` saved, in place of the servers; nothing boots on it",
    )
    args = parser.parse_args(argv[1:])
    if not 1 <= args.nodes <= MOST_NODES:
        parser.error(f"--nodes must be from 1 to {MOST_NODES}")
    if not 1 <= args.first_port <= 65536 - args.nodes:
        parser.error(f"--first-port must be from 1 to {65536 - args.nodes}")
    folder = args.folder.absolute()
    # Before any thread starts, so that only the wait below sees them.
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOP)
    with Rack() as rack:
        try:
            nodes = (
                _add_recording(rack, args.recording, args.first_port)
                if args.recording
                else [
                    _add(rack, n, args.first_port + n, args.url, folder) for n in range(args.nodes)
                ]
            )
            _write(folder, nodes)
        except OSError as error:
            raise ConfigurationError(f"Cannot set the servers up: {error}") from None
        print(f"Enroll them with: baremetal-ha enroll {folder / 'nodes.json'}")
        address = nodes[0]["driver_info"]["redfish_address"]
        check = f"Check it, with any password: baremetal-ha bmc check {address} --username admin"
        deploy = f"Deploy one with: baremetal-ha deploy simulated-1 --image {folder / IMAGE}"
        print(check if args.recording else deploy, flush=True)
        signal.sigwait(_STOP)
    return 0


def _add(rack: Rack, index: int, port: int, url: str, folder: Path) -> JsonObject:
    machine = rack.add(f"simulated-{index + 1}", port=port)
    # The same after a restart, so that the nodes' records stay right.
    machine.password, machine.uuid = PASSWORD, str(uuid.uuid5(uuid.NAMESPACE_DNS, machine.name))
    machine.serial = machine.name.upper()
    SimulatedServer(machine, url.rstrip("/"))
    files = {name: (folder / name).as_uri() for name in _RAMDISK_FILES}
    return {
        "name": machine.name,
        "driver": "redfish",
        "driver_info": machine.driver_info() | {"redfish_password": PASSWORD} | files,
        # Nothing carries their packets, so they need no network set up.
        "network_interface": "noop",
        "resource_class": "baremetal",
        "properties": {"cpu_arch": "x86_64", "local_gb": 100},
        "ports": [{"address": machine.macs[0]}],
    }


def _add_recording(rack: Rack, path: Path, port: int) -> list[JsonObject]:
    bmc = rack.add_recording(load_recording(path), port)
    if not bmc.hosts:
        raise ConfigurationError(f"The recording {path} has no system.")
    return [
        {"name": f"simulated-{n}", "driver": "redfish", "driver_info": bmc.driver_info(system)}
        for n, system in enumerate(bmc.hosts, start=1)
    ]


def _write(folder: Path, nodes: list[JsonObject]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for path in (folder / name for name in (*_RAMDISK_FILES, IMAGE, "nodes.json")):
        if path.exists() and not _SIMULATED.search(path.read_bytes()):
            raise ConfigurationError(f"{path} would be overwritten. Name another folder.")
    for name in (*_RAMDISK_FILES, IMAGE):
        (folder / name).write_text(f"A simulated {name}.\n")
    # Whoever waits for the file must never find half of it.
    draft = folder / "nodes.part"
    draft.write_text(json.dumps({"nodes": nodes}, indent=2))
    draft.replace(folder / "nodes.json")
