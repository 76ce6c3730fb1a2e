"""Which host failures a segment could absorb now, for an operator who asks."""

from baremetal_ha.model.caller import Caller
from baremetal_ha.model.recovery import Segment
from baremetal_ha.recovery.segments import survey
from baremetal_ha.recovery.segments.forecast import Forecast
from baremetal_ha.recovery.segments.use_case import UseCase


class Capacity(UseCase):
    def forecast(self, caller: Caller, segment_ident: str) -> tuple[Segment, Forecast]:
        self._require(caller, "segments:capacity")
        known = self._db.read(lambda tx: survey.stored(tx, segment_ident))
        cloud = survey.Survey(self._conf, self._cloud.compute, self._cloud.placement, known)
        return known.segment, cloud.forecast(known)
