"""Jobs, as operators open, follow, cancel and retry them."""

from collections.abc import Sequence

from baremetal_ha.db.queries.recovery import HOSTS, JOBS, TIMELINE
from baremetal_ha.db.queries.recovery_lists import page
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.recovery import Job, JobKind, TimelineEntry
from baremetal_ha.model.requests import ListQuery
from baremetal_ha.model.work_state import WorkState
from baremetal_ha.recovery.engine import orders
from baremetal_ha.recovery.engine.flow import JobFlow
from baremetal_ha.recovery.flows.catalog import JOB_FLOWS
from baremetal_ha.recovery.flows.release import BringBackWanted
from baremetal_ha.recovery.notifications import operator
from baremetal_ha.recovery.segments.use_case import UseCase


class Jobs(UseCase):
    def open(
        self,
        caller: Caller,
        host: str,
        kind: JobKind,
        *request: WorkState,
        force: bool = False,
    ) -> Job:
        if any(isinstance(each, BringBackWanted) for each in request):
            self._allowed(caller, JobKind.BRING_BACK)
        flow, by = self._allowed(caller, kind), operator(caller)
        return self._write_and_wake(
            lambda tx: flow.open(tx, HOSTS.get(tx, host), by, *request, forced=force)
        )

    def cancel(self, caller: Caller, uuid: str) -> Job:
        self._require(caller, "notifications:cancel")
        by = operator(caller)
        return self._write_and_wake(lambda tx: orders.cancel(tx, JOBS.get(tx, uuid), by))

    def retry(self, caller: Caller, uuid: str) -> Job:
        self._require(caller, "notifications:retry")
        # A retry must not let a caller do what the job's own rule forbids.
        flow = self._allowed(caller, self._db.read(lambda tx: JOBS.get(tx, uuid)).kind)
        by = operator(caller)
        return self._write_and_wake(lambda tx: flow.retry(tx, JOBS.get(tx, uuid), by))

    def list(self, caller: Caller, query: ListQuery) -> Sequence[Job]:
        self._require(caller, "notifications:index")
        return self._db.read(lambda tx: page(tx, JOBS, query))

    def get(self, caller: Caller, uuid: str) -> Job:
        self._require(caller, "notifications:detail")
        return self._db.read(lambda tx: JOBS.get(tx, uuid))

    def timeline(self, caller: Caller, uuid: str) -> Sequence[TimelineEntry]:
        job = self.get(caller, uuid)
        return self._db.read(lambda tx: TIMELINE.select(tx, work_uuid=job.uuid))

    def _allowed(self, caller: Caller, kind: JobKind) -> JobFlow:
        flow = JOB_FLOWS[kind]
        if flow.rule:
            self._require(caller, flow.rule)
        return flow
