"""Our route for "what is this node waiting for?"."""

from baremetal_ha.api.call import ApiCall, Response
from baremetal_ha.api.explanation import EXPLANATION, explained
from baremetal_ha.api.routing import Controller, expose
from baremetal_ha.inventory.explanations import NodeExplanations


class NodeExplanationController(Controller):
    def __init__(self, explanations: NodeExplanations) -> None:
        self._explanations = explanations

    @expose("GET", returns=EXPLANATION, unversioned=True)
    def index(self, call: ApiCall, ident: str) -> Response:
        return explained(self._explanations.explain(call.caller, ident), call)
