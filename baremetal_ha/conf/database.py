from oslo_config import cfg

GROUP = "database"
OPTIONS = [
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
