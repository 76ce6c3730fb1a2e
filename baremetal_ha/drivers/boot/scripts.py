"""Boot loaders' scripts. Nothing of a user's enters them but checked kernel parameters
and iSCSI addresses.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Final

from baremetal_ha.drivers.boot.iscsi import Disk
from baremetal_ha.model.errors import Invalid

_FIRST_DRIVE: Final = 0x80
_INTERFACES: Final = ("netX", *(f"net{index}" for index in range(16)))
# With a colon in it, iPXE would take the relative URL for an absolute one.
_MACS: Final = ",".join(f"${{{name}/mac:hexhyp}}" for name in _INTERFACES)

# Firmware goes on to its next boot option only if iPXE ends with an error.
IPXE_LEAVE: Final = "#!ipxe\nexit 1\n"

IPXE_START: Final = f"""#!ipxe
set tries:int32 0
:ask
imgfetch --name node ipxe?macs={_MACS}&uuid=${{uuid}} && goto run ||
inc tries
iseq ${{tries}} 30 && exit 1 ||
sleep 2
goto ask
:run
imgexec --replace --autofree node
"""
# The kernel reads 2,048 bytes, and ours come last.
MAX_LENGTH: Final = 1600
_PARAMETER: Final = re.compile(r'(?:[^ "]|"[^"]*")+')
_SYNTAX: Final = re.compile(r"""[^ -~]|['\\`]|\$\{|(?:^| )(?:#|(?:\|\||&&|;)(?= |$))""")


def ipxe_iso(url: str) -> str:
    return f"#!ipxe\nsanboot {url}\n"


def ipxe_kernel(kernel_url: str, ramdisk_url: str, parameters: list[str]) -> str:
    line = " ".join([*parameters, "BOOTIF=${netX/mac}", "initrd=ramdisk"])
    return f"""#!ipxe
:load
imgfree
kernel {kernel_url} {line} || goto again
initrd {ramdisk_url} || goto again
boot
:again
sleep 5
goto load
"""


def ipxe_volumes(initiator: str | None, disks: Sequence[Disk]) -> str:
    """The first disk is booted. It comes last, so that its login is the one that stays set."""
    lines = ["#!ipxe", ":attach", *([_setting("initiator-iqn", initiator)] if initiator else [])]
    for index, disk in reversed(list(enumerate(disks))):
        for name, value in zip(("username", "password"), disk.login or ("", ""), strict=True):
            lines.append(_setting(name, value))
        command = "sanhook" if index else "sanboot"
        lines.append(
            f"{command} --drive {_FIRST_DRIVE + index:#x} {' '.join(disk.uris)} || goto again"
        )
    unhook = (f"sanunhook --drive {_FIRST_DRIVE + index:#x} ||" for index in range(1, len(disks)))
    return "\n".join([*lines, ":again", *unhook, "sleep 5", "goto attach", ""])


def _setting(name: str, text: str) -> str:
    # In hexadecimal, any text stays text.
    return f"set {name}:hex {text.encode().hex(':')}" if text else f"clear {name}"


def syslinux(kernel: str, ramdisk: str, parameters: list[str], *, network: bool = False) -> str:
    # "ipappend 2" has PXELINUX add BOOTIF.
    return (
        f"default ramdisk\nlabel ramdisk\nkernel {kernel}\ninitrd {ramdisk}\n"
        f"append {' '.join(parameters)}\n" + ("ipappend 2\n" if network else "")
    )


def grub(kernel: str, ramdisk: str, parameters: list[str], *, network: bool = False) -> str:
    interface = " BOOTIF=$net_default_mac" if network else ""
    return f"linux '{kernel}' {for_grub(parameters)}{interface}\ninitrd '{ramdisk}'\nboot\n"


def grub_start(folder: str) -> str:
    return f'configfile "{folder}/$net_default_mac.conf"\nexit 1\n'


def split_parameters(text: object, field: str = "kernel_append_params") -> list[str]:
    """Split at spaces outside double quotes, refusing whatever a loader would act on."""
    if not isinstance(text, str) or len(text) > MAX_LENGTH:
        raise Invalid(f"{field} must be text of at most {MAX_LENGTH} characters.")
    if found := _SYNTAX.search(text):
        raise Invalid(
            f"{field} holds {found[0].strip(' ')!r}, which a boot loader would not pass on as text."
        )
    if text.count('"') % 2:
        raise Invalid(f"{field} has an unclosed quotation mark.")
    return _PARAMETER.findall(text)


def for_grub(parameters: Iterable[str]) -> str:
    # GRUB itself puts double quotes around a parameter that holds a space.
    return " ".join("'" + parameter.replace('"', "") + "'" for parameter in parameters)
