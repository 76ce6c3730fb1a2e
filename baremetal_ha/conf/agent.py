from oslo_config import cfg

GROUP = "agent"
OPTIONS = [
    cfg.BoolOpt(
        "manage_agent_boot",
        default=True,
        help="Serve the agent's ramdisk. Turn this off if another system boots it.",
    ),
    cfg.StrOpt(
        "image_download_source",
        default="local",
        choices=["local", "http"],
        help="`local` verifies and caches an image here and serves it to the agents. With `http` "
        "each agent downloads and verifies it. A node's instance_info or driver_info overrides it.",
    ),
    cfg.BoolOpt(
        "stream_raw_images",
        default=True,
        help="Have the agent write a raw image as it arrives, without keeping it in memory.",
    ),
    cfg.BoolOpt("allow_md5_checksum", default=True, help="Accept MD5 image checksums."),
    cfg.BoolOpt(
        "enable_bios_bootloader_install",
        default=False,
        help="Let the agent run an image's own grub-install. Partition images need it, and so "
        "does software RAID in BIOS mode. It runs the image's code in the ramdisk.",
    ),
    cfg.FloatOpt(
        "command_timeout", default=60, min=0.1, help="Seconds to wait for an agent's answer."
    ),
    cfg.FloatOpt(
        "command_poll_interval",
        default=1,
        min=0.01,
        help="Seconds between two looks at a running command. A conductor makes 20 looks in that "
        "time, so more commands take turns, up to 60 intervals apart.",
    ),
    cfg.FloatOpt(
        "unreachable_timeout",
        default=600,
        min=0,
        help="Seconds for which an agent may give no answer, even if its heartbeats arrive.",
    ),
    cfg.FloatOpt(
        "soft_power_off_timeout",
        default=30,
        min=0,
        help="Seconds that a node may take to shut itself down before its power is cut.",
    ),
    cfg.BoolOpt("require_tls", default=True, help="Refuse agents that offer plain HTTP."),
    cfg.StrOpt(
        "verify_ca",
        default="True",
        help="How to verify an agent that sends no certificate: True, False or a CA bundle's path.",
    ),
    cfg.StrOpt(
        "tls_minimum_version",
        default="1.3",
        choices=["1.2", "1.3"],
        help="The oldest TLS version to speak to an agent.",
    ),
    cfg.StrOpt(
        "api_ca_file",
        help="A CA bundle by which agents verify us. It is put into boot ISOs, and appended to "
        "the ramdisk for network boot.",
    ),
    cfg.StrOpt(
        "deploy_logs_collect",
        default="on_failure",
        choices=["always", "on_failure", "never"],
        help="When to fetch the ramdisk's logs.",
    ),
    cfg.StrOpt(
        "deploy_logs_local_path",
        default="$state_path/ramdisk-logs",
        help="Where the conductor keeps them. It keeps the newest ten of each node.",
    ),
]
