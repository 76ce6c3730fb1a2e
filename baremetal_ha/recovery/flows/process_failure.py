"""Takes a running host out of service when one of its processes has stopped."""

from taskflow.patterns import linear_flow

from baremetal_ha.cloud.compute import SERVICE_UPDATE_TIMEOUT
from baremetal_ha.cloud.errors import CloudUnavailable
from baremetal_ha.conf import Config
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import HOSTS
from baremetal_ha.model.recovery import EntryKind, Notification, NotificationType, Status
from baremetal_ha.model.segment import Maintenance, RecoveryMethod
from baremetal_ha.recovery.engine.flow import ReportFlow
from baremetal_ha.recovery.engine.task import Task
from baremetal_ha.recovery.engine.task_lists import listed_in
from baremetal_ha.recovery.run import Run, Stop, Wait


def set_maintenance(run: Run[Notification]) -> None:
    process = run.work.payload.get("process_name")

    def mark(tx: Tx) -> None:
        run.require_leave(run.segment(tx), f"have set maintenance, as {process} has stopped")
        host = run.host(tx)
        if not host.on_maintenance:
            HOSTS.update(tx, host, on_maintenance=True, maintenance_cause=Maintenance.PROCESS)
            run.note(tx, EntryKind.ACTION, f"The host is on maintenance: {process} has stopped.")

    run.write(mark)
    if process != "nova-compute":
        raise Stop(Status.FINISHED, f"Process {process} needs no change in Nova.")


def disable_compute_node(run: Run[Notification]) -> None:
    service = run.pulse(not_before=run.now).service
    if not service.enabled:
        return
    reason = run.conf.process_failure.service_disable_reason
    try:
        run.nova.update_service(
            service.id, enabled=False, reason=reason, timeout=SERVICE_UPDATE_TIMEOUT
        )
    except CloudUnavailable:
        if run.pulse(not_before=run.now).service.enabled:
            raise


def confirm_compute_node_disabled(run: Run[Notification]) -> None:
    if not run.pulse(not_before=run.now).service.enabled:
        run.write(lambda tx: run.update(tx, message="The compute service is disabled."))
        return
    limit = run.conf.wait_period_after_service_update
    if run.overdue(limit):
        raise Stop(Status.ERROR, f"The compute service is still enabled after {limit:g} s.")
    raise Wait("Nova does not show the compute service as disabled yet.")


class ProcessFailure(ReportFlow):
    kind = NotificationType.PROCESS
    listed = (Task(disable_compute_node), Task(confirm_compute_node_disabled))

    def pattern(self, conf: Config, method: RecoveryMethod) -> linear_flow.Flow:
        return linear_flow.Flow(self.kind).add(
            Task(set_maintenance),
            *listed_in(conf, "process_failure_recovery_tasks", self.listed),
        )
