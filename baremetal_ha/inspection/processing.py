"""The step that runs the hooks and rules on a report, and stores the outcome."""

import logging
from dataclasses import replace
from functools import partial

from baremetal_ha.cluster.conductors import ConductorClient
from baremetal_ha.conf import Config
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.duplicates import readers_may_see
from baremetal_ha.db.queries.hardware import (
    INSPECTION_RULES,
    INVENTORIES,
    REPORTS,
    replace_inventory,
)
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.ports import PORTS
from baremetal_ha.drivers.agent.logs import store_logs
from baremetal_ha.drivers.interfaces.inspect import PROCESS_REPORT
from baremetal_ha.drivers.places import claim_machine
from baremetal_ha.drivers.steps import Step, StepRun
from baremetal_ha.inspection import editable, identity
from baremetal_ha.inspection.findings import Findings, InspectionFailed, as_json
from baremetal_ha.inspection.hooks.interfaces import mac_addresses
from baremetal_ha.inspection.hooks.loading import load_hooks, run_hooks
from baremetal_ha.inspection.rules.engine import apply_rules
from baremetal_ha.inspection.rules.rule_file import read_rules
from baremetal_ha.model.errors import ConfigurationError, Error
from baremetal_ha.model.inspection import InspectionReport
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.member import INTERFACE_FIELDS, choose_interfaces
from baremetal_ha.model.node import Node
from baremetal_ha.model.port import Port
from baremetal_ha.model.steps import Done, Resume, StepResult
from baremetal_ha.outbound import authors

LOG = logging.getLogger(__name__)


def check_settings(conf: Config) -> None:
    """Refuse to start with hooks or a rule file that would fail every inspection."""
    load_hooks(conf, conf.inspector.hooks)
    load_hooks(conf, conf.redfish.inspection_hooks)
    read_rules(conf.inspection_rules.built_in_rules)
    if conf.auto_discovery.enabled and not conf.auto_discovery.driver:
        raise ConfigurationError("[auto_discovery] enabled needs [auto_discovery] driver.")


class ProcessReport(Step):
    name = PROCESS_REPORT
    resume = Resume.REPEAT

    def start(self, run: StepRun) -> StepResult:
        db, conf = run.runtime.db, run.conf
        report = db.read(lambda tx: REPORTS.find(tx, operation_uuid=run.operation.uuid))
        if report is None:
            return Done()  # It went in the transaction that stored the outcome.
        logs = report.plugin_data.pop("logs", None)
        try:
            findings = db.read(lambda tx: _draft(tx, run, report))
            # Before any rule can act on a report that is of another node's machine.
            if refusal := run.write(lambda tx: identity.dispute(tx, run.node, findings.inventory)):
                raise InspectionFailed(refusal)
            run_hooks(load_hooks(conf, run.args["hooks"]), findings)
            from_file = read_rules(conf.inspection_rules.built_in_rules)
            apply_rules([*db.read(INSPECTION_RULES.select), *from_file], findings)
            run.write(lambda tx: _store(tx, run, findings))
        except Error:
            _keep_logs(run, logs, "always", "on_failure")
            raise
        _keep_logs(run, logs, "always")
        return Done()


def _draft(tx: Tx, run: StepRun, report: InspectionReport) -> Findings:
    uuid = run.node.uuid
    reported = PORTS.select(tx, address=mac_addresses(report.inventory))
    previous = INVENTORIES.find(tx, node_uuid=uuid)
    return Findings(
        run.conf,
        report.inventory,
        report.plugin_data,
        node=as_json(run.node),
        ports={port.address: as_json(port) for port in PORTS.select(tx, node_uuid=uuid)},
        taken_addresses={port.address for port in reported if port.node_uuid != uuid},
        previous_inventory=previous.inventory if previous else None,
    )


def _store(tx: Tx, run: StepRun, findings: Findings) -> None:
    node = NODES.get(tx, run.node.uuid)
    changes = editable.changes(editable.NODE_FIELDS, as_json(run.node), findings.node)
    if changes.keys() & {"driver", "conductor_group", *INTERFACE_FIELDS}:
        changes |= _interfaces(tx, run, replace(node, **changes), {*changes, *findings.assigned})
    # A rule may copy an address from the report, and a project can choose the ramdisk.
    by_project = bool(node.owner or node.lessee)
    noted = authors.signed(node, replace(node, **changes), by_project=by_project)
    stored = NODES.update(tx, node, **changes, driver_internal_info=noted)
    node = claim_machine(tx, run.drivers, node, stored, partial(readers_may_see, stored))
    identity.record(tx, node, findings.inventory)
    _store_ports(tx, node, findings.ports)
    replace_inventory(tx, node.uuid, findings.inventory, findings.plugin_data)
    REPORTS.delete_where(tx, operation_uuid=run.operation.uuid)


def _interfaces(tx: Tx, run: StepRun, node: Node, named: set[str]) -> JsonObject:
    """A new driver brings its own interfaces, but for the network's and those that rules name."""
    conductors = ConductorClient(run.runtime)
    owner = conductors.owner(tx, node)
    conductor = next(m for m in conductors.ring_cache.ring(tx).members if m.name == owner)
    if node.driver != run.node.driver:
        unset: JsonObject = dict.fromkeys({*INTERFACE_FIELDS} - {"network_interface", *named})
        node = replace(node, **unset)
    return choose_interfaces(node, conductor)


def _store_ports(tx: Tx, node: Node, drafts: dict[str, JsonObject]) -> None:
    stored = {port.address: port for port in PORTS.select(tx, node_uuid=node.uuid)}
    for address in stored.keys() - drafts.keys():
        PORTS.delete(tx, stored[address])
    for address, draft in drafts.items():
        port = stored.get(address) or Port(uuid=draft["uuid"], node_uuid=node.uuid, address=address)
        changes = editable.changes(editable.PORT_FIELDS, as_json(port), draft)
        if address in stored:
            PORTS.update(tx, port, **changes)
        else:
            PORTS.insert(tx, replace(port, **changes))


def _keep_logs(run: StepRun, packed: object, *settings: str) -> None:
    if isinstance(packed, str) and run.conf.agent.deploy_logs_collect in settings:
        try:
            store_logs(run, "inspect", packed)
        except (OSError, ValueError) as error:
            LOG.warning("Node %s: cannot keep the ramdisk's logs: %s", run.node.label, error)
