from oslo_config import cfg

GROUP = "host_failure"
OPTIONS = [
    cfg.BoolOpt(
        "evacuate_all_instances",
        default=True,
        help="Move every server, and not only those whose metadata enables HA.",
    ),
    cfg.StrOpt(
        "ha_enabled_instance_metadata_key",
        default="HA_Enabled",
        help="The metadata key that enables HA for a server.",
    ),
    cfg.StrOpt(
        "priority_metadata_key",
        default="HA_Priority",
        help="The metadata key whose number, from -100 to 100, orders the moves: highest first.",
    ),
    cfg.StrOpt(
        "rebuild_metadata_key",
        default="HA_Rebuild",
        help="The metadata key by which an owner lets a server be rebuilt from its image when no "
        "other host can see its disk. The data on that disk is then lost.",
    ),
    cfg.FloatOpt(
        "priority_wait",
        default=120,
        min=0,
        help="Most seconds, in all, that servers wait for those of higher priority to arrive.",
    ),
    cfg.BoolOpt(
        "ignore_instances_in_error_state",
        default=False,
        help="Leave servers that are in error on the failed host.",
    ),
    cfg.BoolOpt(
        "add_reserved_host_to_aggregate",
        default=False,
        help="Add a spare to the failed host's aggregates before it is used.",
    ),
    cfg.StrOpt(
        "service_disable_reason",
        default="baremetal-ha: the host failed",
        max_length=255,
        help="The reason that Nova shows for the disabled service.",
    ),
    cfg.IntOpt(
        "evacuation_attempts",
        default=3,
        min=1,
        help="Failed attempts after which a server tries the next destination. One that finds no "
        "room at the last waits for its own host.",
    ),
    cfg.FloatOpt(
        "evacuation_backoff",
        default=5,
        min=0,
        help="Seconds between a server's first failed attempt and its next. Each further pause is "
        "twice as long, up to 24 times this.",
    ),
    cfg.FloatOpt(
        "evacuation_patience",
        default=900,
        min=0,
        help="Seconds for which a server whose attempts keep failing is tried again, before it "
        "waits for its own host.",
    ),
    cfg.FloatOpt(
        "restart_alarm_after",
        default=300,
        min=0,
        help="Seconds for which servers wait for their own host before an alarm is raised.",
    ),
    cfg.FloatOpt(
        "nova_alarm_after",
        default=120,
        min=0,
        help="Seconds for which a recovery waits for Nova, or leaves servers down, before an "
        "alarm is raised.",
    ),
    cfg.FloatOpt(
        "power_sync_wait",
        default=720,
        min=0,
        help="Seconds after a host's return in which a server that Nova marks as stopped is "
        "started again. Keep it above Nova's sync_power_state_interval.",
    ),
    cfg.StrOpt(
        "kdump_listen",
        regex=r"^([0-9.]+|\[[0-9A-Fa-f:.]+\]):[0-9]{1,5}$",
        help="An address and UDP port, such as 192.0.2.1:7410, on which to take the notices of "
        "fence_kdump_send. A host that sends them is not powered off until they stop.",
    ),
    cfg.FloatOpt(
        "kdump_wait",
        default=60,
        min=0,
        help="With kdump_listen, seconds after its last heartbeat in which a running host may "
        "send its first notice before it is fenced.",
    ),
    cfg.FloatOpt(
        "kdump_notice_gap",
        default=30,
        min=0,
        help="Seconds without a notice after which a dump counts as ended.",
    ),
    cfg.FloatOpt(
        "lost_request_wait",
        default=30,
        min=0,
        help="Seconds after an evacuate request with no known answer until it is sent again, "
        "if Nova shows no trace of it.",
    ),
    cfg.BoolOpt(
        "fence_on_silence",
        default=False,
        help="Fence a linked host that stops reporting to Nova even if no monitor reports it. "
        "A long restart of nova-compute looks the same.",
    ),
    cfg.FloatOpt(
        "report_interval",
        default=10,
        min=0.05,
        help="Seconds between a host's heartbeats: Nova's option of the same name.",
    ),
    cfg.FloatOpt(
        "silence_margin",
        default=2,
        min=0,
        help="Seconds after its interval at which a heartbeat is overdue.",
    ),
    cfg.FloatOpt(
        "detection_interval",
        default=1,
        min=0.01,
        help="Seconds between an engine's looks at the protected hosts. Each look is one "
        "request to Nova.",
    ),
    cfg.FloatOpt(
        "boot_wait",
        default=1800,
        min=0,
        help="Most seconds from a host's power-on to its first heartbeat.",
    ),
    cfg.FloatOpt(
        "fence_alarm_after",
        default=30,
        min=0,
        help="Seconds without proof of a fence after which an operator is asked.",
    ),
    cfg.IntOpt(
        "max_down_percent",
        default=20,
        min=0,
        max=100,
        help="A running host is fenced only while fewer other hosts are down than this share "
        "of its segment, or than one.",
    ),
    cfg.FloatOpt(
        "flap_window",
        default=86400,
        min=0,
        help="Seconds in which a host's failures count against its segment's flap limit.",
    ),
]
