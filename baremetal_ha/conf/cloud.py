"""The other OpenStack services that this one calls."""

from keystoneauth1 import loading
from oslo_config import cfg, types

from baremetal_ha.model.port import RAMDISK_PURPOSES


def client_options(service_type: str, timeout: float) -> list[cfg.Opt]:
    """How to log in and find a service. The options of `auth_type`'s plugin are loaded with it."""
    options = [
        *loading.get_auth_common_conf_options(),
        *loading.get_session_conf_options(),
        *loading.get_adapter_conf_options(include_deprecated=False),
        cfg.IntOpt(
            "retries",
            default=3,
            min=0,
            help="How often a request that is safe to repeat is sent again at once.",
        ),
    ]
    cfg.set_defaults(
        options, timeout=timeout, service_type=service_type, valid_interfaces=["internal", "public"]
    )
    return options


_WHEN = "Masakari's name for [nova] {}. It counts if [nova] has no auth_type."

_NEUTRON = [
    *client_options("network", timeout=45),
    *(
        cfg.StrOpt(
            f"{purpose}_network",
            help=f"UUID or name of the {purpose} network. A node's driver_info overrides it.",
        )
        for purpose in RAMDISK_PURPOSES
    ),
    *(
        cfg.ListOpt(
            f"{purpose}_network_security_groups",
            default=[],
            help=f"UUIDs of the security groups for ports on the {purpose} network.",
        )
        for purpose in RAMDISK_PURPOSES
    ),
    cfg.BoolOpt(
        "add_all_ports",
        default=False,
        help="Put ports without pxe_enabled on a ramdisk's network too. They get no address.",
    ),
    cfg.BoolOpt(
        "fail_on_port_binding_failure",
        default=True,
        help="With the `neutron` interface, wait for each port to become ACTIVE, and fail if it "
        "cannot be bound. A node's driver_info/fail_on_binding_failure overrides it.",
    ),
    cfg.BoolOpt(
        "allow_disabling_power_off",
        default=False,
        help="Let nodes with disable_power_off use the `neutron` interface. Their instances are "
        "still running when they reach the provisioning network.",
    ),
    cfg.FloatOpt(
        "port_setup_delay",
        default=0,
        min=0,
        help="Seconds to give Neutron's DHCP servers to learn of a node's boot options.",
    ),
    cfg.FloatOpt(
        "wait_timeout",
        default=300,
        min=0.1,
        help="Seconds for which a step waits for Neutron to answer, or to bind its ports.",
    ),
    cfg.FloatOpt("retry_interval", default=2, min=0.01, help="Seconds between two looks."),
    cfg.FloatOpt(
        "port_cleanup_interval",
        default=60,
        min=0,
        help="Seconds between two searches for ports that an ended operation left in Neutron.",
    ),
]

_GLANCE = client_options("image", timeout=60)

_CINDER = [
    *client_options("block-storage", timeout=90),
    cfg.FloatOpt(
        "wait_timeout",
        default=300,
        min=0.1,
        help="Seconds for which a step waits for Cinder to answer.",
    ),
    cfg.FloatOpt(
        "action_retry_interval", default=5, min=0.01, help="Seconds between two attempts."
    ),
]

_NOVA = [
    # The options of the plugin that `auth_type` names are registered when it is loaded.
    *loading.get_auth_common_conf_options(),
    *loading.get_session_conf_options(),
    *loading.get_adapter_conf_options(include_deprecated=False),
    cfg.URIOpt(
        "placement_endpoint_override",
        schemes=["http", "https"],
        help="URL of Placement, in place of the one in the catalog.",
    ),
    cfg.FloatOpt(
        "list_timeout",
        default=75,
        min=0,
        help="Seconds to wait for a list, if that is more than timeout. Nova waits 60 s for a "
        "cell that is down before it answers with the other cells' records.",
    ),
    cfg.BoolOpt(
        "send_power_notifications",
        default=True,
        help="Tell Nova when the power of a node that holds one of its instances changes.",
    ),
]
cfg.set_defaults(_NOVA, timeout=30, service_type="compute", valid_interfaces=["internal", "public"])

_DEFAULT = [
    cfg.StrOpt("os_privileged_user_name", help=_WHEN.format("username")),
    cfg.StrOpt("os_privileged_user_password", secret=True, help=_WHEN.format("password")),
    cfg.StrOpt("os_privileged_user_tenant", help=_WHEN.format("project_name")),
    cfg.URIOpt("os_privileged_user_auth_url", help=_WHEN.format("auth_url")),
    cfg.StrOpt("os_user_domain_name", default="default", help=_WHEN.format("user_domain_name")),
    cfg.StrOpt(
        "os_project_domain_name", default="default", help=_WHEN.format("project_domain_name")
    ),
    cfg.StrOpt("os_system_scope", help=_WHEN.format("system_scope")),
    cfg.StrOpt("os_region_name", help=_WHEN.format("region_name")),
    cfg.StrOpt("nova_ca_certificates_file", help=_WHEN.format("cafile")),
    cfg.BoolOpt("nova_api_insecure", default=False, help=_WHEN.format("insecure")),
    cfg.Opt(
        "nova_catalog_admin_info",
        type=types.String(regex=r"^[^:]+:[^:]*:(public|internal|admin)(URL)?$"),
        default="compute:nova:publicURL",
        help=_WHEN.format("service_type:service_name:valid_interfaces"),
    ),
]

OPTIONS = {
    "neutron": _NEUTRON,
    "glance": _GLANCE,
    "cinder": _CINDER,
    "nova": _NOVA,
    "DEFAULT": _DEFAULT,
}
