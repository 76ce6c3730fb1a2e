from oslo_config import cfg

GROUP = "deploy"
OPTIONS = [
    cfg.URIOpt(
        "external_callback_url",
        schemes=["http", "https"],
        help="The Bare Metal API as agents reach it. The default is [api] public_endpoint, or "
        "else the address that the API listens on.",
    ),
    cfg.URIOpt(
        "http_url",
        schemes=["http", "https"],
        help="The boot files as nodes reach them. The default is /boot under the API's address.",
    ),
    cfg.PortOpt(
        "http_port",
        help="A port of [api] host_ip that serves only /boot, and without TLS, which most boot "
        "loaders and BMCs lack. Nodes are then sent there. By default there is none.",
    ),
    cfg.URIOpt(
        "external_http_url",
        schemes=["http", "https"],
        help="The boot files as BMCs reach them, if that differs from http_url.",
    ),
    cfg.StrOpt(
        "default_boot_mode",
        default="uefi",
        choices=["uefi", "bios"],
        help="For a node that asks for no boot mode and whose BMC reports none.",
    ),
    cfg.BoolOpt(
        "fast_track",
        default=False,
        help="Keep the agent running between inspection, cleaning and deployment. "
        "A node's driver_info overrides it.",
    ),
    cfg.FloatOpt(
        "fast_track_timeout",
        default=300,
        min=0,
        help="Seconds after its last heartbeat for which a waiting agent may be used.",
    ),
    cfg.BoolOpt(
        "power_off_after_deploy_failure", default=True, help="Power a node off if its deploy fails."
    ),
    *(
        cfg.IntOpt(f"{step}_priority", min=0, help=f"Priority of the agent's {step}; 0 skips it.")
        for step in (
            "erase_devices",
            "erase_devices_metadata",
            "delete_configuration",
            "create_configuration",
        )
    ),
    cfg.BoolOpt("enable_ata_secure_erase", default=True, help="Try ATA Secure Erase first."),
    cfg.BoolOpt("enable_nvme_secure_erase", default=True, help="Try NVMe's secure format first."),
    cfg.BoolOpt(
        "continue_if_disk_secure_erase_fails",
        default=False,
        help="Overwrite a disk whose secure erase fails, instead of failing the clean.",
    ),
    cfg.IntOpt(
        "shred_random_overwrite_iterations",
        default=1,
        min=0,
        help="Passes of random data when a disk is overwritten.",
    ),
    cfg.BoolOpt("shred_final_overwrite_with_zeros", default=True, help="End with a pass of zeros."),
    cfg.IntOpt("disk_erasure_concurrency", default=4, min=1, help="Disks erased at once."),
    cfg.BoolOpt("erase_skip_read_only", default=False, help="Skip read-only disks, not fail."),
    cfg.StrOpt(
        "image_server_auth_strategy",
        default="noauth",
        choices=["noauth", "http_basic"],
        help="How to log in to the image servers in image_server_auth_hosts.",
    ),
    cfg.StrOpt("image_server_user", help="User name for those servers."),
    cfg.StrOpt("image_server_password", secret=True, help="Password for those servers."),
    cfg.ListOpt(
        "image_server_auth_hosts", default=[], help="The only hosts that are sent that login."
    ),
]
