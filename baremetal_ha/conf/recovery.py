"""Detecting failures, and recovering from them."""

from oslo_config import cfg, types


def _tasks(name: str, failure: str, pre: list[str], main: list[str], post: list[str]) -> cfg.Opt:
    names = types.List(item_type=types.String(quotes=True), bounds=True)
    return cfg.Opt(
        name,
        type=types.Dict(value_type=names),
        default={"pre": pre, "main": main, "post": post},
        help=f"The tasks for {failure}, as pre:[NAME,...],main:[...],post:[...].",
    )


_DEFAULT = [
    cfg.FloatOpt(
        "duplicate_notification_detection_interval",
        default=180,
        min=0,
        help="Seconds after a report in which an equal one is refused.",
    ),
    cfg.FloatOpt(
        "verify_interval",
        default=1,
        min=0.01,
        help="Seconds between a recovery's looks at Nova.",
    ),
    cfg.IntOpt(
        "host_failure_recovery_threads",
        default=32,
        min=1,
        max=1000,
        help="Servers of one host that move at a time. Halved while Nova is overloaded.",
    ),
    cfg.IntOpt(
        "engine_workers",
        default=32,
        min=1,
        help="Threads on which one engine runs recoveries and jobs. Work that is waiting holds no "
        "thread. Jobs use at most half of the threads, and the restarts of crashed servers run on "
        "separate ones.",
    ),
    cfg.FloatOpt(
        "wait_period_after_service_update",
        default=180,
        min=0,
        help="Most seconds to wait for Nova to show a change to a service, or to see a host "
        "without a link as down. It is a limit, never a sleep.",
    ),
    cfg.FloatOpt(
        "wait_period_after_evacuation",
        default=300,
        min=0,
        help="Most seconds to wait for one server's evacuation.",
    ),
    cfg.FloatOpt(
        "wait_period_after_power_off",
        default=180,
        min=0,
        help="Most seconds to wait for a server to stop.",
    ),
    cfg.FloatOpt(
        "wait_period_after_power_on",
        default=60,
        min=0,
        help="Most seconds to wait for a server to start.",
    ),
    cfg.FloatOpt(
        "process_unfinished_notifications_interval",
        default=120,
        min=0,
        help="Seconds after which a notification in `error` is tried again.",
    ),
    cfg.IntOpt(
        "notification_retries",
        default=1,
        min=0,
        help="Times that a notification in `error` is tried again before it is `failed`.",
    ),
    cfg.FloatOpt(
        "notifications_expired_interval",
        default=86400,
        min=0,
        help="Seconds from its receipt after which an unfinished notification is `failed`.",
    ),
]

_HOST_FAILURE = [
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
        help="Once this percentage of a segment's hosts is down, a host that may still be running "
        "is fenced only with an operator's approval. At 20, the ninth host of 40 waits. The first "
        "host to fail never waits.",
    ),
    cfg.FloatOpt(
        "room_check_interval",
        default=300,
        min=0,
        help="The most seconds between checks that each segment has room for the failures that "
        "it must survive. A small cloud is checked more often: every 30 s, or one second for each "
        "host if that is longer. 0 turns the check off.",
    ),
    cfg.FloatOpt(
        "unprotected_check_interval",
        default=30,
        min=0,
        help="Seconds between checks for compute hosts that have servers and are in no segment. "
        "0 turns the check off.",
    ),
    cfg.ListOpt(
        "unprotected_hosts",
        default=[],
        help="Compute hosts that are meant to be in no segment, by name or by a pattern such as "
        "lab-*. They raise no alarm, and `baremetal-ha protect` passes them over.",
    ),
    cfg.FloatOpt(
        "flap_window",
        default=86400,
        min=0,
        help="Seconds in which a host's failures count against its segment's flap limit.",
    ),
]

_INSTANCE_FAILURE = [
    cfg.BoolOpt(
        "process_all_instances",
        default=False,
        help="Restart any crashed server, and not only one whose metadata enables HA.",
    ),
    cfg.StrOpt(
        "ha_enabled_instance_metadata_key",
        default="HA_Enabled",
        help="The metadata key that enables HA for a server.",
    ),
    cfg.IntOpt(
        "max_restarts",
        default=3,
        min=1,
        help="Restarts of one server within `restart_window`, after which it is left alone.",
    ),
    cfg.FloatOpt(
        "restart_window", default=3600, min=0, help="Seconds in which restarts are counted."
    ),
]

_PROCESS_FAILURE = [
    cfg.StrOpt(
        "service_disable_reason",
        default="baremetal-ha: nova-compute stopped",
        max_length=255,
        help="The reason that Nova shows for the disabled service.",
    ),
]

_MONITOR = [
    cfg.ListOpt(
        "listen",
        default=["0.0.0.0:15869"],
        help="The addresses and UDP ports on which an engine takes the monitors' beats, such as "
        "192.0.2.1:15869 or [::]:15869. None is opened until a host has been given a key.",
    ),
    cfg.ListOpt(
        "addresses",
        default=[],
        help="The addresses at which compute hosts reach this engine, one for each network. "
        "`baremetal-ha monitor keys` writes them into the hosts' files. By default they are those "
        "of `listen`, with this machine's name for a wildcard.",
    ),
    cfg.FloatOpt(
        "silence",
        default=2.2,
        min=2,
        help="Seconds without a beat after which a monitor is silent. It beats once a second. "
        "Nothing is fenced unless the BMC or Nova's heartbeat agrees.",
    ),
    cfg.FloatOpt(
        "alarm_after",
        default=30,
        min=0,
        help="Seconds for which a living host's monitor, or every monitor, goes unheard before an "
        "alarm is raised.",
    ),
]

_FLOWS = [
    _tasks(
        "host_auto_failure_recovery_tasks",
        "a fenced host, with the methods auto and auto_priority",
        ["disable_compute_service_task"],
        ["prepare_HA_enabled_instances_task"],
        ["evacuate_instances_task"],
    ),
    _tasks(
        "host_rh_failure_recovery_tasks",
        "a fenced host, with the methods reserved_host and rh_priority",
        ["disable_compute_service_task"],
        ["prepare_HA_enabled_instances_task", "evacuate_instances_task"],
        [],
    ),
    _tasks(
        "instance_failure_recovery_tasks",
        "a crashed server",
        ["stop_instance_task"],
        ["start_instance_task"],
        ["confirm_instance_active_task"],
    ),
    _tasks(
        "process_failure_recovery_tasks",
        "a stopped process",
        ["disable_compute_node_task"],
        ["confirm_compute_node_disabled_task"],
        [],
    ),
]

_DRAIN = [
    cfg.IntOpt(
        "parallel",
        default=4,
        min=1,
        max=100,
        help="Servers of one host that a drain asks Nova to migrate at a time. Nova runs "
        "max_concurrent_live_migrations of them at once, and queues the others.",
    ),
    cfg.FloatOpt(
        "migration_timeout",
        default=900,
        min=1,
        help="Seconds for which a live migration may copy memory before on_timeout applies. A "
        "server that is busy with another task is given as long.",
    ),
    cfg.StrOpt(
        "on_timeout",
        default="abort",
        choices=["abort", "force-complete"],
        help="What is done to a live migration that does not converge. With abort the server "
        "runs on where it was. With force-complete Nova pauses it, or switches to post-copy, "
        "until it has moved.",
    ),
    cfg.IntOpt(
        "attempts",
        default=3,
        min=1,
        help="Destinations that are tried for a server before a drain names it as stuck.",
    ),
    cfg.FloatOpt(
        "tool_timeout",
        default=14400,
        min=1,
        help="Seconds for which a roll waits for the operator's own tool to finish with a host.",
    ),
]

_HARDWARE_HEALTH = [
    cfg.FloatOpt(
        "poll_interval",
        default=45,
        min=0,
        help="Seconds between looks at a protected host's power supplies, fans and overall "
        "health, which take a few requests. 0 turns off all watching of parts.",
    ),
    cfg.FloatOpt(
        "full_read_interval",
        default=600,
        min=1,
        help="Seconds after which all parts are read again, even if nothing seems new.",
    ),
    cfg.BoolOpt(
        "use_events",
        default=True,
        help="Keep a connection open to each Redfish BMC that offers server-sent events, and "
        "read the parts at once when it sends one.",
    ),
    cfg.FloatOpt(
        "act_after",
        default=60,
        min=0,
        help="Seconds for which a fault, or its end, must last before a segment's policy acts on "
        "it. The alarm does not wait. Keep it above poll_interval, to allow a second reading.",
    ),
    cfg.IntOpt("workers", default=16, min=1, help="BMCs whose parts a conductor reads at once."),
]

OPTIONS = {
    "hardware_health": _HARDWARE_HEALTH,
    "DEFAULT": _DEFAULT,
    "drain": _DRAIN,
    "host_failure": _HOST_FAILURE,
    "instance_failure": _INSTANCE_FAILURE,
    "monitor": _MONITOR,
    "process_failure": _PROCESS_FAILURE,
    "taskflow_driver_recovery_flows": _FLOWS,
}
