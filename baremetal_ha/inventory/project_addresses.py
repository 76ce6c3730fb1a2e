"""Notes what a project writes into a node, and refuses a plainly forbidden address at once."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Final
from urllib.parse import urlsplit

from baremetal_ha.conf import Config
from baremetal_ha.inventory.access import node_target
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.masking import is_secret
from baremetal_ha.model.node import Node
from baremetal_ha.outbound import authors
from baremetal_ha.outbound.guard import AddressGuard, AddressRefused
from baremetal_ha.policy.enforcer import Policy

_DEVICES: Final = re.compile(r"driver_info/(redfish_address|ipmi_address|pdu_outlets)")
_DOWNLOADS: Final = re.compile(
    r"\w+/(image_source|image_checksum|image_os_hash_value|configdrive|bootloader"
    r"|(\w+_)?(kernel|ramdisk|iso))"
)
_PORTS: Final = {"http": 80, "https": 443, "ipmi": 623}
# Any further outlets of a list are judged when they are used.
_MOST_CHECKED: Final = 16


def is_guarded(policy: Policy, caller: Caller, node: Node) -> bool:
    return not policy.allows(caller, "baremetal:node:name_any_address", node_target(node))


def signed(conf: Config, policy: Policy, caller: Caller, old: Node | None, new: Node) -> Node:
    """`new`, with the author of its changed settings noted in driver_internal_info."""
    written = authors.changed(old, new)
    by_project = bool(written) and is_guarded(policy, caller, new)
    for path, value in written.items() if by_project else ():
        try:
            for host, port in _places(new, path, value):
                AddressGuard(conf).check_spelling(host, port)
        except AddressRefused as refusal:
            raise Invalid(f"{path}: {refusal}") from None
    if by_project and old:
        refuse_redirection(old, new)
    return replace(new, driver_internal_info=authors.signed(old, new, by_project=by_project))


def with_author(
    conf: Config, policy: Policy, caller: Caller, node: Node, changes: JsonObject
) -> JsonObject:
    new = signed(conf, policy, caller, node, replace(node, **changes))
    return changes | {"driver_internal_info": new.driver_internal_info}


def _places(node: Node, path: str, value: object) -> list[tuple[str, int]]:
    is_ipmi, urls = path.endswith("ipmi_address"), []
    if _DEVICES.fullmatch(path):
        texts = value if isinstance(value, list) else str(value).replace(",", " ").split()
        scheme = "ipmi" if is_ipmi else "https"
        urls = [url if "://" in url else f"{scheme}://{url}" for url in map(str, texts)]
    elif _DOWNLOADS.fullmatch(path):
        urls = [str(value).strip()]
    places = []
    for url in urls[:_MOST_CHECKED]:
        # The driver says what is wrong with a malformed one.
        with suppress(ValueError):
            parts = urlsplit(url)
            if parts.scheme in _PORTS and parts.hostname:
                apart = node.driver_info.get("ipmi_port") if is_ipmi else None
                places.append(
                    (parts.hostname, int(parts.port or str(apart or _PORTS[parts.scheme])))
                )
    return places


# The keys of driver_info that say where the secrets with the same prefix go.
_DESTINATIONS: Final = ("redfish_address", "ipmi_address", "ipmi_port", "pdu_outlets")


def refuse_redirection(old: Node, new: Node) -> None:
    """For a change that a project makes."""
    written = authors.changed(old, new)
    for destination in _DESTINATIONS:
        if f"driver_info/{destination}" not in written:
            continue
        prefix = destination.partition("_")[0] + "_"
        for key, value in new.driver_info.items():
            own = f"driver_info/{key}" in written or authors.wrote(old, key)
            if key.startswith(prefix) and is_secret(key) and value and not own:
                raise Invalid(
                    f"Changing {destination} would send the {key} that an operator stored to "
                    f"another place. Remove {key} in the same request, and then set it again."
                )
