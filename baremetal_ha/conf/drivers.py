"""Which drivers are enabled, and how they reach BMCs."""

import ipaddress

from oslo_config import cfg, types

from baremetal_ha.model.node import INTERFACE_KINDS


def _seconds(name: str, default: float, help: str) -> cfg.Opt:
    return cfg.FloatOpt(name, default=default, min=0.01, help=help)


class _Network(types.String):
    def __call__(self, value: object) -> str:
        return str(ipaddress.ip_network(str(value), strict=False))


_DEFAULT = [
    cfg.ListOpt(
        "enabled_hardware_types", help="Hardware types to serve. Unset, all that are installed."
    ),
    *(
        cfg.ListOpt(
            f"enabled_{kind}_interfaces",
            help=f"The {kind} interfaces that nodes may use. Unset, all that are installed.",
        )
        for kind in INTERFACE_KINDS
    ),
    *(
        cfg.StrOpt(
            f"default_{kind}_interface",
            help=f"The {kind} interface of a new node that names none. Unset, the first enabled "
            "one of its hardware type.",
        )
        for kind in INTERFACE_KINDS
    ),
]

_REDFISH = [
    cfg.StrOpt(
        "auth_type",
        default="auto",
        choices=["auto", "session", "basic"],
        help="How to log in. auto opens a session, and uses basic if the BMC offers none.",
    ),
    cfg.StrOpt("verify_ca", help="CA file or directory for nodes with no redfish_verify_ca path."),
    cfg.StrOpt("tls_minimum_version", choices=["1.1", "1.2", "1.3"], help="Oldest TLS to accept."),
    cfg.StrOpt("tls_ciphers", help="TLS ciphers to offer, in OpenSSL's notation."),
    _seconds("connect_timeout", 5, "Seconds that a BMC may take to accept a connection."),
    _seconds("read_timeout", 60, "Seconds that a BMC may take to answer."),
    _seconds(
        "power_read_timeout",
        15,
        "Seconds that a BMC may take to answer a power reading or a fence.",
    ),
    cfg.IntOpt(
        "connection_attempts",
        default=6,
        min=1,
        help="Tries at a command that the BMC refuses because it is not ready.",
    ),
    _seconds("connection_retry_interval", 4, "Seconds between such tries."),
    _seconds(
        "refused_login_interval",
        330,
        "Seconds to leave a BMC alone after it has refused the credentials twice. "
        "Make it longer than the BMC's lock-out.",
    ),
    _seconds("task_poll_interval", 5, "Seconds between looks at a firmware, BIOS or RAID task."),
    _seconds(
        "task_timeout",
        7200,
        "Seconds that a firmware, BIOS or RAID task may take, even if the BMC is silent.",
    ),
    _seconds("lost_task_timeout", 300, "Seconds to wait for a task that the BMC does not show."),
    _seconds("result_timeout", 900, "Seconds for the result to show after the task has ended."),
    cfg.StrOpt(
        "firmware_source",
        default="auto",
        choices=["auto", "push", "local", "http"],
        help="How a firmware image reaches a BMC. With push the conductor uploads it, with local "
        "the BMC fetches it from this service, and with http from the image's own URL. auto pushes "
        "if the BMC offers that.",
    ),
    _seconds("firmware_upload_timeout", 1800, "Seconds that the push of one image may take."),
    _seconds(
        "firmware_update_nic_starting_wait",
        30,
        "Seconds after which a NIC's update that is still Starting gets the reboot that it needs.",
    ),
    cfg.BoolOpt(
        "enable_verify_bmc_clock",
        default=False,
        help="Correct the BMC's clock when a node is verified.",
    ),
    cfg.StrOpt(
        "kernel_append_params",
        default="nofb vga=normal",
        help="Kernel parameters for a ramdisk that boots from an ISO.",
    ),
    cfg.StrOpt(
        "default_inspection_hooks",
        default="validate-interfaces,ports,architecture",
        help="The usual hooks, for use in the inspection_hooks option.",
    ),
    cfg.StrOpt(
        "inspection_hooks",
        default="$default_inspection_hooks",
        help="Hooks that process an inventory read from the BMC, separated by commas.",
    ),
]

_IPMI = [
    cfg.FloatOpt(
        "min_command_interval",
        default=5,
        min=0,
        help="Seconds between commands to one BMC. Fences, protected hosts' readings and "
        "identity checks do not wait.",
    ),
    cfg.FloatOpt(
        "command_timeout",
        default=10,
        min=0.1,
        help="Seconds after which a login or a command is ended, with the process that runs it.",
    ),
    cfg.FloatOpt(
        "command_retry_timeout",
        default=60,
        min=0,
        help="Seconds for which a command is tried again while the BMC says that it is busy.",
    ),
    cfg.ListOpt(
        "cipher_suite_versions",
        default=[3, 17],
        item_type=types.Integer(choices=[3, 17]),
        help="Cipher suites to try, from the last to the first, unless a node names one.",
    ),
    cfg.BoolOpt(
        "disable_boot_timeout",
        default=True,
        help="Tell the BMC not to forget the boot device after a minute.",
    ),
    cfg.FloatOpt(
        "refused_login_interval",
        default=330,
        min=0.01,
        help="Seconds to leave a BMC alone after it has refused the credentials twice. "
        "Make it longer than the BMC's lock-out.",
    ),
    cfg.IntOpt(
        "max_idle_sessions",
        default=128,
        min=0,
        help="Sessions that stay open for a few seconds after use. Each is a small process.",
    ),
]

_CONSOLE = [
    cfg.HostAddressOpt(
        "socat_address",
        default="127.0.0.1",
        help="Address on which serial consoles listen. Their traffic is not encrypted, so choose "
        "one that only operators and the console proxy can reach.",
    ),
    cfg.StrOpt(
        "port_range",
        regex=r"^\d{1,5}:\d{1,5}$",
        help="FIRST:LAST, for nodes with no ipmi_terminal_port. By default any free port is used.",
    ),
    cfg.Opt(
        "trusted_proxies",
        types.List(_Network()),
        default=[],
        help="Addresses or networks that may open a serial console without its token. List "
        "Nova's serial proxies, which check a token of their own and cannot send ours.",
    ),
]

_FAKE = [
    cfg.ListOpt(
        f"{kind}_delay",
        item_type=types.Float(min=0),
        default=[0],
        help=f"Seconds that each step of the fake {kind} interface takes. With two values, a "
        "random time between them.",
    )
    for kind in ("bios", "deploy", "firmware", "inspect", "raid", "rescue")
]

OPTIONS = {
    "DEFAULT": _DEFAULT,
    "redfish": _REDFISH,
    "ipmi": _IPMI,
    "console": _CONSOLE,
    "fake": _FAKE,
}
