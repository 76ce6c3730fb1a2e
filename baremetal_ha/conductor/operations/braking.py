"""Decides, in a request's own transaction, whether a deployed node may lose its disks now."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial
from typing import Final

from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.conductor.operations.endings import OF_ONE_INSTANCE, RESCUE_SECRETS
from baremetal_ha.conf import Config
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import alarms
from baremetal_ha.db.queries.brake import HELD_ERASURES, site_brake, store
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.drivers.registry import Driver
from baremetal_ha.model.alarm import Alarm, AlarmKind
from baremetal_ha.model.brake import Brake, Braked, HeldErasure
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.states import State, Verb
from baremetal_ha.outbound import authors

# In these states, the request that began the deployment has given up the old data already.
_NOT_DEPLOYED: Final = (State.DEPLOY_WAIT, State.DEPLOY_FAILED)
_OVERWRITING_STEPS: Final = ("erase", "write_image", "burnin_disk")
_NOTES_KEPT: Final = {*OF_ONE_INSTANCE, authors.BY_PROJECT} - {"automatic_lessee"}
_NOT_KEPT: Final = {"configdrive", *RESCUE_SECRETS}


def destroys(tx: Tx, node: Node, verb: Verb, steps: Sequence[JsonObject] | None) -> bool:
    """Whether the request would cost the disks of a deployed node."""
    if verb in (Verb.DELETED, Verb.REBUILD):
        return node.provision_state not in _NOT_DEPLOYED
    if verb is Verb.SERVICE:
        return any(map(overwrites, steps or ()))
    # Otherwise aborting a held erasure and providing the node would bypass the brake.
    return verb in (Verb.PROVIDE, Verb.CLEAN) and is_held(tx, node)


def overwrites(step: JsonObject) -> bool:
    return bool(step["interface"] == "raid" or step["step"].startswith(_OVERWRITING_STEPS))


def is_held(tx: Tx, node: Node) -> bool:
    return bool(HELD_ERASURES.count(tx, node_uuid=node.uuid))


def counted(tx: Tx, conf: Config, brake: Brake) -> JsonObject:
    """The entries of `brake.passed` that still count."""
    since = tx.now - timedelta(seconds=conf.conductor.destruction_period)
    recent = {
        uuid: entry
        for uuid, entry in brake.passed.items()
        if datetime.fromisoformat(entry["at"]) > since
    }
    # API test suites go through dozens of fake nodes, and delete each. Deleting a real one
    # makes no room, or a loop of undeploy and delete would never be stopped.
    fakes = [uuid for uuid, entry in recent.items() if entry["fake"]]
    gone = set(fakes) - {node.uuid for node in NODES.select(tx, uuid=fakes)} if fakes else set()
    return {uuid: entry for uuid, entry in recent.items() if uuid not in gone}


def let_pass(tx: Tx, conf: Config, driver: Driver) -> bool:
    """Count the node and return True, unless the brake is applied or the limit is reached."""
    node, brake, limit = driver.node, site_brake(tx), conf.conductor.destruction_limit
    if limit:
        passed = counted(tx, conf, brake)
        if brake.applied_at:
            return False
        if brake.allowance_at(tx.now):
            store(tx, brake, allowance=brake.allowance - 1)
        elif node.uuid in passed or len(passed) < limit:
            entry = {"at": tx.now.isoformat(), "fake": not driver.deploy.has_disks}
            store(tx, brake, passed=passed | {node.uuid: entry})
        else:
            return False
    HELD_ERASURES.delete_where(tx, node_uuid=node.uuid)
    return True


def hold_erasure(tx: Tx, conf: Config, node: Node) -> None:
    """Have the cleaning that follows the node's tear-down wait for an operator."""
    _apply(conf, tx)
    noted = node.driver_internal_info.items()
    instance = {
        "instance_info": {k: v for k, v in node.instance_info.items() if k not in _NOT_KEPT},
        "driver_internal_info": {k: v for k, v in noted if k in _NOTES_KEPT},
    }
    HELD_ERASURES.delete_where(tx, node_uuid=node.uuid)
    HELD_ERASURES.insert(
        tx,
        HeldErasure(
            node_uuid=node.uuid,
            instance_uuid=node.instance_uuid,
            instance_name=node.instance_name,
            instance=instance,
        ),
    )


def refusal(conf: Config, node: Node, verb: Verb) -> Braked:
    return Braked(
        f'Node {node.label} cannot take "{verb}", and is untouched: the brake on destruction is '
        f"applied, because {_cause(conf)}. If that was meant, an operator can run "
        '"baremetal-ha brake release --allow N", with N the number of nodes still to go. '
        "Then repeat the request for those."
    )


@contextmanager
def applied_on_refusal(runtime: Runtime) -> Iterator[None]:
    """Applies the brake after a refused request, whose own transaction was rolled back."""
    try:
        yield
    except Braked:
        runtime.db.write(partial(_apply_unless_released, runtime.conf))
        raise


def _apply_unless_released(conf: Config, tx: Tx) -> None:
    brake = site_brake(tx)
    if brake.applied_at or len(counted(tx, conf, brake)) >= conf.conductor.destruction_limit:
        _apply(conf, tx)


def _apply(conf: Config, tx: Tx) -> None:
    brake = site_brake(tx)
    store(tx, brake, applied_at=brake.applied_at or tx.now)
    message = (
        f"No deployed node is erased or rebuilt, because {_cause(conf)}. See "
        '"baremetal-ha brake show". If that was meant, run "baremetal-ha brake release".'
    )
    alarms.raise_alarm(tx, Alarm(kind=AlarmKind.DESTRUCTION, message=message))


def _cause(conf: Config) -> str:
    limit, seconds = conf.conductor.destruction_limit, conf.conductor.destruction_period
    period = f"{seconds // 60} minutes" if seconds > 60 and not seconds % 60 else f"{seconds} s"
    return f"more than {limit} deployed nodes were to lose their disks within {period}"
