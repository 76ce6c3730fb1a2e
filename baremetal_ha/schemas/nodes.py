"""Every field of a node."""

from dataclasses import replace
from typing import Any, Final

from baremetal_ha.model.capabilities import MAX_TRAITS
from baremetal_ha.model.masking import mask_instance_info, mask_secrets
from baremetal_ha.model.node import INTERFACE_KINDS, Node
from baremetal_ha.model.states import Fault, State
from baremetal_ha.schemas.fields import Field, Filter, Write
from baremetal_ha.schemas.node_values import NETWORK_DATA, ConductorGroup, Properties
from baremetal_ha.schemas.records import TIMESTAMPS, NodeIdent, NodeName, Trait, links_to
from baremetal_ha.schemas.types import (
    Bool,
    Choice,
    JsonObject,
    Links,
    ListOf,
    Nullable,
    Text,
    Timestamp,
    Type,
    Uuid,
)

_TEXT: Final = Nullable(Text())
_PROSE: Final = Nullable(Text(4096))
_UUID: Final = Nullable(Uuid())
_TIME: Final = Nullable(Timestamp())
_OBJECT: Final = JsonObject()
_EQUALS: Final = Filter.EQUALS

_INTERFACE_MINORS: Final = {"network": 20, "storage": 33, "rescue": 38, "bios": 40, "firmware": 86}
INTERFACE_SINCE: Final = {kind: (1, _INTERFACE_MINORS.get(kind, 31)) for kind in INTERFACE_KINDS}


def _shown(name: str, type_: Type, minor: int = 0, **options: Any) -> Field:
    return Field(name, type_, since=(1, minor), **options)


def _guarded(name: str, type_: Type, minor: int = 0, **options: Any) -> Field:
    return _shown(name, type_, minor, read_policy=f"baremetal:node:get:{name}", **options)


def _edited(name: str, type_: Type, minor: int = 0, rule: str = "update", **options: Any) -> Field:
    field = _shown(name, type_, minor, write_policy=f"baremetal:node:{rule}", **options)
    return replace(field, write=options.get("write", Write.ALWAYS))


def _state_as_the_version_knows_it(node: Node, call: Any) -> State | None:
    if node.provision_state is State.AVAILABLE and call.version < (1, 2):
        return None
    if node.provision_state is State.INSPECT_WAIT and call.version < (1, 39):
        return State.INSPECTING
    return node.provision_state


# fmt: off
NODE_FIELDS: Final = (
    _shown("uuid", _UUID, write=Write.ON_CREATE, brief=True),
    _edited("name", Nullable(NodeName()), 5, "update:name", brief=True),
    _edited("description", _PROSE, 51),
    _edited("extra", _OBJECT, 0, "update_extra"),
    _edited("properties", Properties(), 0, "update:properties"),
    _edited("resource_class", Nullable(Text(80)), 21, filter=_EQUALS),
    _shown("traits", ListOf(Trait(), max_items=MAX_TRAITS), 37),
    _edited("network_data", NETWORK_DATA, 66, "update:network_data"),
    *TIMESTAMPS,

    _edited("owner", _TEXT, 50, "update:owner", filter=_EQUALS),
    _edited("lessee", _TEXT, 65, "update:lessee", filter=_EQUALS),
    _edited("chassis_uuid", _UUID, 0, "update:chassis_uuid", filter=_EQUALS),
    _edited("parent_node", Nullable(NodeIdent()), 83, "update:parent_node", filter=_EQUALS),
    _edited("shard", _TEXT, 82, "update:shard", filter=Filter.ANY_OF),
    _edited("conductor_group", ConductorGroup(), 46, "update:conductor_group", default="",
            filter=_EQUALS),

    _edited("driver", Text(min_length=1), 0, "update:driver_interfaces", required=True,
            filter=_EQUALS, filter_since=(1, 16)),
    *(_edited(f"{kind}_interface", _TEXT, minor, "update:driver_interfaces")
      for kind, (_, minor) in INTERFACE_SINCE.items()),
    _edited("driver_info", _OBJECT, 0, "update:driver_info", secret=mask_secrets,
            read_policy="baremetal:node:get:driver_info", reveal_policy="show_password"),
    _guarded("driver_internal_info", _OBJECT, 3, secret=mask_secrets,
             reveal_policy="show_password"),

    _edited("instance_uuid", _UUID, 0, "update:instance_uuid", brief=True, filter=_EQUALS),
    _edited("instance_name", Nullable(Text(min_length=1)), 104, "update_instance_info",
            filter=_EQUALS),
    _edited("instance_info", _OBJECT, 0, "update_instance_info", secret=mask_instance_info,
            reveal_policy="show_instance_secrets",
            size_limits=("max_json_body_size", "max_json_body_size_provision")),
    _shown("allocation_uuid", _UUID, 52, sorts=False),

    _shown("provision_state", Nullable(Choice(*State)), read=_state_as_the_version_knows_it,
           brief=True, filter=_EQUALS, filter_since=(1, 9)),
    _shown("target_provision_state", _TEXT),
    _shown("provision_updated_at", _TIME),
    _shown("power_state", _TEXT, brief=True),
    _shown("target_power_state", _TEXT),
    _guarded("last_error", _PROSE),
    _guarded("reservation", _TEXT),
    _shown("clean_step", _OBJECT, 7, secret=mask_secrets),
    _shown("deploy_step", _OBJECT, 44, secret=mask_secrets),
    _shown("service_step", _OBJECT, 87, secret=mask_secrets),
    _shown("inspection_started_at", _TIME, 6),
    _shown("inspection_finished_at", _TIME, 6),

    _shown("raid_config", _OBJECT, 12),
    _shown("target_raid_config", _OBJECT, 12),
    _shown("boot_mode", Nullable(Text(16)), 75, write=Write.ON_CREATE),
    _shown("secure_boot", Nullable(Bool()), 75, write=Write.ON_CREATE),
    _shown("console_enabled", Bool(), write=Write.ON_CREATE, default=False),
    _shown("health", _TEXT, 109),

    _edited("maintenance", Bool(), default=False, brief=True, filter=_EQUALS),
    _shown("maintenance_reason", _PROSE),
    _shown("fault", Nullable(Choice(*Fault)), 42, filter=_EQUALS),
    _edited("protected", Bool(), 48, write=Write.ON_UPDATE, default=False),
    _edited("protected_reason", _PROSE, 48, write=Write.ON_UPDATE),
    _edited("retired", Bool(), 61, "update:retired", default=False, filter=_EQUALS),
    _edited("retired_reason", _PROSE, 61, "update:retired"),
    _edited("automated_clean", Nullable(Bool()), 47),
    _edited("disable_power_off", Bool(), 95, "update:disable_power_off", default=False),

    *(_shown(name, Links(), minor, read=links_to("nodes", name))
      for name, minor in (("ports", 0), ("states", 14), ("portgroups", 24), ("volume", 32))),
)
# fmt: on
