import ipaddress

from oslo_config import cfg, types


class _Network(types.String):
    def __call__(self, value: object) -> str:
        return str(ipaddress.ip_network(str(value), strict=False))


GROUP = "console"
OPTIONS = [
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
