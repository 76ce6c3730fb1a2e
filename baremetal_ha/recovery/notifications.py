"""Reports of failures, what became of them, and operators' orders to a recovery."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Final

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import HOSTS, NOTIFICATIONS, TIMELINE, VMOVES
from baremetal_ha.db.queries.recovery_lists import page
from baremetal_ha.events.records import tell_done
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import Conflict, Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.move import VMove
from baremetal_ha.model.recovery import Notification, NotificationType, TimelineEntry
from baremetal_ha.model.requests import ListQuery
from baremetal_ha.recovery.engine import intake
from baremetal_ha.recovery.engine.orders import cancel
from baremetal_ha.recovery.flows.catalog import flow_of
from baremetal_ha.recovery.flows.host_failure import orders
from baremetal_ha.recovery.segments.use_case import UseCase

ORDERS: Final[dict[str, Callable[[Tx, Notification, str], Notification]]] = {
    "confirm_fence": orders.confirm_fence,
    "approve_fence": orders.approve_fence,
    "cancel": cancel,
    "retry": lambda tx, recovery, by: flow_of(recovery).retry(tx, recovery, by),
    "rebuild": orders.rebuild,
}


class Notifications(UseCase):
    def list(self, caller: Caller, query: ListQuery) -> Sequence[Notification]:
        self._require(caller, "notifications:index")
        return self._db.read(lambda tx: page(tx, NOTIFICATIONS, query))

    def get(self, caller: Caller, uuid: str) -> Notification:
        self._require(caller, "notifications:detail")
        return self._db.read(lambda tx: NOTIFICATIONS.get(tx, uuid))

    def with_timeline(
        self, caller: Caller, uuid: str
    ) -> tuple[Notification, Sequence[TimelineEntry]]:
        self._require(caller, "notifications:detail")

        def work(tx: Tx) -> tuple[Notification, Sequence[TimelineEntry]]:
            notification = NOTIFICATIONS.get(tx, uuid)
            return notification, TIMELINE.select(tx, work_uuid=notification.uuid)

        return self._db.read(work)

    def report(
        self,
        caller: Caller,
        hostname: str,
        kind: NotificationType,
        payload: JsonObject,
        generated_time: datetime,
    ) -> Notification:
        self._require(caller, "notifications:create")

        def work(tx: Tx) -> Notification | Conflict:
            host = HOSTS.find(tx, name=hostname)
            if host is None:
                raise Invalid(
                    f"No segment has a host named {hostname}. The name must be exactly Nova's."
                )
            refusal = intake.corroborate(tx, host, kind, payload)
            return refusal or intake.admit(tx, self._conf, host, kind, payload, generated_time)

        outcome = self._write_and_wake(work)
        if isinstance(outcome, Conflict):
            raise outcome
        if outcome.is_host_failure:
            self._runtime.right_of_way.claim()
        tell_done(self._runtime, outcome, "create")
        return outcome

    def order(self, caller: Caller, uuid: str, name: str) -> Notification:
        """`name` is a key of `ORDERS`."""
        self._require(caller, f"notifications:{name}")
        return self._write_and_wake(
            lambda tx: ORDERS[name](tx, NOTIFICATIONS.get(tx, uuid), operator(caller))
        )

    def moves(self, caller: Caller, uuid: str, query: ListQuery) -> Sequence[VMove]:
        self._require(caller, "vmoves:index")
        return self._db.read(lambda tx: page(tx, VMOVES, query, work_uuid=_about_host(tx, uuid)))

    def waiting_for_host(self, caller: Caller, uuid: str) -> Sequence[VMove]:
        self._require(caller, "vmoves:index")
        moves = self._db.read(lambda tx: VMOVES.select(tx, work_uuid=_about_host(tx, uuid)))
        return [move for move in moves if move.waits_for_host]

    def move(self, caller: Caller, uuid: str, move_uuid: str) -> VMove:
        self._require(caller, "vmoves:detail")
        return self._db.read(lambda tx: VMOVES.get(tx, move_uuid, work_uuid=_about_host(tx, uuid)))


def operator(caller: Caller) -> str:
    return caller.user_name or caller.user_id or "An operator"


def _about_host(tx: Tx, uuid: str) -> str:
    notification = NOTIFICATIONS.get(tx, uuid)
    if notification.type is not NotificationType.COMPUTE_HOST:
        raise Invalid(
            f"Notification {notification.uuid} is of type {notification.type}, and only one of "
            "type COMPUTE_HOST has vmoves."
        )
    return notification.uuid
