from keystoneauth1 import loading
from oslo_config import cfg

GROUP = "nova"
# The options of the plugin that `auth_type` names are registered when it is loaded.
OPTIONS = [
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
cfg.set_defaults(
    OPTIONS, timeout=30, service_type="compute", valid_interfaces=["internal", "public"]
)
