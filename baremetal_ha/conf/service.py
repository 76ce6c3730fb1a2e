"""What every process has: its name, state, database, lease and ways to report."""

import os
import socket
from pathlib import Path

from oslo_config import cfg

_STATE_HOME = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state").expanduser()

LEVELS = ("debug", "info", "warning", "error", "critical")

_DEFAULT = [
    cfg.StrOpt(
        "state_path",
        default=str(_STATE_HOME / "baremetal-ha"),
        sample_default="~/.local/state/baremetal-ha",
        help="Directory for the SQLite database, cached images and other state.",
    ),
    cfg.StrOpt(
        "transport_url",
        secret=True,
        help="The broker, as rabbit://USER:PASSWORD@HOST:PORT/. Unset, there is none.",
    ),
    cfg.StrOpt(
        "host",
        default=socket.gethostname(),
        sample_default="<the machine's name>",
        max_length=240,
        help="Name of this conductor or engine in the cluster.",
    ),
    cfg.StrOpt("my_ip", help="What $my_ip stands for in other options. Nothing else reads it."),
    cfg.StrOpt(
        "notification_level",
        choices=LEVELS,
        ignore_case=True,
        help="The lowest level of the baremetal.* notifications to send. Unset, none are sent. "
        "They also need [oslo_messaging_notifications] driver.",
    ),
    cfg.ListOpt(
        "versioned_notifications_topics",
        default=["ironic_versioned_notifications"],
        help="Topics of the baremetal.* notifications.",
    ),
]

_DATABASE = [
    cfg.StrOpt(
        "connection",
        default="sqlite:///$state_path/baremetal-ha.sqlite",
        secret=True,
        help="SQLAlchemy URL: sqlite:///PATH or mysql+pymysql://USER:PASSWORD@HOST/NAME.",
    ),
    cfg.IntOpt("max_pool_size", default=10, min=1, help="Connections that a process keeps open."),
    cfg.IntOpt("max_overflow", default=20, min=0, help="Further connections opened under load."),
    cfg.FloatOpt(
        "timeout",
        default=15,
        min=1,
        help="Seconds to wait for a connection, a lock or the answer to a statement.",
    ),
    cfg.IntOpt(
        "db_max_retries",
        default=20,
        min=0,
        help="Times that a transaction is run again after a deadlock or a concurrent write.",
    ),
    cfg.StrOpt(
        "encryption_key_file",
        help="The keys that encrypt stored passwords, as `baremetal-ha serve` and `baremetal-ha db "
        "key add` write them. By default the file `keys` in state_path.",
    ),
]

_CLUSTER = [
    cfg.FloatOpt(
        "renew_interval",
        default=2,
        min=0.05,
        deprecated_opts=[cfg.DeprecatedOpt("heartbeat_interval", group="conductor")],
        help="Seconds between renewals of a lease.",
    ),
    cfg.FloatOpt(
        "lease_duration",
        default=10,
        min=0.5,
        deprecated_opts=[cfg.DeprecatedOpt("heartbeat_timeout", group="conductor")],
        help="Seconds without a renewal after which a member is dead and its work moves. "
        "Give every member the same value.",
    ),
    cfg.FloatOpt(
        "poll_interval",
        default=1,
        min=0.01,
        help="Seconds between looks for due work, which is the cost of a lost message.",
    ),
    cfg.FloatOpt(
        "call_timeout", default=60, min=1, help="Seconds to wait for the answer to an RPC call."
    ),
]

_MONITORING = [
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

_ALARM_WEBHOOK = [
    cfg.StrOpt(
        "url",
        secret=True,
        help="An HTTP(S) address that gets a POST when an alarm is raised or cleared.",
    ),
    cfg.StrOpt("secret", secret=True, help="Signs each body with HMAC-SHA256."),
    cfg.StrOpt("cafile", help="The certificates to trust, if not the usual ones."),
    cfg.FloatOpt("timeout", default=10, min=0.1, help="Seconds to wait for the receiver."),
    cfg.FloatOpt(
        "retry_interval", default=5, min=0.05, help="Seconds between tries of a failed delivery."
    ),
]

_RETENTION = [
    cfg.IntOpt(
        "audit_days",
        default=400,
        min=0,
        max=36500,
        help="Days for which an entry of the audit is kept. 0 keeps all.",
    ),
    cfg.IntOpt(
        "recovery_days",
        default=400,
        min=0,
        max=36500,
        help="Days for which a recovery, a job, an alarm, a host's failure or a server's outage is "
        "kept after its end. 0 keeps all.",
    ),
    cfg.FloatOpt(
        "interval", default=3600, min=0.05, help="Seconds between looks for records to delete."
    ),
]

OPTIONS = {
    "DEFAULT": _DEFAULT,
    "database": _DATABASE,
    "cluster": _CLUSTER,
    "monitoring": _MONITORING,
    "alarm_webhook": _ALARM_WEBHOOK,
    "retention": _RETENTION,
}
