"""A node as its agent is shown it: without the BMC's secrets, the tenant's or ours."""

import re
from typing import Any, Final

from baremetal_ha.conf import Config
from baremetal_ha.images.sources import is_web_url, shown
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.masking import is_secret, mask_secrets
from baremetal_ha.model.node import Node
from baremetal_ha.model.port import Port

_MAY_HOLD_SECRETS: Final = re.compile(
    r"configdrive|kernel_append_params|kernel_arguments|_steps$", re.IGNORECASE
)
_FIELDS: Final = (
    "name",
    "driver",
    "resource_class",
    "provision_state",
    "target_provision_state",
    "instance_uuid",
    "traits",
    "extra",
    "driver_info",
    "raid_config",
    "target_raid_config",
)
_PORT_FIELDS: Final = ("uuid", "address", "pxe_enabled", "local_link_connection", "extra")
# The names by which the agent reads our [deploy] options.
_ERASE_OPTIONS: Final = {
    "agent_erase_devices_iterations": "shred_random_overwrite_iterations",
    "agent_erase_devices_zeroize": "shred_final_overwrite_with_zeros",
    "agent_continue_if_secure_erase_failed": "continue_if_disk_secure_erase_fails",
    "agent_enable_nvme_secure_erase": "enable_nvme_secure_erase",
    "agent_enable_ata_secure_erase": "enable_ata_secure_erase",
    "agent_erase_skip_read_only": "erase_skip_read_only",
    "disk_erasure_concurrency": "disk_erasure_concurrency",
}


def node_for_lookup(node: Node) -> JsonObject:
    """Anybody who knows one of the node's MAC addresses can read this."""
    fields = ("uuid", "properties", "instance_info", "driver_internal_info")
    return {name: _without_secrets(getattr(node, name)) for name in fields}


def node_and_ports(conf: Config, node: Node, ports: list[Port]) -> JsonObject:
    view = node_for_lookup(node) | {name: _without_secrets(getattr(node, name)) for name in _FIELDS}
    view["driver_internal_info"] |= erase_settings(conf)
    return {
        "node": view,
        "ports": [{name: getattr(port, name) for name in _PORT_FIELDS} for port in ports],
    }


def erase_settings(conf: Config) -> JsonObject:
    return {key: conf.deploy[name] for key, name in _ERASE_OPTIONS.items()}


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        kept = [key for key in value if not (is_secret(key) or _MAY_HOLD_SECRETS.search(key))]
        return mask_secrets({key: _without_secrets(value[key]) for key in kept})
    if isinstance(value, list):
        return [_without_secrets(item) for item in value]
    return shown(value) if isinstance(value, str) and is_web_url(value) else value
