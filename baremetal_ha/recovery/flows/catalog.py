"""Every kind of work. The engine runs these, and the API opens and retries them."""

from typing import Any, Final

from baremetal_ha.model.recovery import JobKind, Work
from baremetal_ha.recovery.engine.flow import Flow, JobFlow
from baremetal_ha.recovery.flows.bring_back import BringBack
from baremetal_ha.recovery.flows.drain import Drain
from baremetal_ha.recovery.flows.fence_test import FenceTest
from baremetal_ha.recovery.flows.host_failure.flow import HostFailure
from baremetal_ha.recovery.flows.process_failure import ProcessFailure
from baremetal_ha.recovery.flows.release import Release
from baremetal_ha.recovery.flows.restart_servers import RestartServers
from baremetal_ha.recovery.flows.roll.flow import Roll
from baremetal_ha.recovery.flows.roll.host_roll import HostRoll
from baremetal_ha.recovery.flows.server_failure import ServerFailure
from baremetal_ha.recovery.flows.start import Start

JOB_FLOWS: Final[dict[JobKind, JobFlow]] = {
    flow.kind: flow
    for flow in (
        Release(),
        FenceTest(),
        Start(),
        RestartServers(),
        Drain(),
        BringBack(),
        Roll(),
        HostRoll(),
    )
}
FLOWS: Final[tuple[Flow[Any], ...]] = (
    HostFailure(),
    ServerFailure(),
    ProcessFailure(),
    *JOB_FLOWS.values(),
)


def flow_of(work: Work) -> Flow[Any]:
    return {flow.kind: flow for flow in FLOWS}[work.flow]
