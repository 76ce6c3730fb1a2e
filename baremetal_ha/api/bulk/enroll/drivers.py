"""Gives each node a driver, and turns its bmc_ keys into that driver's."""

from concurrent.futures import ThreadPoolExecutor
from typing import Final

from baremetal_ha.api.bulk.enroll import probes
from baremetal_ha.api.bulk.enroll.addresses import is_range, one_address
from baremetal_ha.api.bulk.enroll.bmcs import protocol_of
from baremetal_ha.api.bulk.enroll.entries import Entry, Kind, Order
from baremetal_ha.api.bulk.enroll.logins import BmcLogin
from baremetal_ha.api.bulk.enroll.requester import Requester
from baremetal_ha.conf import Config
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject

_DRIVERS: Final = ("redfish", "ipmi")
_LOGIN: Final = ("address", "username", "password")


def settle_drivers(
    order: Order, logins: BmcLogin, conf: Config, default: str | None, requester: Requester
) -> None:
    nodes = [
        entry
        for entry in order.entries
        if entry.kind is Kind.NODE and isinstance(entry.body.get("driver_info", {}), dict)
    ]

    def choose(entry: Entry) -> str | Invalid | None:
        try:
            return _driver(entry, default, conf, requester)
        except Invalid as problem:
            return problem

    with ThreadPoolExecutor(probes.AT_ONCE) as pool:
        chosen = list(pool.map(choose, nodes))
    for entry, driver in zip(nodes, chosen, strict=True):
        if driver == "":
            driver = "redfish"
            order.notes.append(
                f"{entry.place}: Its BMC does not answer from here, so Redfish is assumed. "
                "For IPMI, give --driver ipmi."
            )
        problem = driver if isinstance(driver, Invalid) else _complete(entry, driver, logins)
        if problem:
            order.drop(entry, problem)


def _driver(entry: Entry, default: str | None, conf: Config, requester: Requester) -> str | None:
    """Empty if its BMC would have to tell, and does not."""
    info: JsonObject = entry.body.get("driver_info", {})
    for key in (f"{kind}_address" for kind in ("bmc", *_DRIVERS)):
        if is_range(str(info.get(key))):
            one_address(str(info[key]))
    if known := entry.body.get("driver") or (entry.stored or {}).get("driver") or default:
        return str(known)
    named = [driver for driver in _DRIVERS if f"{driver}_address" in info]
    if named or "bmc_address" not in info:
        return next(iter(named), None)
    address = one_address(str(info["bmc_address"]))
    if address.scheme:
        return "ipmi" if address.scheme == "ipmi" else "redfish"
    if requester.refusal(address):
        return ""
    answer = probes.probe(address, conf, verify=False)
    if answer.problem:
        raise Invalid(answer.problem)
    return answer.driver or ""


def _complete(entry: Entry, driver: str | None, logins: BmcLogin) -> str | None:
    """Returns what is wrong."""
    info: JsonObject = dict(entry.body.get("driver_info", {}))
    if driver:
        entry.body["driver"] = entry.body.get("driver") or driver
        driver = protocol_of(driver)
    if entry.needs_bmc and not entry.stored and driver in (None, *_DRIVERS) and not info:
        return "It names no BMC."
    if driver not in _DRIVERS:
        generic = any(f"bmc_{part}" in info for part in _LOGIN)
        if generic and not driver:
            return "It has no BMC address."
        return "The bmc_ columns need the driver redfish or ipmi." if generic else None
    for part in _LOGIN:
        generic_key, own = f"bmc_{part}", f"{driver}_{part}"
        if generic_key in info and own in info:
            return f"Both {generic_key} and {own} are filled in."
        # Some vendors call the whole BMC "IPMI".
        for key in (generic_key, f"ipmi_{part}") if entry.needs_bmc else (generic_key,):
            if key in info and own not in info:
                info[own] = info.pop(key)
    if completed := logins.completed(driver, info):
        entry.body["driver_info"] = completed
    entry.body = logins.fields | entry.body
    return None
