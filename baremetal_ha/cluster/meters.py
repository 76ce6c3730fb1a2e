"""What one process counts. Whatever the database knows is read from there instead."""

from itertools import product
from typing import Final

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.metrics import disable_created_metrics

from baremetal_ha.model.recovery import JobKind, NotificationType, Status, Work
from baremetal_ha.model.steps import Kind

PREFIX: Final = "baremetal_ha"
_REQUEST_SECONDS: Final = (0.005, 0.025, 0.1, 0.5, 2.5, 10)
_WORK_SECONDS: Final = (1, 5, 15, 60, 300, 900, 3600)
_ENDINGS: Final = (Status.FINISHED, Status.FAILED, Status.IGNORED)


class Meters:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._requests = self._counter("http_requests", "Requests answered.", "api", "status")
        self._request_time = self._histogram(
            "http_request", "Time to answer a request.", "api", _REQUEST_SECONDS
        )
        self._operations = self._counter(
            "operations_ended", "Operations on nodes that ended.", "kind", "outcome"
        )
        self._operation_time = self._histogram(
            "operation", "From request to end, of operations that succeeded.", "kind", _WORK_SECONDS
        )
        self._works = self._counter(
            "recoveries_ended", "Recoveries and jobs that ended.", "kind", "status"
        )
        self._work_time = self._histogram(
            "recovery", "From report to end, of those that finished.", "kind", _WORK_SECONDS
        )
        # Prometheus sees no increase in a series that first appears with the value 1.
        for kind in Kind:
            self._operation_time.labels(kind)
            for outcome in ("succeeded", "failed", "aborted"):
                self._operations.labels(kind, outcome)
        for work, status in product((*NotificationType, *JobKind), _ENDINGS):
            self._work_time.labels(work)
            self._works.labels(work, status)

    def request_answered(self, api: str, status: int, seconds: float) -> None:
        self._requests.labels(api, status).inc()
        self._request_time.labels(api).observe(seconds)

    def operation_ended(self, kind: Kind, seconds: float, *, failed: bool, aborted: bool) -> None:
        outcome = ("aborted" if aborted else "failed") if failed else "succeeded"
        self._operations.labels(kind, outcome).inc()
        if not failed:
            self._operation_time.labels(kind).observe(seconds)

    def work_ended(self, work: Work) -> None:
        self._works.labels(work.flow, work.outcome).inc()
        if work.status is Status.FINISHED and work.updated_at:
            seconds = (work.updated_at - work.created_at).total_seconds()
            self._work_time.labels(work.flow).observe(seconds)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(name, meaning, labels, PREFIX, registry=self.registry)

    def _histogram(
        self, name: str, meaning: str, label: str, buckets: tuple[float, ...]
    ) -> Histogram:
        return Histogram(
            f"{name}_duration_seconds",
            meaning,
            [label],
            PREFIX,
            registry=self.registry,
            buckets=buckets,
        )
