from oslo_config import cfg, types

GROUP = "ipmi"
OPTIONS = [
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
