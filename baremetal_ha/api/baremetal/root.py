"""The tree of the Bare Metal API."""

import pecan

from baremetal_ha.api.audit import AuditController
from baremetal_ha.api.baremetal import (
    allocations,
    discovery,
    fleet,
    node_management,
    node_records,
    node_states,
    nodes,
    overview,
    ramdisk,
    templates,
    volumes,
)
from baremetal_ha.api.baremetal.baselines import BaselineController, NodeBaselineController
from baremetal_ha.api.baremetal.brake import BrakeController
from baremetal_ha.api.baremetal.chassis import chassis
from baremetal_ha.api.baremetal.deployment import DeploymentController
from baremetal_ha.api.baremetal.enrollment import EnrollmentController
from baremetal_ha.api.baremetal.erasures import ErasuresController
from baremetal_ha.api.baremetal.events import EventController
from baremetal_ha.api.baremetal.inspection_rules import inspection_rules
from baremetal_ha.api.baremetal.node_questions import (
    DriverInfoController,
    NodeExplanationController,
)
from baremetal_ha.api.baremetal.passwords import BmcPasswordController
from baremetal_ha.api.baremetal.ports import PortgroupsController, PortsController
from baremetal_ha.api.baremetal.ramdisk import ContinueInspectionController
from baremetal_ha.api.baremetal.vifs import VifsController
from baremetal_ha.api.bulk.inner_client import InnerClients
from baremetal_ha.api.health import SiteHealthController
from baremetal_ha.api.monitoring.health import HealthController
from baremetal_ha.api.monitoring.metrics import MetricsController
from baremetal_ha.api.routing import Controller, Route, expose
from baremetal_ha.cluster.conductors import ConductorClient
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.inventory.access import NodeAccess
from baremetal_ha.inventory.allocations import Allocations
from baremetal_ha.inventory.audit import Audit
from baremetal_ha.inventory.baselines import Baselines
from baremetal_ha.inventory.brake import DestructionBrake
from baremetal_ha.inventory.erasures import Erasures
from baremetal_ha.inventory.explanations import NodeExplanations
from baremetal_ha.inventory.fleet import Fleet
from baremetal_ha.inventory.heartbeats import AgentRequests
from baremetal_ha.inventory.inspection_reports import InspectionReports
from baremetal_ha.inventory.node_management import NodeManagement
from baremetal_ha.inventory.node_queries import NodeQueries
from baremetal_ha.inventory.node_states import NodeStates
from baremetal_ha.inventory.nodes import Nodes
from baremetal_ha.inventory.overview import Overview
from baremetal_ha.inventory.passwords import BmcPasswords
from baremetal_ha.inventory.ports import Portgroups, Ports
from baremetal_ha.inventory.records import ChassisRecords, InspectionRules
from baremetal_ha.inventory.templates import DeployTemplates, Runbooks
from baremetal_ha.inventory.vifs import Vifs
from baremetal_ha.inventory.volumes import VolumeConnectors, VolumeTargets
from baremetal_ha.policy.enforcer import Policy
from baremetal_ha.recovery.reporting.health import SiteHealth


class BareMetalRoot(HealthController):
    index = expose("GET", public=True)(lambda self, call: discovery.versions(call))

    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        super().__init__(runtime)
        self.metrics = MetricsController(runtime)
        self.v1 = V1Controller(runtime, policy)

    @pecan.expose()  # type: ignore[untyped-decorator]
    def _lookup(self, *path: str) -> tuple[Controller, tuple[str, ...]]:
        """A bookmark link leaves /v1 out."""
        return self.v1, path


class V1Controller(Controller):
    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        super().__init__(Route("GET", discovery.version, public=True))
        needs = runtime, policy
        queries, agents = NodeQueries(*needs), AgentRequests(runtime)
        members, glance = Fleet(*needs), Overview(*needs)
        self.ports = PortsController(Ports(*needs))
        self.portgroups = PortgroupsController(Portgroups(*needs), self.ports)
        self.volume = volumes.VolumeController(VolumeConnectors(*needs), VolumeTargets(*needs))
        self.nodes = self._nodes(queries, *needs)
        self.chassis = chassis(ChassisRecords(*needs), nodes.ChassisNodesController(queries))
        self.shards = nodes.ShardsController(queries)
        self.allocations = allocations.allocations(Allocations(*needs))
        self.deploy_templates = templates.deploy_templates(DeployTemplates(*needs))
        self.runbooks = templates.runbooks(Runbooks(*needs))
        self.inspection_rules = inspection_rules(InspectionRules(*needs))
        self.drivers = fleet.DriversController(members)
        self.conductors = fleet.ConductorsController(members)
        self.events = EventController()
        self.lookup = ramdisk.LookupController(agents)
        self.heartbeat = ramdisk.HeartbeatController(agents)
        self.continue_inspection = ContinueInspectionController(InspectionReports(runtime))
        self.health = SiteHealthController(SiteHealth(*needs))
        self.audit = AuditController(Audit(*needs))
        self.baseline = BaselineController(Baselines(*needs))
        self.erasures = ErasuresController(Erasures(*needs))
        self.enrollment = EnrollmentController(InnerClients())
        self.deployment = DeploymentController(NodeAccess(*needs), InnerClients())
        self.brake = BrakeController(DestructionBrake(*needs))
        self.fleet = overview.OverviewController(glance)
        self.members = overview.MembersController(glance)

    def _nodes(self, queries: NodeQueries, runtime: Runtime, policy: Policy) -> Controller:
        needs = runtime, policy
        records, access = Nodes(*needs), NodeAccess(*needs)
        states, bmc = NodeStates(*needs), NodeManagement(*needs)
        console = node_management.ConsoleController(bmc)
        node = nodes.NodeController(
            records,
            queries,
            states=node_states.StatesController(states, console),
            validate=node_states.ValidationController(states, by_query=False),
            management=node_management.ManagementController(bmc),
            vmedia=node_management.MediaController(bmc),
            vendor_passthru=node_management.node_passthru(bmc),
            history=node_records.HistoryController(queries),
            inventory=node_records.InventoryController(queries),
            bios=node_records.BiosController(queries),
            firmware=node_records.FirmwareController(queries),
            ports=self.ports.listed_by("node_uuid", (1, 1)),
            portgroups=self.portgroups.listed_by("node_uuid", (1, 24)),
            volume=volumes.NodeVolumeController(access, self.volume),
            vifs=VifsController(Vifs(*needs)),
            allocation=allocations.NodeAllocationController(Allocations(*needs)),
            explanation=NodeExplanationController(NodeExplanations(*needs)),
            driver_info=DriverInfoController(access, ConductorClient(runtime)),
            baseline=NodeBaselineController(Baselines(*needs)),
            bmc_password=BmcPasswordController(BmcPasswords(*needs)),
            forced=Controller(
                states=node_states.StateChangesController(states, forced=True),
                management=node_management.ForcedManagementController(bmc),
            ),
        )
        # Ironic answers at /nodes/states/console/NODE by accident, and Tempest relies on it.
        by_suffix = nodes.ByNodeController(_item=Controller(Route("GET", console.show)))
        return nodes.NodesController(
            records,
            queries,
            _item=node,
            validate=node_states.ValidationController(states, by_query=True),
            states=Controller(console=by_suffix),
        )
