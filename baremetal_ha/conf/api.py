from oslo_config import cfg, types

GROUP = "api"
OPTIONS = [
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
    cfg.IntOpt("threads", default=1000, min=1, help="Most requests that each API serves at once."),
    cfg.BoolOpt(
        "share_port",
        default=False,
        help="Let several API processes of one user listen on the same ports. "
        "Linux divides the connections among them.",
    ),
    cfg.IntOpt("max_limit", default=1000, min=1, help="Most records on one page."),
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
        default=True,
        help="Let a project's admin enroll and delete the project's own nodes.",
    ),
    cfg.ListOpt(
        "disallowed_enrollment_boot_modes",
        default=[],
        item_type=types.String(choices=["uefi", "bios"]),
        help="Boot modes that a node's capabilities may not name.",
    ),
    *(
        cfg.ListOpt(
            f"disallow_{kind}_steps",
            default=["vendor.send_raw"],
            help=f"Steps, as interface.step, that a {kind} request may not name.",
        )
        for kind in ("clean", "deploy", "service")
    ),
]
