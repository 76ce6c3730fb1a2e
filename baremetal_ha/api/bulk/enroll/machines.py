"""Logs in to a BMC, once, and reads which machines it has. Nothing is changed."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Final, cast

from pyghmi.ipmi.fru import FRU

from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.conf import Config
from baremetal_ha.drivers.context import DriverContext
from baremetal_ha.drivers.ipmi import access as ipmi
from baremetal_ha.drivers.ipmi.processes import Process
from baremetal_ha.drivers.ipmi.sessions import Sessions
from baremetal_ha.drivers.redfish import access as redfish
from baremetal_ha.drivers.redfish.bmc import Bmc
from baremetal_ha.drivers.redfish.nics import interfaces
from baremetal_ha.model.identity import real_serial
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node

_FRU_SIZE: Final = (0x0A, 0x10, 0)
_READ_FRU: Final = (0x0A, 0x11, 0)
# Every BMC can send this many bytes at once, and the areas that we want end before the limit.
_FRU_CHUNK, _FRU_LIMIT = 16, 1024
_IPMI_TIMEOUT: Final = 5.0


@dataclass(frozen=True)
class Machine:
    driver: str
    driver_info: JsonObject = field(repr=False)
    vendor: str | None
    model: str | None
    serial: str | None
    macs: list[str]


class Reader:
    def __init__(self, conf: Config) -> None:
        self._conf = conf
        # The pools of logins read only the options, and a command has no database or bus.
        self._context = DriverContext(cast(Runtime, SimpleNamespace(conf=conf)))

    def read(self, name: str, driver: str, info: JsonObject) -> list[Machine]:
        """Raises `CredentialsRefused` after one try."""
        node = Node(name=name, driver=driver, driver_info=info)
        return list(self._redfish(node)) if driver == "redfish" else [self._ipmi(node)]

    def connect(self, access: redfish.Access) -> Bmc:
        """Any command through it is refused before it is sent."""
        return Bmc(self._context, access, access.service.name, _refuse_command, urgent=False)

    def ipmi_session(self, node: Node) -> Process:
        return self._context.shared(Sessions).log_in(ipmi.node_access(node)).process

    def close(self) -> None:
        """Log out, since BMCs have few sessions."""
        self._context.close()

    def _redfish(self, node: Node) -> Iterator[Machine]:
        access = redfish.node_access(node, self._conf)
        with self.connect(access) as bmc:
            for system in [bmc.system()] if access.path else bmc.hosts():
                path = access.path or system["@odata.id"]
                with bmc.tolerant():
                    macs = [nic["mac_address"] for nic in interfaces(bmc, system)]
                yield Machine(
                    "redfish",
                    node.driver_info | {"redfish_system_id": path},
                    vendor=_text(system.get("Manufacturer")),
                    model=_text(system.get("Model")),
                    serial=_serial(system),
                    macs=macs,
                )

    def _ipmi(self, node: Node) -> Machine:
        with closing(self.ipmi_session(node)) as process:
            facts = _fru(process)
        vendor, model, serial = (
            _text(facts.get(product)) or _text(facts.get(board))
            for product, board in (
                ("Manufacturer", "Board manufacturer"),
                ("Product name", "Board product name"),
                ("Serial Number", "Board serial number"),
            )
        )
        # IPMI has no command for the host's MAC addresses. Inspection finds them.
        return Machine("ipmi", node.driver_info, vendor, model, real_serial(serial), [])


def _refuse_command() -> None:
    raise RuntimeError("This connection is only for reading.")


def _serial(system: JsonObject) -> str | None:
    """The one on the machine's label, which Dell calls the service tag and gives as the SKU."""
    tag = system.get("SKU") if str(system.get("Manufacturer")).startswith("Dell") else None
    return real_serial(tag) or real_serial(system.get("SerialNumber"))


def ask(process: Process, *request: int) -> bytes:
    """Empty if the BMC refuses."""
    reply = process.call("raw", _IPMI_TIMEOUT, request=list(request), once=False)
    return bytes(reply["data"]) if reply.get("code") == 0 else b""


def _fru(process: Process) -> JsonObject:
    size = min(int.from_bytes(ask(process, *_FRU_SIZE)[:2], "little"), _FRU_LIMIT)
    data = bytearray()
    while left := min(size - len(data), _FRU_CHUNK):
        chunk = ask(process, *_READ_FRU, *len(data).to_bytes(2, "little"), left)[1 : left + 1]
        if not chunk:
            break
        data += chunk
    # Boards leave factories with any bytes here, on which the parser raises anything.
    with suppress(Exception):
        return dict(FRU(rawdata=data).info) if data else {}
    return {}


def _text(value: object) -> str | None:
    return value.strip(" \0")[:255] or None if isinstance(value, str) else None
