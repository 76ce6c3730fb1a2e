"""What the audit keeps of each table.

A table of records that have a UUID needs no rule here: all its columns but its times are audited.
Any other table is left out, unless it has one.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Final

import sqlalchemy as sa

from baremetal_ha.db.audit.values import change, differences
from baremetal_ha.model.audit import Action, Area
from baremetal_ha.model.json import JsonObject

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Step:
    """What one transaction did to one row. A row that does not exist is empty."""

    before: Row
    after: Row
    by_service: bool

    def changed(self, name: str) -> bool:
        old, new = self.before.get(name), self.after.get(name)
        # Python holds 1 and True equal, but JSON does not.
        return old is not new and (old != new or (type(new) is dict and repr(old) != repr(new)))


@dataclass(frozen=True, kw_only=True)
class Rule:
    # What to call its object, if not what its queries call it.
    noun: Callable[[Row], str] | None = None
    # The columns that hold its object's UUID and name.
    uuid: str = "uuid"
    name: str = "name"
    # Its changes are those of the node that it names.
    of_node: bool = False
    # The API of its object, if its columns do not show that.
    area: Area | None = None
    # The columns to audit, if not all but `bookkeeping`.
    only: Collection[str] | None = None
    bookkeeping: Collection[str] = ()
    # By column. Any other change is a `default`.
    actions: Mapping[str, Action] = field(default_factory=dict)
    default: Action = Action.UPDATE
    # Whether a new row, and a deleted one, get an entry.
    creation: bool = True
    deletion: bool = True
    # Says whether a change of this column is too small a step to keep.
    trivial: Callable[[Step, str], bool] = lambda step, name: False
    # Changes that no column shows as they should be told.
    derived: Callable[[Step], Iterator[tuple[Action, JsonObject]]] = lambda step: iter(())
    # Columns whose new text says why, and what to say when nothing else does.
    reasons: Collection[str] = ()
    usual_reason: Callable[[Step, Action], str | None] = lambda step, action: None
    # The column of a new row that gives the reason for the rest of its transaction.
    explains: str | None = None


def _between_waits(step: Step, name: str) -> bool:
    """An operation goes in and out of its wait state many times."""
    if name != "provision_state" or step.changed("target_provision_state"):
        return False
    return all(
        str(row[name]).endswith(("ing", "wait", "back")) for row in (step.before, step.after)
    )


def _unasked(step: Step, action: Action) -> str | None:
    if action is not Action.POWER:
        return None
    if step.before["target_power_state"]:
        return "The BMC confirms the change that was asked for."
    if step.before["reservation"] and step.before["target_provision_state"]:
        return f"The BMC reports it during the work in state {step.before['provision_state']}."
    return "The BMC reports it."


def _requests(step: Step) -> Iterator[tuple[Action, JsonObject]]:
    operation = step.after
    if step.before:
        if step.before["owner"] and operation.get("owner") and step.changed("owner"):
            yield Action.PROVISION, change("taken_over", False, True)
        elif operation and step.changed("aborted"):
            yield Action.PROVISION, change("request", None, "abort")
        elif operation and step.before["phase"] == "held" and step.changed("phase"):
            yield Action.PROVISION, change("request", None, "unhold")
    elif operation["provisions"]:
        request = operation["request"]
        yield Action.PROVISION, change("request", None, request.get("verb") or operation["kind"])
        if steps := request.get("steps"):
            yield Action.PROVISION, change("steps", None, _labels(steps))
    else:
        for call in operation["steps"][:1]:
            if call.step == "set_power":
                yield Action.POWER, change("request", None, call.args["target"])
            elif call.step == "set_boot_setting":
                yield Action.COMMAND, change(call.args["name"], None, call.args["value"])
            else:
                yield Action.COMMAND, change("request", None, call.step)


def _labels(steps: list[JsonObject] | None) -> list[str] | None:
    return [f"{step['interface']}.{step['step']}" for step in steps] if steps else None


def _steps(step: Step) -> Iterator[tuple[Action, JsonObject]]:
    """A step's arguments may hold any secret."""
    if step.changed("steps"):
        old, new = (_labels(row.get("steps")) for row in (step.before, step.after))
        yield Action.UPDATE, change("steps", old, new)


def _reading(prefix: str, key: str, value: str) -> Rule:
    """For what is read from the hardware. Its first reading is no change."""

    def derived(step: Step) -> Iterator[tuple[Action, JsonObject]]:
        if step.before and step.after and step.changed(value):
            name = f"{prefix}.{step.after[key]}"
            old, new = ({name: row[value]} for row in (step.before, step.after))
            for each in differences(prefix, old, new, encrypted=False):
                yield Action.UPDATE, each | {"field": name}

    return Rule(of_node=True, only=(), creation=False, deletion=False, derived=derived)


def _under_way(step: Step, name: str) -> bool:
    return step.by_service and name == "status" and step.after[name] in _NOT_ENDED


_NOT_ENDED: Final = ("running", "error", "pending", "ongoing")
_MAINTENANCE: Final = ("maintenance", "maintenance_reason", "fault")
_TEMPLATES: Final = Rule(bookkeeping=("steps",), derived=_steps)

RULES: Final[dict[str, Rule]] = {
    "nodes": Rule(
        bookkeeping=(
            *("driver_internal_info", "reservation", "conductor_affinity", "identity_unchecked"),
            *("clean_step", "deploy_step", "service_step", "last_error"),
            *("target_power_state", "target_provision_state"),
        ),
        actions={
            "power_state": Action.POWER,
            "provision_state": Action.PROVISION,
            "held_by": Action.FENCE,
            **dict.fromkeys(_MAINTENANCE, Action.MAINTENANCE),
        },
        trivial=_between_waits,
        reasons=("maintenance_reason", "protected_reason", "retired_reason", "last_error"),
        usual_reason=_unasked,
    ),
    "operations": Rule(of_node=True, only=(), creation=False, deletion=False, derived=_requests),
    "guards": Rule(
        of_node=True,
        only=("fenced_through",),
        default=Action.FENCE,
        creation=False,
        deletion=False,
        usual_reason=lambda step, _: (
            "It is proved off." if step.after.get("fenced_through") else "The proof has lapsed."
        ),
    ),
    "bios_settings": _reading("bios", "name", "value"),
    "firmware_components": _reading("firmware", "component", "current_version"),
    "baselines": Rule(name="model"),
    # An erasure is its own record.
    "erasures": Rule(only=(), creation=False, deletion=False),
    "node_history": Rule(explains="event", deletion=False),
    "ports": Rule(name="address"),
    "allocations": Rule(bookkeeping=("attempts", "last_error"), reasons=("last_error",)),
    "deploy_templates": _TEMPLATES,
    "runbooks": _TEMPLATES,
    "brakes": Rule(
        only=("applied_at", "allowance"),
        creation=False,
        trivial=lambda step, name: step.by_service and name == "allowance",
    ),
    "hosts": Rule(
        bookkeeping=(
            *("noticed", "claimed_by", "dumping_for", "absence", "in_outage"),
            *("link_contradicted", "storage_seen"),
        ),
        actions=dict.fromkeys(("on_maintenance", "maintenance_cause"), Action.MAINTENANCE),
        reasons=("link_suspended",),
    ),
    "monitors": Rule(only=("secrets", "state", "facts"), area=Area.INSTANCE_HA),
    "segments": Rule(area=Area.INSTANCE_HA),
    "work": Rule(
        noun=lambda row: "job" if row.get("kind") else "recovery",
        name="host_name",
        only=("kind", "type", "status", "forced", "confirmed_by", "approved_by", "cancelled_by"),
        default=Action.RECOVERY,
        deletion=False,
        trivial=_under_way,
        reasons=("message",),
    ),
    "moves": Rule(
        noun=lambda row: "server",
        uuid="instance_uuid",
        name="instance_name",
        only=("status", "rebuild"),
        default=Action.RECOVERY,
        creation=False,
        deletion=False,
        trivial=_under_way,
        reasons=("message",),
    ),
    "server_outages": Rule(only=(), creation=False, deletion=False),
    "members": Rule(
        noun=lambda row: str(row["role"]),
        only=("died_at",),
        creation=False,
        deletion=False,
        usual_reason=lambda step, _: "Its lease ran out, so its work is taken over.",
    ),
    "timeline": Rule(explains="message", deletion=False),
    # An alarm is its own record. Only its dismissal is somebody's doing.
    "alarms": Rule(
        name="kind",
        only=("cleared_at",),
        creation=False,
        deletion=False,
        trivial=lambda step, _: step.by_service,
    ),
}


def rule_for(table: sa.Table) -> Rule | None:
    if table.name == "audit":
        return None
    return RULES.get(table.name, Rule() if "uuid" in table.c else None)
