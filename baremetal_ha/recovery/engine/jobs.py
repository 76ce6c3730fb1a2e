"""Opens, cancels and supersedes the jobs of a host. It has at most one at a time."""

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import JOBS, unfinished
from baremetal_ha.db.rows import Duplicate
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.recovery import (
    UNFINISHED,
    EntryKind,
    Host,
    Job,
    JobKind,
    Notification,
    Status,
    Work,
)
from baremetal_ha.recovery.reporting import timeline


def open_job(
    tx: Tx,
    host: Host,
    kind: JobKind,
    by: str | None,
    memory: JsonObject | None = None,
    *,
    forced: bool = False,
) -> Job:
    for work in unfinished(tx, host_uuid=host.uuid):
        if not _may_run_beside(kind, work):
            what = work.kind if isinstance(work, Job) else "recovery"
            retry = ", and will be tried again" if work.status is Status.ERROR else ""
            raise Conflict(
                f"Host {host.name} is busy: {what} {work.uuid} is {work.status}{retry}. "
                "Wait for it to end, or cancel it."
            )
    job = Job(
        host_uuid=host.uuid,
        host_name=host.name,
        segment_uuid=host.segment_uuid,
        kind=kind,
        requested_by=by,
        forced=forced,
        memory=memory or {},
        open_key=host.uuid,
        due_at=tx.now,
    )
    try:
        job = JOBS.insert(tx, job)
    except Duplicate:
        raise Conflict(f"Host {host.name} is busy with another job.") from None
    text = f"{by} asks for this {kind} job." if by else f"The service starts this {kind} job."
    timeline.note(tx, job, EntryKind.EVIDENCE, text)
    return job


def supersede(tx: Tx, host_uuid: str, message: str) -> None:
    for job in JOBS.select(tx, host_uuid=host_uuid, status=UNFINISHED):
        timeline.note(tx, job, EntryKind.DECISION, f"Ends as failed. {message}")
        ended = {"open_key": None, "due_at": None, "awaiting": None}
        JOBS.update(tx, job, status=Status.FAILED, message=message, epoch=job.epoch + 1, **ended)


def _may_run_beside(kind: JobKind, work: Work) -> bool:
    if not (isinstance(work, Notification) and work.is_host_failure):
        return False
    if kind is JobKind.RELEASE:
        return "staying" in work.memory
    return kind is JobKind.START and "taken" not in work.memory
