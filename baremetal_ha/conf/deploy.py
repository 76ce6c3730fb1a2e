"""Booting the agent, and writing images."""

from oslo_config import cfg, types

_DEFAULT = [
    cfg.BoolOpt(
        "force_raw_images",
        default=True,
        help="Convert images to raw, where qemu-img is installed, so that agents can stream them.",
    ),
    cfg.StrOpt(
        "webserver_verify_ca",
        default="True",
        help="How to verify image servers: True, False or a CA bundle's path.",
    ),
    cfg.FloatOpt(
        "webserver_connection_timeout",
        default=60,
        min=0.1,
        help="Seconds for which an image server may be silent.",
    ),
    cfg.FloatOpt(
        "image_download_timeout",
        default=3600,
        min=0.1,
        help="Seconds that one download from an image server or Glance may take in all.",
    ),
    cfg.StrOpt(
        "isolinux_bin",
        default="/usr/lib/ISOLINUX/isolinux.bin",
        help="ISOLINUX, for boot ISOs in BIOS mode.",
    ),
    cfg.StrOpt(
        "ldlinux_c32",
        default="/usr/lib/syslinux/modules/bios/ldlinux.c32",
        help="The module that ISOLINUX loads first.",
    ),
    cfg.StrOpt(
        "grub_config_path",
        default="EFI/BOOT/grub.cfg",
        help="Where in a boot ISO the bootloader image's GRUB looks for its configuration.",
    ),
    cfg.ListOpt(
        "autodetect_deploy_interfaces",
        item_type=types.String(choices=["ramdisk", "bootc", "direct"]),
        default=["ramdisk", "bootc", "direct"],
        help="What `autodetect` tries, in order. The last one is used if none fits.",
    ),
]

_AGENT = [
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
        help="Seconds between a conductor's requests to an agent for the state of its command. "
        "A conductor sends at most 20 such requests in that time, so with 100 agents at work it "
        "asks each one five times less often. It never waits more than 60 intervals.",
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

_DEPLOY = [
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
    cfg.StrOpt("image_server_user", help="User name for image_server_auth_hosts."),
    cfg.StrOpt("image_server_password", secret=True, help="Password for image_server_auth_hosts."),
    cfg.ListOpt(
        "image_server_auth_hosts", default=[], help="The only hosts that are sent that login."
    ),
]

_PXE = [
    cfg.StrOpt(
        "kernel_append_params",
        default="nofb vga=normal",
        help="Kernel parameters for a ramdisk that boots over the network.",
    ),
    cfg.StrOpt(
        "default_ephemeral_format", default="ext4", help="File system of an ephemeral partition."
    ),
    cfg.StrOpt(
        "instance_master_path",
        default="$state_path/images",
        help="Directory of the cache for disk images, kernels, ramdisks and boot ISOs.",
    ),
    cfg.IntOpt("image_cache_size", default=20480, min=1, help="The cache's limit, in MiB."),
    cfg.FloatOpt(
        "image_cache_ttl", default=10080, min=0, help="Minutes for which an unused file is kept."
    ),
    cfg.StrOpt(
        "tftp_root", default="$state_path/tftp", help="The directory that the TFTP server serves."
    ),
    cfg.StrOpt("tftp_server", help="The TFTP server's IPv4 address, if it is not the DHCP server."),
    cfg.DictOpt(
        "loader_file_paths",
        default={},
        help="Boot loaders to offer by TFTP and HTTP, as name:path pairs.",
    ),
    cfg.StrOpt("pxe_bootfile_name", default="pxelinux.0", help="Loader for `pxe` with BIOS."),
    cfg.StrOpt(
        "uefi_pxe_bootfile_name",
        default="bootx64.efi",
        help="GRUB, for `pxe` and `http` with UEFI.",
    ),
    cfg.StrOpt("ipxe_bootfile_name", default="undionly.kpxe", help="iPXE for BIOS."),
    cfg.StrOpt("uefi_ipxe_bootfile_name", default="snponly.efi", help="iPXE for UEFI."),
    cfg.DictOpt("pxe_bootfile_name_by_arch", default={}, help="GRUB by the node's cpu_arch."),
    cfg.DictOpt("ipxe_bootfile_name_by_arch", default={}, help="iPXE by the node's cpu_arch."),
    cfg.StrOpt(
        "ipxe_fallback_script",
        help="Path of the iPXE script for machines that are not enrolled, as for discovery.",
    ),
    cfg.FloatOpt(
        "boot_retry_timeout",
        min=0.1,
        help="Seconds after which a node whose agent has not come up is booted again. "
        "By default it is not.",
    ),
]

_DHCP = [
    cfg.StrOpt(
        "dhcp_provider",
        default="neutron",
        choices=["neutron", "dnsmasq", "none"],
        help="Who is told which loader each node needs. `neutron` serves the nodes that have the "
        "flat or neutron interface. For any other, as with `none`, DHCP is configured by hand.",
    ),
]

_DNSMASQ = [
    cfg.StrOpt("dhcp_optsdir", default="/etc/dnsmasq.d/optsdir.d", help="dnsmasq's dhcp-optsdir."),
    cfg.StrOpt(
        "dhcp_hostsdir", default="/etc/dnsmasq.d/hostsdir.d", help="dnsmasq's dhcp-hostsdir."
    ),
]

OPTIONS = {
    "DEFAULT": _DEFAULT,
    "agent": _AGENT,
    "deploy": _DEPLOY,
    "pxe": _PXE,
    "dhcp": _DHCP,
    "dnsmasq": _DNSMASQ,
}
