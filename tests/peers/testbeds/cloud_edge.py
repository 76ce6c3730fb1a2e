"""The parts of mini-cloud that are not upstream services. Runs in its virtualenv."""

import json
import os
import signal
import threading
import time
import uuid
from pathlib import Path

import rig

HOME = Path(os.environ["MINI_CLOUD"])
CLOUD = json.loads((HOME / "cloud.json").read_text())


def images():
    """Map each image's id to its record and its file. Only real guests have files."""
    folder, found = CLOUD.get("guest_files"), {}
    parts = [("disk", "raw", "bare"), ("kernel", "aki", "aki"), ("ramdisk", "ari", "ari")]
    for n, (name, disk_format, container_format) in enumerate(parts if folder else parts[:1]):
        ident, file = str(uuid.UUID(int=n, version=4)), folder and Path(folder, name)
        record = {
            "id": ident,
            "name": name,
            "status": "active",
            "size": file.stat().st_size if file else 1,
            "disk_format": disk_format,
            "container_format": container_format,
            "visibility": "public",
            "min_ram": 0,
            "min_disk": 0,
            "tags": [],
            "checksum": None,
            "owner": None,
            "created_at": "2026-01-01T00:00:00Z",
            "updated_at": "2026-01-01T00:00:00Z",
        }
        found[ident] = record, file
    return found


IMAGES = images()
FIELDS = list(IMAGES[CLOUD["image"]][0])
if len(IMAGES) > 1:
    _, kernel, ramdisk = IMAGES
    # On a busy machine, the kernel's check of its timer can fail and stop the boot.
    IMAGES[CLOUD["image"]][0].update(
        kernel_id=kernel, ramdisk_id=ramdisk, os_command_line="console=ttyS0 quiet no_timer_check"
    )


def image_and_network(environ, start_response):
    """Just enough Glance and Neutron for servers that have no NIC."""
    path, base = environ["PATH_INFO"].rstrip("/"), f"http://{environ['HTTP_HOST']}"
    image, file = IMAGES.get(path.removesuffix("/file").rpartition("/")[2], (None, None))
    if path in ("/image", "/network"):
        suffix = "v2" if path == "/image" else "v2.0"
        body = {
            "versions": [
                {
                    "id": "v2.0",
                    "status": "CURRENT",
                    "links": [{"rel": "self", "href": f"{base}{path}/{suffix}/"}],
                }
            ]
        }
    elif path.endswith("/schemas/image"):
        body = {
            "name": "image",
            "properties": {key: {} for key in FIELDS},
            "additionalProperties": {"type": "string"},
        }
    elif file and path.endswith("/file"):
        headers = {"Content-Type": "application/octet-stream", "Content-Length": str(image["size"])}
        start_response("200 OK", list(headers.items()))
        return [file.read_bytes()]
    elif image:
        body = image
    else:
        kind = path.rpartition("/")[2].removesuffix(".json").replace("-", "_")
        body = {kind: [record for record, _ in IMAGES.values()] if kind == "images" else []}
    start_response("200 OK", [("Content-Type", "application/json")])
    return [json.dumps(body).encode()]


def power(host, on):
    with (HOME / "power.log").open("a") as log:
        print(f"{time.time():.3f} {host} {'on' if on else 'off'}", file=log)
    if on:
        rig.start(HOME, host, CLOUD["hosts"][host]["command"])
    else:
        rig.send(HOME, host, signal.SIGKILL)


def serve_ipmi(host):
    from pyghmi.ipmi import bmc

    class Bmc(bmc.Bmc):
        def get_power_state(self):
            return "on" if host in rig.services(HOME) else "off"

        def power_off(self):
            power(host, False)

        def power_on(self):
            power(host, True)

        def get_boot_device(self):
            return "hd"

    info = CLOUD["hosts"][host]["ipmi"]
    return Bmc(
        {info["ipmi_username"]: info["ipmi_password"]},
        port=info["ipmi_port"],
        address="::ffff:127.0.0.1",
    )


def bmcs():
    """sushy-tools and pyghmi, with each host's power tied to its nova-compute."""
    from sushy_tools.emulator import main
    from sushy_tools.emulator.resources.systems.fakedriver import FakeDriver

    def set_power_state(self, identity, state):
        if "On" not in state:
            power(self.name(identity), False)
        if "On" in state or "Restart" in state:
            time.sleep(0.2)
            power(self.name(identity), True)

    FakeDriver.set_power_state = set_power_state
    FakeDriver.get_power_state = lambda self, identity: (
        "On" if self.name(identity) in rig.services(HOME) else "Off"
    )
    main.app.configure(
        extra_config={
            "SUSHY_EMULATOR_FAKE_DRIVER": True,
            "SUSHY_EMULATOR_STATE_DIR": str(HOME / "bmc"),
            "SUSHY_EMULATOR_FAKE_SYSTEMS": [
                {"uuid": host["uuid"], "name": name, "power_state": "On", "nics": []}
                for name, host in CLOUD["hosts"].items()
            ],
        }
    )
    listeners = [serve_ipmi(host) for host in CLOUD["hosts"]]
    threading.Thread(target=listeners[0].listen, daemon=True).start()
    return main.app
