"""Periodic work on records. Each is safe for several conductors to do at once."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Final

from baremetal_ha.cloud.neutron import Neutron
from baremetal_ha.cluster.workers import Periodics, survive
from baremetal_ha.conductor import identity, unknown_machines
from baremetal_ha.conductor.operations.kinds import KIND_OF_BUSY_STATE, KINDS
from baremetal_ha.conductor.operations.store import OperationStore
from baremetal_ha.conductor.tasks import NodeTasks
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import history
from baremetal_ha.db.queries.members import MEMBERS
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.operations import nodes_that_look_busy, nodes_without_operation
from baremetal_ha.drivers.network import ramdisk_ports
from baremetal_ha.events.metrics import send_own_metrics
from baremetal_ha.images.store import ImageStore
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Operation

LOG = logging.getLogger(__name__)

PRUNE_BATCH: Final = 1000


class Housekeeping:
    def __init__(self, tasks: NodeTasks) -> None:
        self._tasks = tasks
        self._db = tasks.drivers.context.runtime.db
        self._options = tasks.drivers.context.conf.conductor

    def add_to(self, periodics: Periodics) -> None:
        options = self._options
        for name, interval, task in (
            ("stuck states", options.check_provision_state_interval, self._reset_stuck_nodes),
            ("history pruning", options.node_history_cleanup_interval, self._prune_history),
            ("member clean-up", options.conductor_cleanup_interval, self._forget_members),
            ("image cache clean-up", options.cache_clean_up_interval, self._trim_image_cache),
        ):
            periodics.add(name, interval, task, at_start=True)
        periodics.add("duplicates", options.check_provision_state_interval, self._review_nodes)
        forget = partial(unknown_machines.forget_silent, self._db)
        periodics.add("unknown machines", options.check_provision_state_interval, forget)
        runtime = self._tasks.drivers.context.runtime
        if Neutron.configured(runtime.conf):
            sweep = partial(ramdisk_ports.sweep, runtime, self._tasks.membership.owns)
            periodics.add(
                "Neutron port clean-up", runtime.conf.neutron.port_cleanup_interval, sweep
            )
        runtime = self._tasks.drivers.context.runtime
        sensors = runtime.conf.sensor_data
        if sensors.send_sensor_data and sensors.enable_for_conductor:
            periodics.add("own metrics", sensors.interval, partial(send_own_metrics, runtime))

    def _reset_stuck_nodes(self) -> None:
        """An import or a restored backup can leave a node busy with no operation to resume."""
        for node in self._db.read(_stuck):
            if self._tasks.owns(node):
                reset = partial(self._db.write, partial(self._reset, node.uuid))
                survive(f"the reset of node {node.label}", reset)

    def _reset(self, node_uuid: str, tx: Tx) -> None:
        for node in _stuck(tx, uuid=node_uuid):
            node = NODES.update(tx, node, reservation=None, target_power_state=None)
            if kind := KIND_OF_BUSY_STATE.get(node.provision_state):
                store = OperationStore(tx, self._tasks.drivers, node, self._tasks.membership.name)
                target = node.target_provision_state
                lost = Operation(node_uuid=node.uuid, kind=kind, provisions=True, target=target)
                failure = f"{KINDS[kind].title} failed: there is no record of how far it had come."
                store.end(replace(store.begin(lost), failure=failure))

    def _review_nodes(self) -> None:
        if self._tasks.membership.owns("duplicates"):
            identity.review_stored_nodes(self._tasks.drivers)

    def _trim_image_cache(self) -> None:
        ImageStore(self._tasks.drivers.context.conf).cache.clean_up()

    def _prune_history(self) -> None:
        if not (self._options.node_history_max_entries and self._tasks.membership.owns("history")):
            return
        # Ranking the whole history takes long, so it is done once, and without the write lock.
        surplus = partial(
            history.surplus,
            max_entries=self._options.node_history_max_entries,
            minimum_days=self._options.node_history_minimum_days,
        )
        doomed = self._db.read(surplus)
        for start in range(0, len(doomed), PRUNE_BATCH):
            batch = doomed[start : start + PRUNE_BATCH]
            self._db.write(partial(history.HISTORY.delete_where, id=batch))

    def _forget_members(self) -> None:
        def forget(tx: Tx) -> None:
            cutoff = tx.now - timedelta(seconds=self._options.conductor_cleanup_timeout)
            for member in MEMBERS.select(tx, session=None):
                if member.renewed_at < cutoff:
                    MEMBERS.delete(tx, member)
                    LOG.info("Forgetting %s %s, gone for long", member.role, member.name)

        if self._tasks.membership.owns("members"):
            self._db.write(forget)


def _stuck(tx: Tx, **equal: str) -> Sequence[Node]:
    busy = nodes_that_look_busy(list(KIND_OF_BUSY_STATE))
    return NODES.select(tx, busy, nodes_without_operation(), **equal)
