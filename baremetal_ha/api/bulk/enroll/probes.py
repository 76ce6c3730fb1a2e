"""Asks an address whether it is a BMC, and of which kind. No credential is sent."""

import socket
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Final

from sushy.exceptions import AccessError, SushyError

from baremetal_ha.conf import Config
from baremetal_ha.drivers.bmc.errors import NoAnswer
from baremetal_ha.drivers.bmc.fields import Address, Fields, authority
from baremetal_ha.drivers.ipmi.access import PORT
from baremetal_ha.drivers.redfish.access import DEFAULT_PORTS, Service, read_access
from baremetal_ha.drivers.redfish.transport import Call, Credential, Transport
from baremetal_ha.model.errors import BmcError
from baremetal_ha.model.json import JsonObject

AT_ONCE: Final = 32
CONNECT_TIMEOUT: Final = 3.0
ANSWER_TIMEOUT: Final = 15.0
IPMI_TRIES: Final = 3
IPMI_TIMEOUT: Final = 1.0
_RMCP: Final = bytes.fromhex("0600ff07")
# Get Channel Authentication Capabilities, outside any session (IPMI 2.0, section 22.13).
_WHO_IS_THERE: Final = _RMCP + bytes(9) + bytes.fromhex("09 2018c8 810038 8e04 b5")


@dataclass(frozen=True)
class Probed:
    name: str
    driver: str | None = None
    # The driver's keys that say where it is.
    info: JsonObject | None = None
    untrusted: bool = False
    # Why something that answered cannot be used.
    problem: str | None = None
    # How the request for Redfish failed, where something else may be at the address.
    hint: str = ""


def written(address: Address) -> str:
    host = f"[{address.host}]" if ":" in address.host else address.host
    return authority(address.host, address.port) if address.port else host


def probe(address: Address, conf: Config, verify: bool | str, only: str | None = None) -> Probed:
    """Redfish is preferred. Plain HTTP counts only if the operator wrote it."""
    name, hint = written(address), ""
    only = only or {"": None, "ipmi": "ipmi"}.get(address.scheme, "redfish")
    if only != "ipmi":
        scheme = address.scheme or ("http" if address.port == DEFAULT_PORTS["http"] else "https")
        info = {"redfish_address": f"{scheme}://{name}{address.path}"}
        service = read_access(Fields(info, name), "redfish_address", "redfish_", conf).service
        try:
            if _is_redfish(replace(service, verify=verify)):
                return Probed(name, "redfish", info)
        except BmcError as error:
            hint = str(error)
            with suppress(BmcError):
                if verify and scheme == "https" and _is_redfish(replace(service, verify=False)):
                    return Probed(name, "redfish", info, untrusted=True)
            with suppress(BmcError):
                if (
                    address.port
                    and not address.scheme
                    and _is_redfish(replace(service, scheme="http"))
                ):
                    advice = f"To send it the password unencrypted, write http://{name}."
                    return Probed(name, problem=f"It speaks Redfish without TLS. {advice}")
    if only != "redfish" and not address.path and _is_ipmi(address.host, address.port or PORT):
        port = {"ipmi_port": address.port} if address.port else {}
        return Probed(name, "ipmi", {"ipmi_address": address.host, **port})
    return Probed(name, hint=hint)


def _is_redfish(service: Service) -> bool:
    """The standard lets anybody read the root, so a demand for a login shows another device."""
    call = Call("GET", f"{service.root}/", ANSWER_TIMEOUT)
    try:
        root = Transport(service, CONNECT_TIMEOUT).exchange(call, Credential()).json()
    except (NoAnswer, AccessError, SushyError, ValueError, RecursionError):
        return False
    # Power strips and switches speak Redfish too, but have no systems.
    return isinstance(root, dict) and isinstance(root.get("Systems"), dict)


def _is_ipmi(host: str, port: int) -> bool:
    with suppress(OSError):
        family, kind, _, _, target = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as channel:
            channel.settimeout(IPMI_TIMEOUT)
            channel.connect(target)
            for _ in range(IPMI_TRIES):
                channel.send(_WHO_IS_THERE)
                with suppress(TimeoutError):
                    answer = channel.recv(1024)
                    # An echo would have the request's function code, not the response's.
                    return answer.startswith(_RMCP) and answer[15:16] == b"\x1c"
    return False
