import logging

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import TIMELINE
from baremetal_ha.model import request_ids
from baremetal_ha.model.recovery import EntryKind, TimelineEntry, Work

LOG = logging.getLogger(__name__)


def note(tx: Tx, work: Work, kind: EntryKind, message: str) -> None:
    """Add to the work's timeline, under its current task, and to the log."""
    task = work.plan[work.cursor] if work.cursor < len(work.plan) else None
    TIMELINE.insert(tx, TimelineEntry(work_uuid=work.uuid, task=task, kind=kind, message=message))
    tx.after_commit(lambda: _log(work, message))


def _log(work: Work, message: str) -> None:
    # An operator's order is a request of its own, but belongs to the story of the work.
    with request_ids.scope(work.request_id):
        subject = f"Host {work.host_name}" if work.host_name else f"Segment {work.segment_uuid}"
        LOG.info("%s, %s, epoch %d: %s", subject, work.uuid, work.epoch, message)
