"""Whether the files that nodes boot can be read from this host."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Final
from urllib.parse import urlsplit

from baremetal_ha.api.server import is_loopback
from baremetal_ha.cli.doctor.examination import Examination, Finding, Result, Skip
from baremetal_ha.cli.doctor.services import is_writable
from baremetal_ha.conf import Config
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.drivers.boot import settings
from baremetal_ha.drivers.boot.addresses import api_url, files_url
from baremetal_ha.drivers.boot.iso import IsoBoot
from baremetal_ha.drivers.boot.network import NetworkBoot
from baremetal_ha.drivers.boot.plan import KERNEL, RAMDISK
from baremetal_ha.drivers.boot.staged import StagedBoot
from baremetal_ha.drivers.registry import Drivers
from baremetal_ha.images.ramdisks import current_build
from baremetal_ha.images.sources import Sources, shown
from baremetal_ha.model.capabilities import expected_boot_mode
from baremetal_ha.model.errors import Error
from baremetal_ha.model.explanation import counted
from baremetal_ha.model.node import Node
from baremetal_ha.model.steps import Kind

BATCH: Final = 500
_OPTIONS: Final = (
    "deploy_kernel",
    "deploy_ramdisk",
    "rescue_kernel",
    "rescue_ramdisk",
    "bootloader",
)


@dataclass
class _Needs:
    # Each with the first option or node that names it.
    urls: dict[str, str] = field(default_factory=dict)
    # Each with the nodes that it concerns.
    gaps: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    loaders: set[str] = field(default_factory=set)
    nodes: int = 0


def boot_files(exam: Examination) -> Iterator[Finding]:
    conf, needs = exam.runtime.conf, _Needs()
    for option in _OPTIONS:
        for url in (conf.conductor[option], *conf.conductor[f"{option}_by_arch"].values()):
            if url:
                needs.urls.setdefault(url, f"[conductor] {option}")
    if exam.database_works:
        drivers = Drivers(exam.runtime)
        for node in _nodes(exam):
            _note_needs(conf, drivers, node, needs)
    if not (needs.urls or needs.nodes or conf.pxe.loader_file_paths):
        raise Skip("None is configured, and no node is known to need one.")
    if build := current_build(conf, None):
        for name in (KERNEL, RAMDISK):
            needs.urls.setdefault((build / name).as_uri(), f"the default {name}")
    elif not (
        needs.nodes or conf.conductor.deploy_ramdisk or conf.conductor.deploy_ramdisk_by_arch
    ):
        advice = "Run `baremetal-ha ramdisk build` before you deploy."
        yield Finding(Result.WARNING, f"The agent has no ramdisk yet. {advice}")
    for url, user in needs.urls.items():
        yield _fetch(conf, url, user)
    for gap, nodes in needs.gaps.items():
        alike = f" The same holds for {counted(len(nodes) - 1, 'other node')}." if nodes[1:] else ""
        yield Finding(Result.WARNING, f"{gap.replace('{node}', nodes[0])}{alike}")
    yield from _loaders(conf, needs.loaders)
    if not is_writable(cache := conf.pxe.instance_master_path):
        yield Finding(Result.FAILED, f"This user cannot write to the image cache, {cache}.")
    local = (url for url in (api_url(conf), files_url(conf)) if is_loopback(_host(url)))
    if url := next(local, None):
        advice = "Set [api] host_ip or public_endpoint."
        yield Finding(Result.WARNING, f"Nodes are sent to {shown(url)}, which is local. {advice}")


def _host(url: str) -> str:
    return urlsplit(url).hostname or ""


def _nodes(exam: Examination) -> Iterator[Node]:
    """A protected host's machine is never booted by us."""
    page = partial(NODES.page, limit=BATCH, protected_host=None)
    batch = exam.runtime.db.read(page)
    while batch:
        yield from batch
        batch = exam.runtime.db.read(partial(page, after=batch[-1]))


def _note_needs(conf: Config, drivers: Drivers, node: Node, needs: _Needs) -> None:
    try:
        boot = drivers.interface("boot", node.boot_interface)
        if not (isinstance(boot, StagedBoot) and conf.agent.manage_agent_boot):
            return
        needs.nodes += 1
        mode = expected_boot_mode(node, conf.deploy.default_boot_mode)
        mode = "uefi" if boot.needs_uefi else mode
        if isinstance(boot, NetworkBoot):
            needs.loaders.add(boot.loader(node, mode))
        urls = settings.agent_sources(conf, node, Kind.DEPLOY, takes_iso=boot.agent_from_iso)
        for url in urls.values():
            needs.urls.setdefault(url, f"node {node.label}")
        if isinstance(boot, IsoBoot) and KERNEL in urls:
            if mode == "uefi":
                needs.urls.setdefault(settings.bootloader_source(conf, node), f"node {node.label}")
            elif not all(
                os.access(path, os.R_OK) for path in (conf.isolinux_bin, conf.ldlinux_c32)
            ):
                gap = "A BIOS boot ISO for node {node} needs readable isolinux_bin and ldlinux_c32."
                needs.gaps[gap].append(node.label)
    except Error as error:
        needs.gaps[str(error).replace(f"ode {node.label}", "ode {node}")].append(node.label)


def _fetch(conf: Config, url: str, user: str) -> Finding:
    sources = Sources(conf)
    try:
        with sources.open(sources.check(url, "It")) as download:
            if not next(download.chunks, b""):
                return Finding(Result.FAILED, f"{shown(url)} is empty.", user)
    except Error as error:
        return Finding(Result.FAILED, str(error), user)
    return Finding(Result.OK, f"{shown(url)} can be read.", user)


def _loaders(conf: Config, needed: set[str]) -> Iterator[Finding]:
    offered, root = conf.pxe.loader_file_paths, conf.pxe.tftp_root
    for name, path in offered.items():
        if os.path.isfile(path) and os.access(path, os.R_OK):
            yield Finding(Result.OK, f"{path} can be read.", name)
        else:
            yield Finding(Result.FAILED, f"Cannot read {path} of [pxe] loader_file_paths.", name)
    for name in sorted(needed - set(offered)):
        if not os.path.isfile(Path(root, name)):
            text = f"Nodes need it, and it is neither in [pxe] loader_file_paths nor in {root}."
            yield Finding(Result.WARNING, text, name)
    if needed and not is_writable(root):
        yield Finding(Result.FAILED, f"This user cannot write to [pxe] tftp_root, {root}.")
