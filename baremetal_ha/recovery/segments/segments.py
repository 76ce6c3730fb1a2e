"""Failover segments, as operators manage them."""

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import HOSTS, SEGMENTS, unfinished
from baremetal_ha.db.queries.recovery_lists import page
from baremetal_ha.events.records import announced
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.requests import ListQuery
from baremetal_ha.model.segment import Segment
from baremetal_ha.recovery.reporting import alarms
from baremetal_ha.recovery.segments import survey
from baremetal_ha.recovery.segments.forecast import Forecast
from baremetal_ha.recovery.segments.hosts import remove_host
from baremetal_ha.recovery.segments.use_case import UseCase


class Segments(UseCase):
    def list(self, caller: Caller, query: ListQuery) -> list[Segment]:
        self._require(caller, "segments:index")
        return self._db.read(lambda tx: page(tx, SEGMENTS, query))

    def get(self, caller: Caller, ident: str) -> Segment:
        self._require(caller, "segments:detail")
        return self._db.read(lambda tx: SEGMENTS.get(tx, ident))

    def forecast(self, caller: Caller, segment_ident: str) -> tuple[Segment, Forecast]:
        """Which host failures the segment could absorb now."""
        self._require(caller, "segments:capacity")
        known = self._db.read(lambda tx: survey.stored(tx, segment_ident))
        cloud = survey.Survey(self._conf, self._cloud.compute, self._cloud.placement, known)
        return known.segment, cloud.forecast(known)

    def create(self, caller: Caller, values: JsonObject) -> Segment:
        self._require(caller, "segments:create")
        with announced(self._runtime, "create") as change:
            segment = change.of(Segment(**values))
            return change.of(self._db.write(lambda tx: SEGMENTS.insert(tx, segment)))

    def update(self, caller: Caller, ident: str, changes: JsonObject) -> Segment:
        self._require(caller, "segments:update")

        def work(tx: Tx) -> Segment:
            return SEGMENTS.update(tx, change.of(_idle(tx, ident)), **changes)

        with announced(self._runtime, "update") as change:
            return change.of(self._db.write(work))

    def configure(self, caller: Caller, ident: str, settings: JsonObject) -> Segment:
        """Unlike `update`, this works during a recovery: that is when a pause is needed."""
        self._require(caller, "segments:update")
        return self._write_and_wake(
            lambda tx: SEGMENTS.update(tx, SEGMENTS.get(tx, ident), **settings)
        )

    def delete(self, caller: Caller, ident: str) -> None:
        self._require(caller, "segments:delete")

        def work(tx: Tx) -> None:
            segment = change.of(_idle(tx, ident))
            for host in HOSTS.select(tx, segment_uuid=segment.uuid):
                remove_host(tx, host)
            alarms.clear(tx, segment.uuid)
            SEGMENTS.delete(tx, segment)

        with announced(self._runtime, "delete") as change:
            self._db.write(work)


def _idle(tx: Tx, ident: str) -> Segment:
    segment = SEGMENTS.get(tx, ident)
    for work in unfinished(tx, segment_uuid=segment.uuid):
        raise Conflict(
            f"Segment {segment.name} is in use: work {work.uuid} on host {work.host_name} is "
            f"{work.status}. Wait for it to end, or cancel it."
        )
    return segment
