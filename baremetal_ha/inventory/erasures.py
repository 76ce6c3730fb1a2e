"""Reads the records of erasures. No use case changes or deletes one."""

from collections.abc import Sequence
from dataclasses import dataclass

from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.erasures import ERASURES, of_node, with_serial
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.operations import OPERATIONS
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.erasure import Erasure, Outcome
from baremetal_ha.model.requests import ListQuery
from baremetal_ha.policy.enforcer import Policy

_RULE = "baremetal:erasure:get"


@dataclass(frozen=True, kw_only=True)
class ShownErasure(Erasure):
    outcome: Outcome


class Erasures:
    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        self._db = runtime.db
        self._policy = policy

    def get(self, caller: Caller, uuid: str) -> ShownErasure:
        self._policy.require(caller, _RULE)
        return self._db.read(lambda tx: _with_outcomes(tx, [ERASURES.get(tx, uuid)]))[0]

    def page(self, caller: Caller, query: ListQuery) -> list[ShownErasure]:
        """Oldest first."""

        def select(tx: Tx) -> list[ShownErasure]:
            where = [with_serial(serial)] if (serial := query.filters.get("serial")) else []
            if ident := query.filters.get("node"):
                named = NODES.find(tx, name=ident)
                where.append(of_node(ident, named.uuid if named else None))
            after = ERASURES.get(tx, query.marker) if query.marker else None
            return _with_outcomes(tx, ERASURES.page(tx, *where, limit=query.limit, after=after))

        self._policy.require(caller, _RULE)
        return self._db.read(select)


def _with_outcomes(tx: Tx, records: Sequence[Erasure]) -> list[ShownErasure]:
    unended = [each.operation_uuid for each in records if each.ended_at is None]
    running = {(each.uuid, each.cursor) for each in OPERATIONS.select(tx, uuid=unended)}

    def outcome(record: Erasure) -> Outcome:
        if record.ended_at:
            return Outcome.SUCCEEDED if record.error is None else Outcome.FAILED
        under_way = (record.operation_uuid, record.position) in running
        return Outcome.RUNNING if under_way else Outcome.UNCONFIRMED

    return [ShownErasure(**vars(each), outcome=outcome(each)) for each in records]
