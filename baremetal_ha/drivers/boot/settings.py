"""What a node's record and the configuration say about the ramdisks that it boots.

The only I/O is to read the link to the default ramdisk.
"""

from collections.abc import Mapping

from oslo_utils import strutils

from baremetal_ha.conf import Config
from baremetal_ha.drivers.boot.addresses import api_url
from baremetal_ha.drivers.boot.plan import BOOTLOADER, ISO, KERNEL, RAMDISK
from baremetal_ha.drivers.boot.scripts import split_parameters
from baremetal_ha.images.catalog import linked_url, named_image
from baremetal_ha.images.ramdisks import current_build
from baremetal_ha.images.sources import Sources
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.node import Node
from baremetal_ha.model.steps import Kind


def deploy_method(conf: Config, node: Node) -> str | None:
    """The name of the node's deploy interface, with `autodetect` resolved.

    It is "volume" where `direct` has no image to write, and the node has volumes instead.
    """
    chosen = (
        _detected(conf, node) if node.deploy_interface == "autodetect" else node.deploy_interface
    )
    has_volumes = node.storage_interface in ("cinder", "external")
    if chosen == "direct" and has_volumes and not node.instance_info.get("image_source"):
        return "volume"
    return chosen


def _detected(conf: Config, node: Node) -> str:
    info = node.instance_info
    in_glance = named_image(info.get("image_source"))
    names_ramdisk = (
        in_glance or info.get("boot_iso") or (info.get("kernel") and info.get("ramdisk"))
    )
    asks_for_it = strutils.bool_from_string(info.get("ironic_ramdisk_deploy"))
    fits = {
        "ramdisk": names_ramdisk and (asks_for_it or not info.get("image_source")),
        "bootc": str(info.get("image_source")).startswith("oci://"),
        "direct": True,
    }
    choices: list[str] = conf.autodetect_deploy_interfaces or ["direct"]
    return next((name for name in choices if fits[name]), choices[-1])


def runs_from_ramdisk(conf: Config, node: Node) -> bool:
    return deploy_method(conf, node) == "ramdisk"


def boots_from_volume(conf: Config, node: Node) -> bool:
    return deploy_method(conf, node) == "volume"


def agent_sources(conf: Config, node: Node, kind: Kind, *, takes_iso: bool) -> dict[str, str]:
    purpose = "rescue" if kind is Kind.RESCUE else "deploy"
    info = node.driver_info
    if takes_iso and info.get(f"{purpose}_iso"):
        return {ISO: Sources(conf).check(info[f"{purpose}_iso"], f"driver_info/{purpose}_iso")}
    options = {KERNEL: f"{purpose}_kernel", RAMDISK: f"{purpose}_ramdisk"}
    # A kernel and its ramdisk come from one place: half of each would not boot.
    own = any(info.get(option) for option in options.values())
    found = {
        name: info.get(option) if own else _configured(conf, node, option)
        for name, option in options.items()
    }
    if not any(found.values()) and (build := current_build(conf, node.properties.get("cpu_arch"))):
        found = {name: (build / name).as_uri() for name in options}
    if missing := [options[name] for name, url in found.items() if not url]:
        raise Invalid(
            f"Node {node.label} has no {' and '.join(missing)}. Set {purpose}_kernel and "
            f"{purpose}_ramdisk, both in its driver_info or both in [conductor]; or set neither, "
            "and run `baremetal-ha ramdisk build`."
        )
    return {name: Sources(conf).check(url, options[name]) for name, url in found.items()}


def instance_sources(conf: Config, node: Node, *, takes_iso: bool) -> dict[str, str]:
    info = node.instance_info
    if takes_iso and info.get("boot_iso"):
        return {ISO: Sources(conf).check(info["boot_iso"], "instance_info/boot_iso")}
    if not (info.get(KERNEL) or info.get(RAMDISK)) and named_image(info.get("image_source")):
        url = Sources(conf).check(info["image_source"], "instance_info/image_source")
        return {name: linked_url(url, f"{name}_id") for name in (KERNEL, RAMDISK)}
    if not (info.get(KERNEL) and info.get(RAMDISK)):
        raise Invalid(
            f"The instance_info of node {node.label} needs kernel and ramdisk"
            + (", or boot_iso." if takes_iso else f": {node.boot_interface} cannot boot an ISO.")
        )
    return {
        name: Sources(conf).check(info[name], f"instance_info/{name}") for name in (KERNEL, RAMDISK)
    }


def bootloader_source(conf: Config, node: Node) -> str:
    url = node.driver_info.get(BOOTLOADER) or _configured(conf, node, BOOTLOADER)
    if not url:
        raise Invalid(
            f"A UEFI boot ISO for node {node.label} needs an EFI system partition image. "
            "Set bootloader in its driver_info or in [conductor]."
        )
    return Sources(conf).check(url, BOOTLOADER)


def user_parameters(node: Node, default: str) -> list[str]:
    """The instance's, or else the node's, or else the configured ones."""
    for name, info in (("instance_info", node.instance_info), ("driver_info", node.driver_info)):
        if (text := info.get("kernel_append_params")) is not None:
            text = text.replace("%default%", default) if isinstance(text, str) else text
            return split_parameters(text, f"{name}/kernel_append_params")
    return split_parameters(default)


def instance_parameters(node: Node) -> list[str]:
    text = node.instance_info.get("ramdisk_kernel_arguments") or ""
    return ["root=/dev/ram0", *split_parameters(text, "instance_info/ramdisk_kernel_arguments")]


def agent_parameters(conf: Config, further: Mapping[str, str | None]) -> list[str]:
    ours = {"ipa-api-url": api_url(conf), **further}
    words = (name if value is None else f"{name}={value}" for name, value in ours.items())
    return split_parameters(" ".join(words))


def _configured(conf: Config, node: Node, option: str) -> str | None:
    by_arch = conf.conductor[f"{option}_by_arch"]
    url: str | None = by_arch.get(str(node.properties.get("cpu_arch")), conf.conductor[option])
    return url
