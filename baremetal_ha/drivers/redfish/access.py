"""Where a Redfish service is, and how to log in to it."""

import posixpath
import re
from dataclasses import dataclass, field, replace
from typing import Final
from urllib.parse import unquote

from oslo_utils import strutils

from baremetal_ha.conf import Config
from baremetal_ha.drivers.bmc.fields import Fields, authority, driver_info, plain_host
from baremetal_ha.model.machine import Place
from baremetal_ha.model.node import Node
from baremetal_ha.outbound import authors

ROOT: Final = "/redfish/v1"
DEFAULT_PORTS: Final = {"https": 443, "http": 80}
PROPERTIES: Final = {
    "redfish_address": "The BMC's host, with an optional scheme (https), port and path. Required.",
    "redfish_system_id": "The system's path or Id. Optional if the BMC has only one system.",
    "redfish_username": "User name on the BMC. Optional.",
    "redfish_password": "That user's password. Optional.",
    "redfish_verify_ca": "true (the default), false, or a CA file or directory. Optional.",
    "redfish_auth_type": "auto, session or basic. Optional.",
    "redfish_tls_minimum_version": "1.1, 1.2 or 1.3. Optional.",
    "redfish_tls_ciphers": "TLS ciphers to offer, in OpenSSL's notation. Optional.",
}


@dataclass(frozen=True)
class Service:
    """Nodes with equal values share one login."""

    scheme: str
    host: str
    port: int
    root: str
    username: str | None
    password: str = field(repr=False)
    auth_type: str
    verify: bool | str
    tls_minimum_version: str | None
    tls_ciphers: str | None
    # A project gave the address, so the address guard applies.
    guarded: bool = False

    @property
    def name(self) -> str:
        return authority(self.host, self.port)


@dataclass(frozen=True)
class Access:
    service: Service
    # The system or outlet. None stands for the service's only system.
    path: str | None
    # While the password is being rotated, the login to try when the other is refused.
    next_service: Service | None = None


def node_access(node: Node, conf: Config) -> Access:
    fields = driver_info(node)
    access = read_access(
        fields, "redfish_address", "redfish_", conf, guarded=authors.wrote(node, "redfish_address")
    )
    if password := fields.text("redfish_next_password"):
        access = replace(access, next_service=replace(access.service, password=password))
    system = (fields.text("redfish_system_id") or "").strip()
    if "://" in system:
        system = fields.address("redfish_system_id", DEFAULT_PORTS).path
    system = system.strip("/")
    if not system:
        return access
    root = access.service.root
    if "/" not in system:
        system = f"Systems/{system}"
    return replace(
        access, path=f"{root}/{system}" if system.startswith("Systems/") else f"/{system}"
    )


def place_of(access: Access) -> Place:
    # Many BMCs take a path in any letter case, and with doubled slashes.
    path = re.sub("/+", "/", unquote(access.path or access.service.root)).casefold()
    route, _, resource = posixpath.normpath(path).partition(ROOT)
    port = access.service.port
    return Place(
        protocol="redfish",
        host=plain_host(access.service.host),
        port=None if port in DEFAULT_PORTS.values() else port,
        route=route,
        system=resource.removesuffix(ROOT).removeprefix("/systems").strip("/") or None,
    )


def read_access(
    fields: Fields, address_key: str, prefix: str, conf: Config, *, guarded: bool = False
) -> Access:
    address, options = fields.address(address_key, DEFAULT_PORTS), conf.redfish
    scheme = address.scheme or ("http" if address.port == 80 else "https")
    before, found, resource = address.path.partition(ROOT)
    root = before + ROOT if found else address.path.removesuffix("/redfish") + ROOT
    service = Service(
        scheme=scheme,
        host=address.host,
        port=address.port or DEFAULT_PORTS[scheme],
        root=root,
        username=fields.text(f"{prefix}username"),
        password=fields.text(f"{prefix}password") or "",
        auth_type=fields.choice(f"{prefix}auth_type", ("auto", "session", "basic"))
        or options.auth_type,
        verify=_verification(fields, f"{prefix}verify_ca", options.verify_ca),
        tls_minimum_version=fields.choice(f"{prefix}tls_minimum_version", ("1.1", "1.2", "1.3"))
        or options.tls_minimum_version,
        tls_ciphers=fields.text(f"{prefix}tls_ciphers") or options.tls_ciphers,
        guarded=guarded,
    )
    return Access(service, address.path if resource.count("/") > 1 else None)


def _verification(fields: Fields, name: str, default_bundle: str | None) -> bool | str:
    value = fields.values.get(name)
    if isinstance(value, str) and value.startswith("/"):
        return value
    if value not in (None, "") and not strutils.is_valid_boolstr(value):
        raise fields.invalid(name, "must be true, false, or the absolute path of a CA bundle")
    wanted = value in (None, "") or strutils.bool_from_string(value)
    return (default_bundle or True) if wanted else False
