"""Builds the controllers in one place, so that they share one Keystone session."""

from baremetal_ha.api.instance_ha.capacity import CapacityController
from baremetal_ha.api.instance_ha.discovery import DiscoveryController
from baremetal_ha.api.instance_ha.explanations import ExplanationsController
from baremetal_ha.api.instance_ha.hosts import HostsController
from baremetal_ha.api.instance_ha.notifications import NotificationsController
from baremetal_ha.api.instance_ha.protection import ProtectionController
from baremetal_ha.api.instance_ha.recoveries import RecoveriesController
from baremetal_ha.api.instance_ha.segments import SegmentsController
from baremetal_ha.cloud.clients import Cloud
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.policy.enforcer import Policy
from baremetal_ha.recovery.jobs import Jobs
from baremetal_ha.recovery.notifications import Notifications
from baremetal_ha.recovery.reporting.explanations import WorkExplanations
from baremetal_ha.recovery.segments.capacity import Capacity
from baremetal_ha.recovery.segments.hosts import Hosts
from baremetal_ha.recovery.segments.protection import Protection
from baremetal_ha.recovery.segments.segments import Segments


def controllers(runtime: Runtime, policy: Policy) -> list[object]:
    needs = runtime, policy, Cloud(runtime.conf)
    notifications, protection, jobs = Notifications(*needs), Protection(*needs), Jobs(*needs)
    recoveries = RecoveriesController(notifications, protection, jobs)
    return [
        DiscoveryController(),
        SegmentsController(Segments(*needs)),
        CapacityController(Capacity(*needs)),
        HostsController(Hosts(*needs)),
        NotificationsController(notifications),
        ProtectionController(protection, jobs),
        ExplanationsController(WorkExplanations(*needs)),
        recoveries,
        *recoveries.order_routes(),
    ]
