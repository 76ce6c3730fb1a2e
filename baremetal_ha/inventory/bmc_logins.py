"""Keeps a project from having a password that it cannot see sent to an address of its choice."""

from typing import Final

from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.masking import is_secret
from baremetal_ha.model.node import Node
from baremetal_ha.outbound import authors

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
