"""Our routes for "what is this recovery waiting for?"."""

from baremetal_ha.api.call import ApiCall, Response
from baremetal_ha.api.explanation import EXPLANATION, explained
from baremetal_ha.api.routing import route
from baremetal_ha.recovery.reporting.explanations import WorkExplanations


class ExplanationsController:
    def __init__(self, explanations: WorkExplanations) -> None:
        self._explanations = explanations

    @route("GET", "/v1/recoveries/{recovery_id}/explanation", returns=EXPLANATION)
    def recovery(self, call: ApiCall, uuid: str) -> Response:
        return explained(self._explanations.recovery(call.caller, uuid), call)

    @route("GET", "/v1/jobs/{job_id}/explanation", returns=EXPLANATION)
    def job(self, call: ApiCall, uuid: str) -> Response:
        return explained(self._explanations.job(call.caller, uuid), call)
