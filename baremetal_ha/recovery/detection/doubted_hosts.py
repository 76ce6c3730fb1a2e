"""Keeps servers from being sent to a host that may be dead too.

Nova takes a minute to see that a host is down, and never ends a move that it has sent there.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Final

from baremetal_ha.cloud.compute import SERVICE_UPDATE_TIMEOUT
from baremetal_ha.cloud.errors import CloudUnavailable
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.fence_states import FENCE_STATES
from baremetal_ha.db.queries.recovery import HOSTS
from baremetal_ha.model.power import Power
from baremetal_ha.model.recovery import Notification
from baremetal_ha.model.segment import Host
from baremetal_ha.recovery.detection import presence
from baremetal_ha.recovery.run import EngineContext, Run, Wait

DISABLE_REASON: Final = f"{presence.OWN_REASON_PREFIX}silent during another host's recovery"


def names(run: Run[Notification]) -> set[str]:
    pulses = run.engine.heartbeats.latest

    def read_off(tx: Tx) -> set[str]:
        off = {fencing.node_uuid: fencing for fencing in FENCE_STATES.select(tx, power=Power.OFF)}
        return {
            host.name
            for host in HOSTS.select(tx, node_uuid=list(off))
            if host.name in pulses
            and presence.is_doubted(host, off[str(host.node_uuid)], pulses[host.name])
        }

    # In a large cloud some heartbeat is always late, which must not hold the servers back for ever.
    patient = not run.overdue(run.conf.wait_period_after_service_update)
    late = {name for name, pulse in pulses.items() if (pulse.overdue if patient else pulse.quiet)}
    if patient:
        unheard = run.engine.monitors.contacts().items()
        late |= {name for name, contact in unheard if contact.is_leaving(pulses.get(name))}
    return late | run.read(read_off)


def keep_out(run: Run[Notification], spare: str | None = None) -> None:
    """Raise `Wait` while this spare is doubted, or with none, any host that Nova could choose."""
    pulses = run.engine.heartbeats.latest
    for name in sorted(names(run) - {run.work.host_name}):
        pulse = pulses[name]
        eligible = spare is None and pulse.service.up and pulse.service.enabled
        if eligible and pulse.silent:
            _disable(run, name)
        if eligible or name == spare:
            raise Wait(f"Host {name} may be dead too, and no server must be sent to it.")


def enable_those_heard(engine: EngineContext, hosts: Sequence[Host]) -> None:
    """The reason in Nova is the only record, so this outlives any recovery and any engine."""
    failed = {host.name for host in hosts if host.failed}
    for name, pulse in engine.heartbeats.latest.items() if hosts else ():
        ours = not pulse.service.enabled and pulse.service.disabled_reason == DISABLE_REASON
        if ours and pulse.reporting and name not in failed:
            engine.compute.update_service(pulse.service.id, enabled=True)


def _disable(run: Run[Notification], name: str) -> None:
    for service in run.nova.services(name):
        if service.enabled:
            run.tell(f"Host {name} is silent, so it is disabled in Nova until it reports.")
            # Nova stores this at once, and then waits a minute for the host to answer.
            with suppress(CloudUnavailable):
                run.nova.update_service(
                    service.id, enabled=False, reason=DISABLE_REASON, timeout=SERVICE_UPDATE_TIMEOUT
                )
