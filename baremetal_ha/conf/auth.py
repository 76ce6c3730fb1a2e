from oslo_config import cfg

GROUP = "DEFAULT"
OPTIONS = [
    cfg.StrOpt(
        "auth_strategy",
        choices=["noauth", "http_basic", "keystone"],
        help="How both APIs authenticate. Unset, keystone if [keystone_authtoken] has options; "
        "else noauth, on loopback addresses only.",
    ),
    cfg.StrOpt(
        "http_basic_auth_user_file",
        default="/etc/baremetal-ha/htpasswd",
        help="Users for http_basic, as `htpasswd -B` writes them.",
    ),
    cfg.StrOpt(
        "http_basic_auth_group_file",
        help="Their roles, as lines such as `reader: ann bob`. A user who is not in it may do "
        "nothing. Without it, every user may do everything.",
    ),
    cfg.BoolOpt(
        "rbac_service_role_elevated_access",
        default=False,
        help="Give the service role in rbac_service_project_name a system member's rights.",
    ),
    cfg.StrOpt("rbac_service_project_name", default="service", help="The services' project."),
    cfg.HostAddressOpt(
        "masakari_api_listen",
        default="127.0.0.1",
        help="Address of the Instance HA API. Any but loopback needs auth_strategy.",
    ),
    cfg.PortOpt(
        "masakari_api_listen_port",
        default=15868,
        help="Port of the Instance HA API; 0 picks a free one.",
    ),
]
