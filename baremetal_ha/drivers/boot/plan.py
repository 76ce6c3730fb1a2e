"""What a node is to boot. It is stored on the node, so any API process can serve it."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass, field, replace
from typing import Final

from baremetal_ha.conf import Config
from baremetal_ha.drivers.boot.addresses import files_url
from baremetal_ha.images.store import ImageRef
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node

# Keys of driver_internal_info. The API masks those with "secret" in their name.
BOOT_PLAN: Final = "boot_plan_secret"
IMAGE_PLAN: Final = "image_plan_secret"
FIRMWARE_PLAN: Final = "firmware_plan_secret"

KERNEL: Final = "kernel"
RAMDISK: Final = "ramdisk"
BOOTLOADER: Final = "bootloader"
ISO: Final = "boot.iso"
CONFIG_DRIVE: Final = "config-drive.img"
IMAGE: Final = "image"
# The image's own name follows it.
FIRMWARE: Final = "firmware-"


@dataclass(frozen=True)
class Plan:
    """Files on offer to one node, each under an address that cannot be guessed from another."""

    files: dict[str, ImageRef]
    # Anybody may read a network boot script, so it shows only a plan made for one.
    by_network: bool = False
    boot_mode: str = "uefi"
    parameters: list[str] = field(default_factory=list, repr=False)
    network_data: JsonObject = field(default_factory=dict)
    for_instance: bool = False
    # Instead of files, the node's iSCSI volume targets as they are when it boots.
    from_volumes: bool = False
    secret: str = field(default_factory=secrets.token_hex, repr=False)

    @property
    def offers_something(self) -> bool:
        return bool(self.files) or self.from_volumes

    def signature(self, name: str) -> str:
        return hmac.new(self.secret.encode(), name.encode(), hashlib.sha256).hexdigest()[:32]

    def path(self, node: Node, name: str) -> str:
        return f"files/{node.uuid}/{self.signature(name)}/{name}"

    def url(self, conf: Config, node: Node, name: str, *, for_bmc: bool = False) -> str:
        return f"{files_url(conf, for_bmc=for_bmc)}/{self.path(node, name)}"

    def to_json(self) -> JsonObject:
        return vars(self) | {"files": {name: ref.to_json() for name, ref in self.files.items()}}


def media_plan_key(name: str) -> str:
    """Of a copy that a user asked to have kept for one virtual drive."""
    return f"{name}_plan_secret"


def stored_plan(node: Node, key: str = BOOT_PLAN) -> Plan | None:
    stored = node.driver_internal_info.get(key)
    if not isinstance(stored, dict):
        return None
    files = {name: ImageRef.from_json(ref) for name, ref in stored["files"].items()}
    return replace(Plan(**stored), files=files)
