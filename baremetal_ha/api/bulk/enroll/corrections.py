"""How the files differ from what is enrolled. What a file leaves out stays as it is."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Final

from baremetal_ha.api.bulk.client import ApiClient, Refused, at_rest, label
from baremetal_ha.api.bulk.enroll.bmcs import Bmc, bmc_of, protocol_of
from baremetal_ha.api.bulk.enroll.checks import FORMS, VERSION
from baremetal_ha.api.bulk.enroll.enrolled import Enrolled
from baremetal_ha.api.bulk.enroll.entries import Entry, Kind, Order
from baremetal_ha.model.capabilities import format_capabilities, parse_capabilities
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.masking import MASK, mask_instance_info
from baremetal_ha.model.node import ROTATED_AT

_MAPPINGS: Final = ("driver_info", "properties", "extra", "instance_info")
# Only a new node can be given these.
_AT_CREATION: Final = ("uuid", "boot_mode", "secure_boot", "console_enabled")
_WHERE: Final = ("redfish_address", "ipmi_address", "ipmi_port")
_PASSWORDS: Final = (("driver_info", "redfish_password"), ("driver_info", "ipmi_password"))
_STAYS: Final = (
    "The file's password is passed over, and its rotated password stays. To replace that, use "
    "openstack baremetal node set --driver-info."
)


@dataclass(frozen=True)
class Change:
    path: tuple[str, ...]
    old: Any = field(repr=False)
    # None removes it.
    new: Any = field(repr=False)
    # False for a secret that the caller may neither read nor have compared.
    certain: bool = True

    @property
    def operation(self) -> JsonObject:
        path = "".join(f"/{part.replace('~', '~0').replace('/', '~1')}" for part in self.path)
        if self.new is None:
            return {"op": "remove", "path": path}
        return {"op": "add", "path": path, "value": self.new}

    def __str__(self) -> str:
        old, new = (self._shown(value) for value in (self.old, self.new))
        told = f"{old} -> {new}"
        if old == new:
            told = "another secret" if self.certain else "a secret that cannot be compared"
        return f"{'.'.join(self.path)}: {told}"

    def _shown(self, value: Any) -> str:
        masked = mask_instance_info({self.path[-1]: value})[self.path[-1]]
        if value is None:
            return "(none)"
        return masked if isinstance(masked, str) else json.dumps(masked)


@dataclass
class Correction:
    """Of one stored record, or a part that a stored node lacks."""

    entry: Entry
    changes: list[Change]
    other_bmc: bool = False

    @property
    def subject(self) -> str:
        entry = self.entry
        whole = (entry.node or entry).stored or entry.body
        if entry.node in (None, entry):
            return label(whole)
        part = entry.stored or entry.body
        return f"{label(whole)}, {entry.kind.noun} {part.get('address') or label(part)}"

    @property
    def lines(self) -> list[str]:
        return [f"{self.subject}: {change}" for change in self.changes] or [f"{self.subject}: new"]

    def apply(self, api: ApiClient) -> None:
        kind, uuid = self.entry.kind, self.entry.body["uuid"]
        if patch := [change.operation for change in self.changes if change.path != ("traits",)]:
            new_driver = any(change.path == ("driver",) for change in self.changes)
            query = {"reset_interfaces": "true"} if new_driver else None
            api.call("PATCH", kind, uuid, body=patch, query=query)
        if len(patch) < len(self.changes):
            api.call("PUT", kind, uuid, "traits", body={"traits": self.entry.traits})


class Comparison:
    def __init__(self, api: ApiClient, order: Order, enrolled: Enrolled) -> None:
        self._api, self._order, self._enrolled = api, order, enrolled

    def corrections(self) -> list[Correction]:
        found: list[Correction] = []
        for entry in self._order.entries:
            if entry.stored:
                # The checks name a value that cannot be read.
                with suppress(Invalid):
                    found += filter(None, [self._correction(entry, entry.stored)])
            elif entry.node and entry.node.stored:
                found.append(Correction(entry, []))
        return found

    def check_editable(self, corrections: list[Correction]) -> None:
        for node in dict.fromkeys(filter(None, (each.entry.node for each in corrections))):
            if node.stored and not at_rest(node.stored):
                busy = f"It is in state {node.stored['provision_state']}. Wait for that to end."
                self._order.complain(node.place, busy)

    def _correction(self, entry: Entry, stored: JsonObject) -> Correction | None:
        parsed = FORMS[entry.kind].parse(entry.body, VERSION)
        values = {name: parsed[name] for name in entry.body if parsed.get(name) is not None}
        if named := self._enrolled.having(Kind.NODE, "name", values.get("parent_node")):
            values["parent_node"] = named[0]["uuid"]
        changes = list(_differences(values, stored))
        if entry.kind is not Kind.NODE:
            return Correction(entry, changes) if changes else None
        if isinstance(entry.traits, list) and entry.traits:
            wanted = sorted(set(map(str, entry.traits)))
            if wanted != sorted(stored["traits"]):
                changes.append(Change(("traits",), stored["traits"], wanted))
        old, new = self._bmc(stored), self._bmc(entry.merged(values))
        if old == new:
            changes = [each for each in changes if each.path[-1] not in _WHERE or not old]
        changes = self._without_equal_secrets(stored, changes)
        same = old and new and old.may_be(new)
        # A scan has logged in with its password.
        if ROTATED_AT in stored.get("driver_internal_info", ()) and not entry.scanned:
            changes = self._without_old_passwords(entry, changes)
        return Correction(entry, changes, other_bmc=bool(new) and not same) if changes else None

    def _bmc(self, node: JsonObject) -> Bmc | None:
        with suppress(Invalid):
            return bmc_of(node, self._enrolled.defaults)
        return None

    def _without_old_passwords(self, entry: Entry, changes: list[Change]) -> list[Change]:
        """A rotated password exists nowhere else, and a file still has the one before it."""
        losing = [each for each in changes if each.old and each.path in _PASSWORDS]
        if any(each.new is None for each in losing):
            self._order.complain(entry.place, "Its new driver would lose its rotated password.")
        elif losing:
            self._order.notes.append(f"{entry.place}: {_STAYS}")
        return [each for each in changes if each not in losing]

    def _without_equal_secrets(self, node: JsonObject, changes: list[Change]) -> list[Change]:
        hidden = [each for each in changes if MASK in json.dumps(each.old) and each.new is not None]
        asked = {each.path[1]: each.new for each in hidden if each.path[0] == "driver_info"}
        differing = self._differing(node, asked) if asked else None
        told = []
        for change in changes:
            if change not in hidden:
                told.append(change)
            elif differing is None or change.path[0] != "driver_info":
                told.append(Change(change.path, change.old, change.new, certain=False))
            elif change.path[1] in differing:
                told.append(change)
        return told

    def _differing(self, node: JsonObject, info: JsonObject) -> list[str] | None:
        path = ("nodes", node["uuid"], "driver_info", "comparison")
        try:
            return list(self._api.call("POST", *path, body={"driver_info": info})["differing"])
        except Refused as refusal:
            if refusal.status in (403, 404):
                return None
            raise


def _differences(values: JsonObject, stored: JsonObject) -> Iterator[Change]:
    for name, value in values.items():
        old = stored.get(name)
        if name in _MAPPINGS and isinstance(old, dict):
            for key, new in value.items():
                if key == "capabilities" and name == "properties":
                    # Inspection adds capabilities of its own.
                    had = parse_capabilities(old)
                    both = had | parse_capabilities(value)
                    new = old.get(key) if both == had else format_capabilities(both)
                if _text(new) != _text(old.get(key)):
                    yield Change((name, key), old.get(key), new)
        elif name not in _AT_CREATION and value != old:
            yield Change((name,), old, value)
    old_way = protocol_of(stored.get("driver", ""))
    if protocol_of(values.get("driver", old_way)) != old_way:
        # The old driver's password must not linger.
        for key, old in stored["driver_info"].items():
            if key.startswith(f"{old_way}_") and key not in values.get("driver_info", {}):
                yield Change(("driver_info", key), old, None)


def _text(value: Any) -> str:
    """A sheet has only text, so 623 and "623" are equal, as are false and "FALSE"."""
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    return text.lower() if text.lower() in ("true", "false") else text
