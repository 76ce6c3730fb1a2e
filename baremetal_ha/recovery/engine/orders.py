"""What can be done from outside to unfinished work of any kind. `by` names the operator."""

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import JOBS, VMOVES, rows_of
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.move import MoveStatus
from baremetal_ha.model.recovery import UNFINISHED, EntryKind, Status, Work
from baremetal_ha.recovery.reporting import timeline
from baremetal_ha.recovery.run import W


def instruct(tx: Tx, work: W, message: str, **order: object) -> W:
    """Store an order in the work's fields, and have its engine look at once."""
    if work.status not in UNFINISHED:
        raise Conflict(f"{work.noun.capitalize()} {work.uuid} has ended as {work.status}.")
    timeline.note(tx, work, EntryKind.EVIDENCE, message)
    return rows_of(work).update(tx, work, due_at=tx.now, **order)


def cancel(tx: Tx, work: W, by: str) -> W:
    """End the work as `failed`, once its moves under way have ended. A hold stays."""
    return instruct(tx, work, f"{by} cancels the {work.noun}.", cancelled_by=by)


def supersede(tx: Tx, work: Work, status: Status, message: str) -> None:
    """End the work here and now. The new epoch stops its engine, which then only tidies up."""
    timeline.note(tx, work, EntryKind.DECISION, f"Ends as {status}. {message}")
    ended = {"open_key": None, "due_at": tx.now, "awaiting": None, "epoch": work.epoch + 1}
    fail_open_moves(tx, rows_of(work).update(tx, work, status=status, message=message, **ended))


def supersede_jobs(tx: Tx, host_uuid: str, message: str) -> None:
    for job in JOBS.select(tx, host_uuid=host_uuid, status=UNFINISHED):
        supersede(tx, job, Status.FAILED, message)


def fail_open_moves(tx: Tx, ended: Work) -> None:
    unended = [MoveStatus.PENDING, MoveStatus.ONGOING]
    for move in VMOVES.select(tx, work_uuid=ended.uuid, status=unended):
        VMOVES.update(tx, move, status=MoveStatus.FAILED, message=ended.message, end_time=tx.now)
