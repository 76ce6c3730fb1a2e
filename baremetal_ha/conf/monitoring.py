from oslo_config import cfg

GROUP = "monitoring"
OPTIONS = [
    cfg.PortOpt(
        "port",
        help="A port on which this process serves /metrics, /healthz and /readyz without "
        "authentication. By default there is none.",
    ),
    cfg.HostAddressOpt("host_ip", default="127.0.0.1", help="The address of that port."),
    cfg.FloatOpt(
        "disk_warning_percent",
        default=10,
        min=0,
        max=50,
        help="Warn when less than this share of the state disk is free, and less than 5 GiB.",
    ),
    cfg.FloatOpt(
        "cache_time",
        default=5,
        min=0,
        help="Seconds for which /metrics reuses what it has read from the database.",
    ),
]
