"""Opens the files of a plan, and builds those that are made for one node."""

import hashlib
import hmac
import json
import os
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import BinaryIO, Final

from baremetal_ha.conf import Config
from baremetal_ha.db.keys import Key
from baremetal_ha.drivers.boot import scripts
from baremetal_ha.drivers.boot.plan import BOOTLOADER, CONFIG_DRIVE, ISO, KERNEL, RAMDISK, Plan
from baremetal_ha.images.cache import Cached, FileCache
from baremetal_ha.images.config_drive import config_drive_image
from baremetal_ha.images.cpio import append_archive
from baremetal_ha.images.iso import CONFIG_DRIVE_LABEL, write_iso
from baremetal_ha.images.store import ImageRef, ImageStore
from baremetal_ha.model.errors import Invalid, NotFound
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.outbound import authors

_SEALED_DRIVE: Final = f"{CONFIG_DRIVE}.sealed"


def open_file(conf: Config, node: Node, plan: Plan, name: str) -> Cached:
    store = ImageStore(conf, authors.urls(node))
    if name == RAMDISK and name in plan.files and (trust := _api_trust(conf, plan)):
        return _extended_ramdisk(store, plan.files[name], trust)
    if name in plan.files:
        return store.open(plan.files[name])

    def produce(path: Path) -> JsonObject:
        _build_iso(conf, store, plan, path)
        return {}

    if name == ISO:
        return store.cache.open(_key(plan, name), produce)
    if name == CONFIG_DRIVE and node.instance_info.get("configdrive"):
        # An older release cached it as plain text.
        store.cache.discard(_key(plan, name))
        make = partial(config_drive_image, store.sources, node)
        return _open_sealed(store.cache, _key(plan, _SEALED_DRIVE), plan.secret, make)
    raise NotFound(f"Node {node.uuid} has no file {name}.")


def discard_files(conf: Config, plan: Plan) -> None:
    """Remove this host's copies of what holds a node's secrets."""
    for name in (ISO, CONFIG_DRIVE, _SEALED_DRIVE):
        ImageStore(conf).cache.discard(_key(plan, name))


def _key(plan: Plan, name: str) -> str:
    return f"{plan.secret}/{name}"


def _api_trust(conf: Config, plan: Plan) -> dict[str, bytes]:
    """The files by which an agent verifies the API's certificate."""
    if not conf.agent.api_ca_file or plan.for_instance:
        return {}
    path = "etc/ironic-python-agent/api-ca.crt"
    return {
        path: _configured_file(conf.agent.api_ca_file, "[agent] api_ca_file"),
        "etc/ironic-python-agent.d/api-ca.conf": f"[DEFAULT]\ncafile = /{path}\n".encode(),
    }


def _extended_ramdisk(store: ImageStore, ref: ImageRef, files: dict[str, bytes]) -> Cached:
    """A node that boots from the network has no ISO to read these files from."""

    def produce(path: Path) -> JsonObject:
        with store.open(ref) as ramdisk, path.open("wb") as target:
            store.cache.make_room(ramdisk.size)
            shutil.copyfileobj(ramdisk.file, target)
            append_archive(target, files)
        return {}

    digest = hashlib.sha256(b"".join(files.values())).hexdigest()
    return store.cache.open(json.dumps([ref.to_json(), digest], sort_keys=True), produce)


def _build_iso(conf: Config, store: ImageStore, plan: Plan, path: Path) -> None:
    with ExitStack() as stack:
        inputs = {name: stack.enter_context(store.open(ref)) for name, ref in plan.files.items()}
        store.cache.make_room(sum(cached.size for cached in inputs.values()))
        files: dict[str, bytes | BinaryIO] = {name: each.file for name, each in inputs.items()}
        command = (f"/{KERNEL}", f"/{RAMDISK}", plan.parameters)
        bios_loader = None
        if plan.boot_mode == "bios":
            bios_loader = "isolinux/isolinux.bin"
            files[bios_loader] = _configured_file(conf.isolinux_bin, "[DEFAULT] isolinux_bin")
            files["isolinux/ldlinux.c32"] = _configured_file(
                conf.ldlinux_c32, "[DEFAULT] ldlinux_c32"
            )
            files["isolinux/isolinux.cfg"] = scripts.syslinux(*command).encode()
        else:
            files[conf.grub_config_path.strip("/")] = scripts.grub(*command).encode()
        files.update(_api_trust(conf, plan))
        # The agent looks for these two labels, and tools that configure networks for the first.
        label = CONFIG_DRIVE_LABEL if plan.network_data else "VMEDIA_BOOT_ISO"
        if plan.network_data:
            files["openstack/latest/network_data.json"] = json.dumps(plan.network_data).encode()
            files["openstack/latest/meta_data.json"] = b"{}"
        with path.open("wb") as target:
            write_iso(target, label, files, bios_loader=bios_loader, efi_partition=BOOTLOADER)


def _configured_file(path: str, option: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise Invalid(f"Cannot read {path}, which {option} names: {error.strerror}.") from error


def _open_sealed(cache: FileCache, name: str, secret: str, make: Callable[[], bytes]) -> Cached:
    """Encrypted on disk by a key from `secret`, so each copy is useless once that is forgotten."""
    key = Key(hmac.digest(secret.encode(), b"at rest/", "sha256"))

    def produce(path: Path) -> JsonObject:
        path.write_bytes(key.seal(make()))
        return {}

    with cache.open(name, produce) as stored:
        content = key.unseal(stored.file.read())
    in_memory = os.fdopen(os.memfd_create("unsealed"), "w+b")
    in_memory.write(content)
    in_memory.seek(0)
    return Cached(in_memory, {})
