"""Inspection, its rules, and the discovery of new machines."""

from oslo_config import cfg

_INSPECTOR = [
    cfg.StrOpt(
        "default_hooks",
        default="ramdisk-error,validate-interfaces,ports,architecture",
        help="The usual hooks, for use in the hooks option.",
    ),
    cfg.StrOpt(
        "hooks",
        default="$default_hooks",
        help="Hooks that process an agent's inventory, separated by commas. "
        "Each runs after those that it depends on.",
    ),
    cfg.StrOpt("extra_kernel_params", default="", help="Further parameters of the ramdisk."),
    cfg.BoolOpt(
        "power_off", default=True, help="Power a node off afterwards, unless on the fast track."
    ),
    cfg.URIOpt(
        "callback_endpoint_override",
        schemes=["http", "https"],
        help="The API's address for agents' reports, if it is not the one for their heartbeats.",
    ),
    cfg.BoolOpt(
        "require_managed_boot",
        default=True,
        help="If false, a node whose boot interface cannot start the agent is just booted by PXE.",
    ),
    cfg.BoolOpt(
        "pre_create_ports",
        default=True,
        help="Before booting the agent, create a port for each MAC address that the BMC lists.",
    ),
    cfg.StrOpt(
        "add_ports",
        default="pxe",
        choices=[
            ("all", "every interface"),
            ("active", "interfaces with an IP address"),
            ("pxe", "the interface that booted, or every one if that is unknown"),
            ("disabled", "none"),
        ],
        help="Which interfaces the ports hook creates ports for.",
    ),
    cfg.StrOpt(
        "keep_ports",
        default="all",
        choices=[
            ("all", "every port"),
            ("present", "ports whose address is in the inventory"),
            ("added", "ports that add_ports would create"),
        ],
        help="Which of a node's ports the ports hook keeps.",
    ),
    cfg.BoolOpt(
        "update_pxe_enabled",
        default=True,
        help="Set pxe_enabled on the port that booted, and clear it on the others.",
    ),
    cfg.StrOpt(
        "known_accelerators",
        help="A YAML file whose pci_devices list replaces that of the accelerators hook.",
    ),
    cfg.DictOpt(
        "cpu_capabilities",
        default={
            "aes": "cpu_aes",
            "pdpe1gb": "cpu_hugepages_1g",
            "pse": "cpu_hugepages",
            "smx": "cpu_txt",
            "svm": "cpu_vt",
            "vmx": "cpu_vt",
        },
        help="The capability that the cpu-capabilities hook sets for each CPU flag.",
    ),
    cfg.BoolOpt(
        "extra_hardware_strict",
        default=False,
        help="Have the extra-hardware hook discard all of its data if one record is malformed.",
    ),
    cfg.MultiStrOpt(
        "pci_device_alias",
        default=[],
        help='A device that the pci-devices hook counts, as {"vendor_id": "8086", '
        '"product_id": "1572", "name": "x710"}. It can be repeated.',
    ),
    cfg.ListOpt(
        "physical_network_cidr_map",
        default=[],
        help="CIDR:NAME pairs, by which the physical-network hook names each port's network.",
    ),
    cfg.BoolOpt(
        "disk_partitioning_spacing",
        default=True,
        help="Have the root-device hook leave 1 GiB out of local_gb, for partitioning.",
    ),
]

_INSPECTION_RULES = [
    cfg.StrOpt(
        "built_in_rules", help="A YAML file with a list of rules. It is read for each inspection."
    ),
    cfg.StrOpt(
        "mask_secrets",
        default="always",
        choices=[
            ("always", "no rule sees secrets"),
            ("sensitive", "only sensitive rules see them"),
            ("never", "every rule sees them"),
        ],
        help="Whether rules see the secrets in the node, its inventory and its plugin data.",
    ),
]

_AUTO_DISCOVERY = [
    cfg.BoolOpt(
        "enabled",
        default=False,
        help="Enroll each unknown machine that sends an inventory. "
        "Anybody who can reach the API can then create nodes.",
    ),
    cfg.StrOpt("driver", help="The driver of a discovered node. Discovery needs it."),
    cfg.IntOpt(
        "max_enrolled",
        default=1000,
        min=1,
        help="Discovery stops while this many nodes are in the enroll state.",
    ),
]

OPTIONS = {
    "inspector": _INSPECTOR,
    "inspection_rules": _INSPECTION_RULES,
    "auto_discovery": _AUTO_DISCOVERY,
}
