"""The tree of the Instance HA API. Its use cases share one Keystone session."""

from baremetal_ha.api.audit import AuditController
from baremetal_ha.api.health import SiteHealthController
from baremetal_ha.api.instance_ha import discovery, planned_work, protection, recoveries, reports
from baremetal_ha.api.instance_ha.capacity import CapacityController
from baremetal_ha.api.instance_ha.compute_hosts import ComputeHostsController
from baremetal_ha.api.instance_ha.hosts import HostsController
from baremetal_ha.api.instance_ha.monitors import MonitorKeysController, MonitorsController
from baremetal_ha.api.instance_ha.notifications import NotificationsController
from baremetal_ha.api.instance_ha.segments import SegmentsController
from baremetal_ha.api.monitoring.health import HealthController
from baremetal_ha.api.routing import Controller, Route, expose
from baremetal_ha.cloud.clients import Cloud
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.db.queries.recovery import JOBS, NOTIFICATIONS
from baremetal_ha.inventory.audit import Audit
from baremetal_ha.model.recovery import JobKind
from baremetal_ha.policy.enforcer import Policy
from baremetal_ha.recovery.jobs import Jobs
from baremetal_ha.recovery.monitors import Monitors
from baremetal_ha.recovery.notifications import Notifications
from baremetal_ha.recovery.planned_work import PlannedWork
from baremetal_ha.recovery.reporting.explanations import Explanations
from baremetal_ha.recovery.reporting.health import SiteHealth
from baremetal_ha.recovery.reporting.reports import Reports
from baremetal_ha.recovery.segments.compute_hosts import ComputeHosts
from baremetal_ha.recovery.segments.hosts import Hosts
from baremetal_ha.recovery.segments.protection import Protection
from baremetal_ha.recovery.segments.segments import Segments


class InstanceHaRoot(HealthController):
    index = expose("GET", public=True)(lambda self, call: discovery.versions(call))

    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        super().__init__(runtime)
        needs = runtime, policy, Cloud(runtime.conf)
        notifications, protected = Notifications(*needs), Protection(*needs)
        jobs, explanations = Jobs(*needs), Explanations(*needs)
        planned, downtime = PlannedWork(*needs), Reports(*needs)
        self.v1 = Controller(
            Route("GET", discovery.version, public=True),
            versions=Controller(
                _item=Controller(Route("GET", discovery.version)), _value="version_id"
            ),
            extensions=discovery.ExtensionsController(),
            segments=SegmentsController(
                Segments(*needs),
                hosts=HostsController(Hosts(*needs)),
                roll=planned_work.RollController(planned),
                capacity=CapacityController(Segments(*needs)),
            ),
            compute_hosts=ComputeHostsController(ComputeHosts(*needs)),
            notifications=NotificationsController(notifications),
            protection=protection.ProtectionController(protected),
            hosts=protection.ProtectedHostsController(
                protected,
                explanation=recoveries.explanation_of_host(explanations),
                drain=planned_work.DrainController(jobs, planned),
                release=planned_work.ReleaseController(jobs),
                power_on=protection.job_opener(jobs, JobKind.START, protection.FORCE),
                fence_test=protection.job_opener(jobs, JobKind.FENCE_TEST),
            ),
            monitors=MonitorsController(Monitors(*needs)),
            monitor_keys=MonitorKeysController(Monitors(*needs)),
            recoveries=recoveries.RecoveriesController(
                notifications, explanations, moves=reports.moves_of(downtime, NOTIFICATIONS)
            ),
            audit=AuditController(Audit(runtime, policy)),
            jobs=recoveries.JobsController(
                jobs,
                explanations,
                moves=reports.moves_of(downtime, JOBS),
                **planned_work.roll_orders(planned),
            ),
            health=SiteHealthController(SiteHealth(runtime, policy)),
            outages=reports.OutagesController(downtime),
            report=reports.ReportController(downtime),
            alarms=recoveries.AlarmsController(protected),
        )
