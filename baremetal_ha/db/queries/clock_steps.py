"""Brings unfinished work back from the future, after the clock has been set back.

Each wait then starts again from now. The records of what has ended keep their times.
"""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, Final

import sqlalchemy as sa

from baremetal_ha.db.columns import Time
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.fence_states import FENCE_STATES
from baremetal_ha.db.queries.monitors import MONITORS
from baremetal_ha.db.queries.operations import OPERATIONS
from baremetal_ha.db.queries.recovery import HOSTS, VMOVES, WORK
from baremetal_ha.model.move import MoveStatus

# A smaller step costs only that much of a wait.
LEAST_STEP: Final = timedelta(seconds=10)
_DEADLINES: Final = ("due_at", "retry_at", "deadline", "excused_until")
_BY_OTHER_CLOCKS: Final = ("last_heard", "generated_time", "nova_time")
_WITH_TIMES: Final = ("state", "attempts")


def catch_up(tx: Tx) -> int:
    """Return how many records were ahead of the clock."""
    live: list[tuple[Any, list[Any]]] = [
        (WORK, [WORK.table.c.due_at.is_not(None)]),
        (VMOVES, VMOVES.matching(status=[MoveStatus.PENDING, MoveStatus.ONGOING])),
        (HOSTS, []),
        (FENCE_STATES, []),
        (MONITORS, []),
        (OPERATIONS, []),
    ]
    count = 0
    for rows, conditions in live:
        times = [c for c in rows.table.c if isinstance(c.type, Time)]
        times = [column for column in times if column.name not in _BY_OTHER_CLOCKS]
        ahead = [c > tx.now + LEAST_STEP for c in times if c.name not in _DEADLINES]
        for record in rows.select(tx, sa.or_(*ahead), *conditions):
            rows.touch(tx, record, **_changes(vars(record), [c.name for c in times], tx.now))
            count += 1
    return count


def _changes(record: dict[str, Any], times: list[str], now: datetime) -> dict[str, Any]:
    lead = max((record["updated_at"] or record["created_at"]) - now, timedelta())
    changes = {
        name: record[name] - lead if name in _DEADLINES else min(record[name], now)
        for name in times
        if record.get(name)
    }
    return changes | {name: _no_later(record[name], now) for name in _WITH_TIMES if name in record}


def _no_later(value: Any, now: datetime) -> Any:
    if isinstance(value, dict):
        return {k: v if k in _BY_OTHER_CLOCKS else _no_later(v, now) for k, v in value.items()}
    if isinstance(value, list):
        return [_no_later(each, now) for each in value]
    with suppress(TypeError, ValueError):
        if datetime.fromisoformat(value) > now:
            return now.isoformat()
    return value
