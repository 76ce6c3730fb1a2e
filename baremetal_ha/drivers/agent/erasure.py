"""Keeps the record of an erasing step: which disks the agent saw, and what it then reported."""

from dataclasses import replace
from typing import Any, Final

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.erasures import ERASURES
from baremetal_ha.drivers.agent.client import AgentClient, AgentRefused, AgentUnavailable
from baremetal_ha.drivers.agent.view import erase_settings
from baremetal_ha.drivers.steps import StepRun
from baremetal_ha.model.agent import VERSION
from baremetal_ha.model.erasure import Erasure
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.masking import mask_secrets

MOST_DISKS: Final = 1000
# An agent that cannot list its disks in so many tries still erases them.
LISTING_TRIES: Final = 3


def erases(run: StepRun) -> bool:
    """The agent's `erase_pstore` clears the kernel's crash logs, and no disk."""
    return run.call.step.startswith("erase") and run.call.step != "erase_pstore"


def note_start(run: StepRun, client: AgentClient) -> None:
    """Safe to repeat. The disks are listed now, since one may be swapped after an inspection."""
    if run.runtime.db.read(lambda tx: _stored(tx, run)):
        return
    inventory, problem = _inventory(run, client)
    node, request = run.node, run.operation.request
    listed, vendor = inventory.get("disks"), inventory.get("system_vendor")
    if not isinstance(listed, list):
        listed, problem = [], problem or "The agent's inventory has no list of disks."
    skipped = {key: node.properties[key] for key in {"skip_block_devices"} & node.properties.keys()}
    record = Erasure(
        node_uuid=node.uuid,
        node_name=node.name,
        instance_uuid=request.get("instance_uuid") or node.instance_uuid,
        system_serial=_text(vendor.get("serial_number")) if isinstance(vendor, dict) else None,
        operation_uuid=run.operation.uuid,
        position=run.operation.cursor,
        step=run.call.label,
        settings=mask_secrets(erase_settings(run.conf) | skipped | run.args),
        request_id=run.operation.request_id,
        agent_version=_text(node.driver_internal_info.get(VERSION)),
        disks=[_disk(each) for each in listed[:MOST_DISKS] if isinstance(each, dict)],
        disks_error=problem,
    )
    record = replace(record, **request.get("requested_by") or {})
    run.write(lambda tx: ERASURES.insert(tx, record))


def note_end(run: StepRun, result: Any = None, error: str | None = None) -> None:
    def store(tx: Tx) -> None:
        # A step that an earlier release began has no record.
        if (record := _stored(tx, run)) and record.ended_at is None:
            disks = _with_result(record.disks, result) if isinstance(result, dict) else record.disks
            ERASURES.update(tx, record, ended_at=tx.now, error=error, disks=disks)

    run.write(store)


def forget(run: StepRun) -> None:
    """For a step that the agent refused before it began."""
    run.write(lambda tx: ERASURES.delete_where(tx, **_key(run)))


def _key(run: StepRun) -> JsonObject:
    return {"operation_uuid": run.operation.uuid, "position": run.operation.cursor}


def _stored(tx: Tx, run: StepRun) -> Erasure | None:
    return ERASURES.find(tx, **_key(run))


def _inventory(run: StepRun, client: AgentClient) -> tuple[JsonObject, str | None]:
    try:
        return client.ask("poll.get_hardware_info"), None
    except AgentRefused as refusal:
        return {}, str(refusal)
    except AgentUnavailable as silence:
        tries = run.checkpoint.get("listings", 0) + 1
        if tries >= LISTING_TRIES:
            return {}, str(silence)
        run.save_checkpoint(run.checkpoint | {"listings": tries})
        raise


def _disk(listed: JsonObject) -> JsonObject:
    size = listed.get("size")
    texts = {key: _text(listed.get(key)) for key in ("name", "serial", "wwn", "model")}
    return texts | {"size": size if isinstance(size, int) else None, "in_result": None}


def _with_result(disks: list[JsonObject], result: JsonObject) -> list[JsonObject]:
    """`erase_devices` answers with the devices that it went over, by their names."""
    named = {name for name in result if name.startswith("/dev/")}
    if result and not named:
        return disks
    unlisted = sorted(named - {disk["name"] for disk in disks})[:MOST_DISKS]
    every = [*disks, *(_disk({"name": name}) for name in unlisted)]
    return [disk | {"in_result": disk["name"] in named} for disk in every]


def _text(value: object) -> str | None:
    return value.strip()[:255] or None if isinstance(value, str) else None
