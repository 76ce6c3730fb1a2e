"""Attaches a node's volume targets in Cinder, from deployment to tear-down."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Final

from baremetal_ha.cloud.cinder import Attachment, Cinder
from baremetal_ha.cloud.errors import CloudUnavailable
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.nodes import VOLUME_CONNECTORS, VOLUME_TARGETS
from baremetal_ha.drivers.steps import Step, StepRun
from baremetal_ha.drivers.storage.external import ExternalStorage
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Operation
from baremetal_ha.model.port import Port
from baremetal_ha.model.steps import Done, Kind, Resume, StepCall, StepResult, Waiting
from baremetal_ha.model.volume import VolumeConnector, VolumeTarget

LOG = logging.getLogger(__name__)

_CONNECTORS_OF_TYPE: Final = {"iscsi": ("iqn",), "fibre_channel": ("wwpn", "wwnn")}


def attach_volumes(task: NodeTask) -> None:
    """Our attachments are in the node's name, so they can be found whatever was saved."""
    node, cinder, read = task.node, Cinder.of(task.conf), task.runtime.db.read
    targets = read(partial(VOLUME_TARGETS.select, node_uuid=node.uuid))
    by_nova = {each.volume_id for each in _of_instance(cinder, node)}
    own = {}
    for listed in cinder.attachments(node.uuid):
        wanted = any(target.volume_id == listed.volume_id for target in targets)
        found = cinder.attachment(listed.id)
        if wanted and found.connection and found.volume_id not in own:
            own[found.volume_id] = found
        else:
            task.check_lease()
            cinder.detach(found)
    connector = _connector(node, read(partial(VOLUME_CONNECTORS.select, node_uuid=node.uuid)))
    for target in (target for target in targets if target.volume_id not in by_nova):
        task.check_lease()
        attachment = own.get(target.volume_id) or cinder.attach(
            target.volume_id, node.uuid, connector
        )
        task.write(partial(_store, target, attachment))
        if attachment.status != "attached":
            task.check_lease()
            cinder.complete(attachment)


def detach_volumes(task: NodeTask) -> None:
    cinder = Cinder.of(task.conf)
    for attachment in (*cinder.attachments(task.node.uuid), *_of_instance(cinder, task.node)):
        task.check_lease()
        cinder.detach(attachment)


def _of_instance(cinder: Cinder, node: Node) -> list[Attachment]:
    """Those that Nova, or Ironic before an import, made for the node's own targets."""
    return cinder.attachments(node.instance_uuid) if node.instance_uuid else []


def _connector(node: Node, connectors: Sequence[VolumeConnector]) -> JsonObject:
    def of_type(kind: str) -> list[str]:
        return [each.connector_id for each in connectors if each.type == kind]

    described = {
        "host": node.uuid,
        "initiator": next(iter(of_type("iqn")), None),
        "ip": next(iter(of_type("ip")), None),
        "wwpns": of_type("wwpn"),
        "wwnns": of_type("wwnn"),
        "multipath": len(connectors) > 1,
    }
    return {name: value for name, value in described.items() if value}


def _store(target: VolumeTarget, attachment: Attachment, tx: Tx) -> None:
    for stored in VOLUME_TARGETS.select(tx, id=target.id):
        VOLUME_TARGETS.update(tx, stored, properties=attachment.connection)


class AttachVolumes(Step):
    name = "attach_volumes"
    resume = Resume.REPEAT

    def start(self, run: StepRun) -> StepResult:
        try:
            self.act(run)
        except CloudUnavailable as error:
            pause, patience = run.conf.cinder.action_retry_interval, run.conf.cinder.wait_timeout
            return Waiting(
                None, pause, patience, f"Cinder ({str(error).rstrip('.')})", reserved=True
            )
        return Done()

    def act(self, run: StepRun) -> None:
        attach_volumes(run)


class DetachVolumes(AttachVolumes):
    name = "detach_volumes"

    def act(self, run: StepRun) -> None:
        detach_volumes(run)


class CinderStorage(ExternalStorage):
    def validate(self, node: Node, ports: Sequence[Port], kind: Kind) -> None:
        Cinder.require(self.context.conf, f"The cinder interface of node {node.label}")

    def validate_volumes(
        self, node: Node, connectors: Sequence[VolumeConnector], targets: Sequence[VolumeTarget]
    ) -> None:
        super().validate_volumes(node, connectors, targets)
        for target in targets:
            if target.volume_type not in _CONNECTORS_OF_TYPE:
                raise Invalid(f"Volume target {target.uuid} is not of type iscsi or fibre_channel.")
            for needed in _CONNECTORS_OF_TYPE[target.volume_type]:
                if all(connector.type != needed for connector in connectors):
                    raise Invalid(
                        f"Node {node.label} needs a volume connector of type {needed} to reach "
                        f"volume {target.volume_id}."
                    )

    def check_properties(self, targets: Sequence[VolumeTarget]) -> None:
        """Cinder supplies them when it attaches the volumes."""

    def steps(self) -> Sequence[Step]:
        return (AttachVolumes(), DetachVolumes())

    def before(self, node: Node, operation: Operation) -> Sequence[StepCall]:
        step = {Kind.DEPLOY: AttachVolumes, Kind.TEAR_DOWN: DetachVolumes}.get(operation.kind)
        return [StepCall("storage", step.name)] if step else []

    def on_failure(self, node: Node, operation: Operation) -> Sequence[StepCall]:
        # Even a machine that cannot be powered off must lose its last tenant's volumes.
        detach = StepCall("storage", DetachVolumes.name)
        skipped = detach not in operation.so_far
        return [detach] if operation.kind is Kind.TEAR_DOWN and skipped else []

    def before_power_on(self, task: NodeTask) -> None:
        try:
            attach_volumes(task)
        except CloudUnavailable as error:
            # The volumes are most likely attached, and the machine does not need Cinder to boot.
            LOG.warning("Node %s: cannot check its volumes: %s", task.node.label, error)
