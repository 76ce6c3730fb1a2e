"""The service's and dnsmasq's configuration.

`setup` keeps a marked block at the top of each file. All below it is the operator's.
"""

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Final

from baremetal_ha import conf as options
from baremetal_ha.cli.installation import CONFIG, ETC, STATE
from baremetal_ha.cli.setup import loaders
from baremetal_ha.cli.setup.answers import Answers, offered_name_servers
from baremetal_ha.cli.setup.network import Link
from baremetal_ha.cli.wiring import load_config
from baremetal_ha.conf import Config
from baremetal_ha.model.errors import ConfigurationError

CERTIFICATE: Final = ETC / "api.crt"
KEY: Final = ETC / "api.key"
AGENT_TRUST: Final = ETC / "agent-ca.crt"
DNSMASQ: Final = ETC / "dnsmasq.conf"
TFTP: Final = Path("/var/lib/baremetal-ha-tftp")
BOOT_PORT: Final = 6386

_BEGIN: Final = "# BEGIN: `baremetal-ha setup` rewrites this block."
_END: Final = "# END: put your own settings below. They stay, and they win."
_BLOCK: Final = re.compile(rf"{re.escape(_BEGIN)}.*?{re.escape(_END)}\s*", re.DOTALL)
_SECRET: Final = re.compile(r"(?i)^(.*(password|secret|token|connection|transport_url).*?[=:]).*")


def own_part(text: str) -> str:
    return _BLOCK.sub("", text, count=1)


def with_block(text: str, block: str) -> str:
    return f"{_BEGIN}\n{block.strip()}\n{_END}\n\n{own_part(text)}"


def block_lines(text: str) -> list[str]:
    return hiding_secrets(found[0].strip())[1:-1] if (found := _BLOCK.search(text)) else []


def hiding_secrets(text: str) -> list[str]:
    """The lines of a file that an operator may have put a password into."""
    return [_SECRET.sub(r"\1 ***", line) for line in text.splitlines()]


def as_read(text: str) -> tuple[Config, set[tuple[str, str]]]:
    """What the service would make of this file, and the options that it sets by any name."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        try:
            conf = load_config([file.name])
        except ConfigurationError as error:
            raise ConfigurationError(str(error).replace(file.name, str(CONFIG))) from None
        written = options.written_values(conf)
        named = {(section.lower(), name) for section, values in written for name in values}
    return conf, named | {
        (group.lower(), option.dest)
        for group, known in options.list_options()
        for option in known
        for old in option.deprecated_opts
        if ((old.group or group).lower(), old.name or option.dest) in named
    }


def service_block(answers: Answers, link: Link, theirs: set[tuple[str, str]]) -> str:
    """Leaves out what the operator has set, and what would not go with that."""
    address = link.address.ip
    sections: dict[str, Mapping[str, object]] = {
        "DEFAULT": {
            "state_path": STATE,
            "auth_strategy": "http_basic",
            "http_basic_auth_user_file": ETC / "htpasswd",
            "http_basic_auth_group_file": ETC / "roles",
            "masakari_api_listen": address,
            "default_boot_interface": "redfish-virtual-media" if answers.dhcp == "none" else "ipxe",
            "grub_config_path": loaders.GRUB_CONFIG,
        },
        "api": {
            "host_ip": address,
            "enable_ssl_api": "true",
            "cert_file": CERTIFICATE,
            "key_file": KEY,
        },
        "agent": {"api_ca_file": AGENT_TRUST},
        "deploy": {"http_port": BOOT_PORT},
        "conductor": {
            "bootloader": loaders.EFI_IMAGE.as_uri(),
            "ramdisk_path": loaders.IMAGES / "agent",
        },
        "pxe": {
            "tftp_root": TFTP,
            "loader_file_paths": ",".join(f"{name}:{at}" for name, at in loaders.IPXE.items()),
        },
    }
    left_out = set(theirs)
    if any(section == "keystone_authtoken" for section, _ in theirs):
        left_out.add(("default", "auth_strategy"))
    if theirs & {("conductor", "bootloader"), ("default", "grub_config_path")}:
        left_out |= {("conductor", "bootloader"), ("default", "grub_config_path")}
    if ("api", "cert_file") in theirs:
        left_out.add(("api", "key_file"))
    lines = []
    for section, values in sections.items():
        kept = [f"{k} = {v}" for k, v in values.items() if (section.lower(), k) not in left_out]
        lines += [f"[{section}]", *kept, ""] if kept else []
    # A line that an operator adds right below then lands where the manual's examples expect it.
    return "\n".join([*lines, "[DEFAULT]"])


def dnsmasq_block(answers: Answers, link: Link, tftp_root: str, script_url: str) -> str:
    """Every machine is offered iPXE. One that has nothing to boot goes on to its next device."""
    lines = [
        "port=0",
        "bind-dynamic",
        f"interface={link.name}",
        "except-interface=lo",
        "enable-tftp",
        f"tftp-root={tftp_root}",
        "dhcp-userclass=set:ipxe,iPXE",
    ]
    network, (bios, uefi) = link.address.network, loaders.IPXE
    if answers.dhcp == "proxy":
        lines.append(f"dhcp-range={network.network_address},proxy,{network.netmask}")
        for client, loader in (("x86PC", bios), ("BC_EFI", uefi), ("X86-64_EFI", uefi)):
            lines.append(f'pxe-service=tag:!ipxe,{client},"iPXE",{loader}')
            lines.append(f'pxe-service=tag:ipxe,{client},"baremetal-ha",{script_url}')
        return "\n".join(lines)
    gateway = answers.gateway or link.gateway
    lines += [
        f"dhcp-range={answers.dhcp_range.replace('-', ',')},{network.netmask},1h",
        "dhcp-ignore-clid",
        # With no value none is sent, where dnsmasq would name this machine.
        ",".join(["dhcp-option=option:router", *([str(gateway)] if gateway else [])]),
        ",".join(["dhcp-option=option:dns-server", *offered_name_servers(answers)]),
        "dhcp-match=set:bios,option:client-arch,0",
        f"dhcp-boot=tag:!ipxe,tag:bios,{bios}",
        f"dhcp-boot=tag:!ipxe,tag:!bios,{uefi}",
        f"dhcp-boot=tag:ipxe,{script_url}",
    ]
    return "\n".join(lines)
