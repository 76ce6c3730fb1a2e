"""Neutron's port events. As in Ironic, they are checked and logged, and nothing waits for them."""

import logging
from typing import Final

from baremetal_ha.api.call import ApiCall, Response, no_content
from baremetal_ha.api.routing import Controller, expose
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.types import Choice, ListOf, Mac, Nullable, Text, Uuid

LOG = logging.getLogger(__name__)

_KINDS: Final = Choice("network.bind_port", "network.unbind_port", "network.delete_port")
_EVENT: Final = Object(
    Field("event", _KINDS, required=True),
    Field("port_id", Uuid(), required=True),
    Field("mac_address", Mac(), required=True),
    Field("status", Text(), required=True),
    Field("device_id", Nullable(Uuid())),
    Field("binding:host_id", Nullable(Uuid())),
    Field("binding:vnic_type", Nullable(Text())),
)
EVENTS: Final = Object(Field("events", ListOf(_EVENT, min_items=1), required=True))


class EventController(Controller):
    @expose("POST", since=(1, 54), body=EVENTS, status=204)
    def index(self, call: ApiCall) -> Response:
        call.policy.require(call.caller, "baremetal:events:post")
        for event in EVENTS.parse(call.body, call.version)["events"]:
            LOG.info("Neutron reports %(event)s for VIF %(port_id)s, now %(status)a", event)
        return no_content()
