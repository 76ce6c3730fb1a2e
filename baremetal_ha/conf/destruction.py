from oslo_config import cfg

GROUP = "conductor"
OPTIONS = [
    cfg.IntOpt(
        "destruction_limit",
        default=10,
        min=0,
        help="Deployed nodes whose tear-down, rebuild or erasure may begin within "
        "destruction_period. One more applies the brake on destruction, until an operator "
        "releases it. 0 turns the brake off. The API reads this.",
    ),
    cfg.IntOpt(
        "destruction_period",
        default=900,
        min=1,
        max=366 * 86400,
        help="Seconds for which a node counts towards destruction_limit.",
    ),
    cfg.IntOpt(
        "max_concurrent_deploy",
        default=250,
        min=1,
        help="With this many nodes being deployed, a deployment or rebuild gets 503.",
    ),
    cfg.IntOpt(
        "max_concurrent_clean",
        default=50,
        min=1,
        help="With this many nodes being torn down or cleaned, a tear-down or a manual cleaning "
        "gets 503.",
    ),
    cfg.BoolOpt(
        "max_concurrent_per_conductor_group",
        default=False,
        help="Apply those two limits to each conductor group, instead of the whole site.",
    ),
]
