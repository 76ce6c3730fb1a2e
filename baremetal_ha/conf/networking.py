"""The service that configures switches."""

from oslo_config import cfg

_IRONIC_NETWORKING = [
    cfg.StrOpt(
        "switch_config_file",
        help="An INI file with a [switch:NAME] section for each switch. "
        "Give every networking service the same one.",
    ),
    cfg.ListOpt(
        "enabled_switch_drivers",
        default=[],
        help="The drivers that switches may use. If empty, all that are installed.",
    ),
    cfg.ListOpt(
        "allowed_vlans",
        help="The only VLANs that ports may join, such as 10,100-199, "
        "unless a switch has a list of its own.",
    ),
    *(
        cfg.StrOpt(
            f"{purpose}_network",
            help=f"The network of a node that is {doing}, such as access/native_vlan=10. "
            "The same key in a node's driver_info overrides it.",
        )
        for purpose, doing in (
            ("idle", "not in use"),
            ("inspection", "inspected through the agent"),
            ("cleaning", "cleaned"),
            ("provisioning", "deployed"),
            ("rescuing", "booted for a rescue"),
            ("servicing", "serviced"),
        )
    ),
    cfg.FloatOpt(
        "command_timeout",
        default=30,
        min=1,
        help="Seconds that a switch has to accept a connection, or to answer a command.",
    ),
    cfg.FloatOpt(
        "wait_timeout",
        default=300,
        min=0.1,
        help="Seconds that a step waits for a busy switch, or for a networking service.",
    ),
    cfg.FloatOpt(
        "retry_interval", default=2, min=0.01, help="Seconds between tries during that wait."
    ),
    cfg.FloatOpt(
        "sync_interval",
        default=60,
        min=0,
        help="Seconds until an edit of a port reaches the switch of a node at rest. 0 is never.",
    ),
]

OPTIONS = {"ironic_networking": _IRONIC_NETWORKING}
