"""The recovery of a failed host: confirm, fence, evacuate, and restart in place what stays."""

from taskflow.patterns import linear_flow

from baremetal_ha.conf import Config
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import HOSTS
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.host_failure import Staying, Taken
from baremetal_ha.model.recovery import Notification, NotificationType, Status
from baremetal_ha.model.segment import RecoveryMethod
from baremetal_ha.recovery.engine import intake
from baremetal_ha.recovery.engine.flow import ReportFlow
from baremetal_ha.recovery.engine.task import Task
from baremetal_ha.recovery.engine.task_lists import listed_in
from baremetal_ha.recovery.flows import release
from baremetal_ha.recovery.flows.host_failure import evacuation, orders, withdrawal
from baremetal_ha.recovery.flows.host_failure.confirmation import confirm_failure
from baremetal_ha.recovery.flows.host_failure.fencing import disable_compute_service, fence_host
from baremetal_ha.recovery.flows.host_failure.in_place import restart_in_place
from baremetal_ha.recovery.flows.host_failure.server_list import list_servers
from baremetal_ha.recovery.moves import destinations
from baremetal_ha.recovery.reporting import alarms
from baremetal_ha.recovery.run import Run


class HostFailure(ReportFlow):
    kind = NotificationType.COMPUTE_HOST
    # These have Masakari's names, and run in this order unless the options say otherwise.
    listed = (
        Task(disable_compute_service),
        Task(list_servers, "prepare_HA_enabled_instances_task"),
        Task(evacuation.evacuate_instances),
    )

    def pattern(self, conf: Config, method: RecoveryMethod) -> linear_flow.Flow:
        auto = method in (RecoveryMethod.AUTO, RecoveryMethod.AUTO_PRIORITY)
        option = "host_auto_failure_recovery_tasks" if auto else "host_rh_failure_recovery_tasks"
        return linear_flow.Flow(self.kind).add(
            # These two come first, so no list in the options can move servers off an unfenced host.
            Task(confirm_failure),
            Task(fence_host),
            *listed_in(conf, option, self.listed),
            Task(restart_in_place),
        )

    def check_expiry(self, run: Run[Notification]) -> None:
        # A repair can take days, and the servers that wait for it have an alarm.
        if not run.work.has(Staying):
            super().check_expiry(run)

    def wind_down(self, run: Run[Notification]) -> None:
        evacuation.follow_to_end(run)

    def tidy(self, run: Run[Notification]) -> None:
        evacuation.remove_locks(run)
        withdrawal.restore_service(run)

    def give_up(self, tx: Tx, run: Run[Notification]) -> None:
        withdrawal.withdraw_if_unproved(tx, run)

    def close(self, tx: Tx, run: Run[Notification], ended: Notification) -> None:
        if not ended.is_host_failure:
            return
        destinations.give_up_claims(tx, ended)
        waits = [AlarmKind.CONFIRMATION, AlarmKind.UNFENCED, AlarmKind.RESTART_BLOCKED]
        alarms.clear(tx, ended.host_uuid, waits)
        if not ended.has(Taken):
            # The next report may be true, so this one must not make it a duplicate.
            run.update(tx, fingerprint=None)
            if ended.status is Status.FAILED and (host := HOSTS.find(tx, uuid=ended.host_uuid)):
                HOSTS.update(tx, host, noticed=intake.GIVEN_UP)
        elif ended.status is Status.FINISHED:
            release.open_by_policy(tx, run.conf, ended)

    def can_retry(self, tx: Tx, failed: Notification) -> bool:
        still_failed = any(host.failed for host in HOSTS.select(tx, uuid=failed.host_uuid))
        return failed.is_host_failure and (still_failed or not failed.has(Taken))

    def retry(self, tx: Tx, work: Notification, by: str) -> Notification:
        return orders.retry(tx, work, by)
