"""The APIs, how callers log in, and the dashboard."""

from oslo_config import cfg, types

_DEFAULT = [
    cfg.StrOpt(
        "auth_strategy",
        choices=["noauth", "http_basic", "keystone"],
        help="How both APIs authenticate. If it is unset, they use keystone if "
        "[keystone_authtoken] has options. Otherwise they use noauth, and listen only on loopback.",
    ),
    cfg.StrOpt(
        "http_basic_auth_user_file",
        default="/etc/baremetal-ha/htpasswd",
        help="Users for http_basic, as `htpasswd -B` writes them.",
    ),
    cfg.StrOpt(
        "http_basic_auth_group_file",
        help="A file of the http_basic users' roles, with lines such as `reader: ann bob`. A user "
        "who is not in it may do nothing. Without the file, every user may do everything.",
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

_API = [
    cfg.HostAddressOpt(
        "host_ip",
        default="127.0.0.1",
        help="Address of the Bare Metal API. Any but loopback needs [DEFAULT] auth_strategy.",
    ),
    cfg.PortOpt("port", default=6385, help="Port of the Bare Metal API; 0 picks a free one."),
    cfg.URIOpt(
        "public_endpoint",
        schemes=["http", "https"],
        help="Base of the Bare Metal API's links, if not the address that the client used.",
    ),
    cfg.IntOpt(
        "threads",
        default=250,
        min=1,
        help="Most requests that each API works on at once. An idle or slow client takes none.",
    ),
    cfg.IntOpt(
        "max_connections",
        default=2000,
        min=1,
        help="Most clients on each port, and never more than an eighth of the process's limit on "
        "open files. To admit another, the one that has been idle or slow the longest is dropped.",
    ),
    cfg.FloatOpt(
        "rate_limit",
        default=200,
        min=0,
        mutable=True,
        help="Requests a second that one user, or without a login one address, may send to each "
        "API of a process, after a burst of five times as many. A host's failure and an agent's "
        "valid heartbeat or inventory are never refused. 0 lifts the limit.",
    ),
    cfg.BoolOpt(
        "share_port",
        default=False,
        help="Let several API processes of one user listen on the same ports. "
        "Linux divides the connections among them.",
    ),
    cfg.IntOpt("max_limit", mutable=True, default=1000, min=1, help="Most records on one page."),
    cfg.IntOpt("max_json_body_depth", default=25, min=8, max=200, help="Deepest JSON nesting."),
    cfg.IntOpt("max_json_body_size", default=1024, min=4, max=65536, help="Largest body, in KiB."),
    cfg.IntOpt(
        "max_json_body_size_provision",
        default=8192,
        min=4,
        max=65536,
        help="Largest provision request, which may hold a config drive, in KiB.",
    ),
    cfg.IntOpt(
        "max_json_body_size_inspection",
        default=16384,
        min=4,
        max=65536,
        help="Largest inspection report, in KiB.",
    ),
    cfg.BoolOpt(
        "enable_ssl_api",
        default=False,
        deprecated_opts=[cfg.DeprecatedOpt("use_ssl", "DEFAULT")],
        help="Serve both APIs over TLS.",
    ),
    *(
        cfg.StrOpt(
            name,
            deprecated_opts=[
                cfg.DeprecatedOpt(name, "ssl"),
                cfg.DeprecatedOpt(f"ssl_{name}", "DEFAULT"),
            ],
            help=meaning,
        )
        for name, meaning in (
            ("cert_file", "PEM certificate chain for TLS."),
            ("key_file", "PEM private key for TLS, if it is not in cert_file."),
        )
    ),
    cfg.BoolOpt(
        "project_admin_can_manage_own_nodes",
        mutable=True,
        default=True,
        help="Let a project's admin enroll and delete the project's own nodes.",
    ),
    cfg.ListOpt(
        "disallowed_enrollment_boot_modes",
        mutable=True,
        default=[],
        item_type=types.String(choices=["uefi", "bios"]),
        help="Boot modes that a node's capabilities may not name.",
    ),
    *(
        cfg.ListOpt(
            f"disallow_{kind}_steps",
            mutable=True,
            default=["vendor.send_raw"],
            help=f"Steps, as interface.step, that a {kind} request may not name.",
        )
        for kind in ("clean", "deploy", "service")
    ),
    cfg.BoolOpt(
        "enable_ramdisk_endpoints",
        mutable=True,
        default=True,
        help="Answer agents' lookups and heartbeats.",
    ),
    cfg.BoolOpt(
        "restrict_lookup",
        mutable=True,
        default=True,
        help="Answer a lookup only when an agent is expected.",
    ),
    cfg.FloatOpt(
        "ramdisk_heartbeat_timeout",
        mutable=True,
        default=300,
        min=0.1,
        help="Agents send a heartbeat after 0.3 to 0.6 times this many seconds.",
    ),
    cfg.BoolOpt(
        "enable_rpc",
        default=True,
        help="With [DEFAULT] transport_url, serve the RPC topics for other services. Whoever can "
        "publish on the broker's virtual host then has an administrator's rights.",
    ),
]

_DASHBOARD = [
    cfg.BoolOpt(
        "enabled",
        default=True,
        help="Serve the dashboard, and through it the Instance HA API, at /dashboard/ on the "
        "Bare Metal API's port.",
    ),
    cfg.URIOpt(
        "demo_controls_url",
        schemes=["http"],
        secret=True,
        help="Set by `baremetal-ha demo`, which serves the controls of its simulated rack there.",
    ),
]

_OSLO_MIDDLEWARE = [
    cfg.BoolOpt(
        "enable_proxy_headers_parsing",
        default=False,
        help="Build links from a proxy's Forwarded or X-Forwarded-* headers.",
    ),
]

OPTIONS = {
    "DEFAULT": _DEFAULT,
    "api": _API,
    "dashboard": _DASHBOARD,
    "oslo_middleware": _OSLO_MIDDLEWARE,
}
