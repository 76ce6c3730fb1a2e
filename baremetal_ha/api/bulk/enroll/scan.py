"""Finds the BMCs among some addresses, and makes a node of each machine."""

import re
import string
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Final

from baremetal_ha.api.bulk.enroll import probes
from baremetal_ha.api.bulk.enroll.addresses import expand
from baremetal_ha.api.bulk.enroll.bmcs import bmc_of, protocol_of
from baremetal_ha.api.bulk.enroll.enrolled import Enrolled
from baremetal_ha.api.bulk.enroll.entries import Kind, Order
from baremetal_ha.api.bulk.enroll.logins import BmcLogin
from baremetal_ha.api.bulk.enroll.machines import Machine, Reader
from baremetal_ha.api.bulk.enroll.probes import Probed
from baremetal_ha.api.bulk.enroll.requester import Requester
from baremetal_ha.drivers.bmc.errors import CredentialsRefused
from baremetal_ha.drivers.bmc.fields import Address
from baremetal_ha.model.errors import Error, Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.record import new_uuid

# BMCs may share one account in a directory, which usually locks at three or five failures.
MOST_REFUSALS: Final = 2
LOGINS_AT_ONCE: Final = 8
_SILENT: Final = "No BMC answers this machine there."
_NAME_PARTS: Final = ("n", "serial", "address", "last")


@dataclass(frozen=True)
class ScanRequest:
    # Addresses, ranges and networks, as they were typed.
    bmc: list[str]
    # The pattern of the nodes' names.
    name: str | None = None
    driver: str | None = None
    # Whether the BMCs of enrolled nodes are read too.
    update: bool = False


class Scan:
    def __init__(
        self, asked: ScanRequest, logins: BmcLogin, enrolled: Enrolled, requester: Requester
    ) -> None:
        self._asked, self._logins, self._enrolled = asked, logins, enrolled
        self._conf, self._requester = enrolled.defaults, requester
        self._addresses = expand(asked.bmc)
        if refusal := next(filter(None, map(requester.refusal, self._addresses)), None):
            raise Invalid(refusal)
        if not self._addresses:
            raise Invalid("--bmc names no address.")
        # A silent BMC must not shift the numbers of those after it.
        self._positions = {probes.written(each): n for n, each in enumerate(self._addresses, 1)}
        if not logins.username:
            raise Invalid("A scan needs the --username of the BMCs.")
        _check_pattern(asked.name or "")
        # BMCs that answered and are left out. They do not keep the others from being enrolled.
        self.failures: list[str] = []
        # For each machine: its BMC, node, driver, model, serial and MACs.
        self.found: list[list[str]] = []

    def add_to(self, order: Order) -> None:
        self._logins.completed("ipmi", {})  # Ask for the password before the wait.
        unknown = [each for each in self._addresses if not self._add_enrolled(order, each)]
        answers: list[Probed] = []
        with ThreadPoolExecutor(probes.AT_ONCE) as pool:
            for done, answer in enumerate(pool.map(self._probe, unknown)):
                self._requester.progress("addresses asked", done + 1, len(unknown))
                if answer.driver or answer.problem:
                    answers.append(answer)
                elif self._addresses[unknown[done]]:
                    self.failures.append(f"{answer.name}: {_SILENT} {answer.hint}".strip())
        if not (answers or self.failures) and len(unknown) == len(self._addresses):
            self.failures.append(f"{', '.join(self._asked.bmc)[:200]}: {_SILENT}")
        if answers and (silent := len(unknown) - len(answers)):
            order.notes.append(f"No BMC answers at {silent} of {len(self._addresses)} addresses.")
        with closing(Reader(self._conf)) as reader:
            found = self._log_in(reader, self._trusted(answers))
        if found:
            self._add_found(order, found)

    def _stored(self, address: Address) -> list[JsonObject]:
        where = probes.written(address)
        ways = {
            "redfish": f"{address.scheme or 'https'}://{where}{address.path}",
            "ipmi": where,
        }
        nodes: JsonObject = {}
        for driver, text in ways.items():
            if (driver == "ipmi") == (address.scheme == "ipmi") or not address.scheme:
                node = {"uuid": new_uuid(), "driver": driver}
                bmc = bmc_of(node | {"driver_info": {f"{driver}_address": text}}, self._conf)
                nodes |= {each["uuid"]: each for each in self._enrolled.at(bmc)}
        return list(nodes.values())

    def _add_enrolled(self, order: Order, address: Address) -> bool:
        """A wrong password must not be tried on the account by which a host is fenced."""
        stored = [] if self._asked.update else self._stored(address)
        for node in stored:
            body = {"uuid": node["uuid"], "driver_info": self._logins.completed(node["driver"], {})}
            order.add(Kind.NODE, probes.written(address), body).scanned = True
        return bool(stored)

    def _probe(self, address: Address) -> Probed:
        stored = next(iter(self._stored(address)), None)
        driver = self._asked.driver or (stored and stored["driver"])
        verify = self._logins.verify
        return probes.probe(address, self._conf, verify, protocol_of(driver) if driver else None)

    def _trusted(self, answers: list[Probed]) -> list[Probed]:
        doubted = [each.name for each in answers if each.untrusted]
        question = (
            f"No known authority has signed the certificate of {', '.join(doubted[:5])}"
            f"{' and others' if doubted[5:] else ''}, as is usual for a new BMC. Send the password "
            "anyway, and accept any certificate from now on?"
        )
        accepted = bool(doubted) and self._requester.agrees(question)
        usable = []
        for each in answers:
            if each.untrusted and accepted:
                usable.append(replace(each, info={**(each.info or {}), "redfish_verify_ca": False}))
            elif each.untrusted or each.problem:
                problem = each.problem or (
                    "Its certificate is not trusted, so it was not sent the password. "
                    f"{self._logins.how_to_trust}"
                )
                self.failures.append(f"{each.name}: {problem}")
            else:
                usable.append(each)
        return usable

    def _log_in(self, reader: Reader, bmcs: list[Probed]) -> list[tuple[str, Machine]]:
        """One at a time until the password is known to be right, and only once for each BMC."""

        def read(bmc: Probed) -> list[Machine] | Error:
            assert bmc.driver and bmc.info
            try:
                return reader.read(
                    bmc.name, bmc.driver, self._logins.completed(bmc.driver, bmc.info)
                )
            except Error as error:
                return error

        results: list[list[Machine] | Error] = []
        for bmc in bmcs:
            refusals = sum(isinstance(each, CredentialsRefused) for each in results)
            if refusals == MOST_REFUSALS or any(isinstance(each, list) for each in results):
                break
            results.append(read(bmc))
        rest = bmcs[len(results) :]
        if any(isinstance(each, list) for each in results):
            with ThreadPoolExecutor(LOGINS_AT_ONCE) as pool:
                results += pool.map(read, rest)
        else:
            untried = Error(f"It was not tried, since {MOST_REFUSALS} had refused the password.")
            results += [untried] * len(rest)
        found = []
        for bmc, result in zip(bmcs, results, strict=True):
            if isinstance(result, CredentialsRefused):
                self.failures.append(f"{bmc.name}: It refused the user name or password.")
            elif isinstance(result, Error) or not result:
                self.failures.append(f"{bmc.name}: {result or 'It has no system.'}")
            else:
                found += [(bmc.name, machine) for machine in result]
        return found

    def _add_found(self, order: Order, found: list[tuple[str, Machine]]) -> None:
        serials = Counter(machine.serial for _, machine in found)
        macs = Counter(mac for _, machine in found for mac in machine.macs)
        sharing = Counter(where for where, _ in found)
        taken = {node["name"] for node in self._enrolled.records(Kind.NODE)}
        for where, machine in found:
            body: JsonObject = {
                "driver": self._asked.driver or machine.driver,
                "driver_info": machine.driver_info,
            }
            stored = self._enrolled.at(bmc_of(body | {"uuid": new_uuid()}, self._conf))
            # Some vendors give the USB link to the BMC the same address in every machine.
            own = [mac for mac in machine.macs if macs[mac] == 1]
            if stored:
                name = stored[0]["name"] or stored[0]["uuid"]
                prefix = f"{machine.driver}_"
                login = {
                    key: value
                    for key, value in machine.driver_info.items()
                    if key.removeprefix(prefix) in ("username", "password", "verify_ca")
                }
                same_way = protocol_of(stored[0]["driver"]) == machine.driver
                if same_way and not self._asked.driver:
                    body["driver"] = stored[0]["driver"]
                body = (body | {"driver_info": login} if same_way else body) | {
                    "uuid": stored[0]["uuid"]
                }
            else:
                system = machine.driver_info.get("redfish_system_id", "").rpartition("/")[2]
                place = f"{where}-{system}" if sharing[where] > 1 else where
                name = self._name(
                    where, place, machine.serial if serials[machine.serial] == 1 else None, taken
                )
                taken.add(name)
                body |= _facts(machine) | {"name": name, "ports": [{"address": m} for m in own]}
            order.add(Kind.NODE, where, body | self._logins.fields).scanned = True
            shown = f"{own[0]} and {len(own) - 1} more" if own[1:] else "".join(own)
            cells = [where, name, body["driver"], machine.model, machine.serial, shown]
            self.found.append([cell or "" for cell in cells])

    def _name(self, where: str, place: str, serial: str | None, taken: set[str | None]) -> str:
        address = _slug(place)
        named = _slug(serial or "")
        if not self._asked.name:
            return named if named and named not in taken else f"node-{address}"
        last = re.match(r"\d+\.\d+\.\d+\.(\d+)", place)
        parts = {
            "serial": named or address,
            "address": address,
            "last": int(last[1] if last else 0),
        }
        name: str = self._asked.name.format(n=self._positions[where], **parts)
        # The systems of one BMC have the same place in the range.
        shared = place != where and address not in name and not (named and named in name)
        return f"{name}-{_slug(place.removeprefix(where))}" if shared else name


def _facts(machine: Machine) -> JsonObject:
    known = {
        "extra": {"model": machine.model, "serial_number": machine.serial},
        "properties": {"vendor": machine.vendor},
    }
    return {name: {k: v for k, v in facts.items() if v} for name, facts in known.items()}


def _slug(text: str) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")


def _check_pattern(pattern: str) -> None:
    try:
        parts = [each for each in string.Formatter().parse(pattern) if each[1] is not None]
        if any(name not in _NAME_PARTS or len(spec or "") > 3 for _, name, spec, _ in parts):
            raise ValueError
        pattern.format(n=1, serial="s", address="a", last=1)
    except (ValueError, LookupError):
        known = ", ".join(f"{{{part}}}" for part in _NAME_PARTS)
        raise Invalid(f"--name may hold {known}, as in r1-{{n:02}}, and no other braces.") from None
