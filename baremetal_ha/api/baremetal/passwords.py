"""Our routes for rotating a BMC's password. No answer holds a password."""

from typing import Final

from baremetal_ha.api.call import ApiCall, Response, accepted, ok
from baremetal_ha.api.resource import Resource
from baremetal_ha.api.routing import Controller, expose, when
from baremetal_ha.inventory.passwords import BmcPasswords, PasswordState
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.types import Bool, ListOf, Nullable, Text, Uuid

_STATE: Final = Resource(
    PasswordState,
    *(Field(name, Nullable(Text())) for name in ("rotated_at", "obstacle", "key", "key_file")),
    Field("under_way", Bool()),
    Field("unsettled", Bool()),
    Field("shared_with", ListOf(Uuid())),
)
_ORDER: Final = Object(Field("copied_key", Nullable(Text())))


class BmcPasswordController(Controller):
    def __init__(self, passwords: BmcPasswords) -> None:
        self._passwords = passwords

    @expose("GET", returns=_STATE, unversioned=True)
    def index(self, call: ApiCall, ident: str) -> Response:
        """Show when the password was last rotated, and whether it can be now."""
        return ok(_STATE.render(self._passwords.show(call.caller, ident), call))

    @when(index, "POST", body=_ORDER, returns=_STATE, status=202, unversioned=True)
    def _rotate(self, call: ApiCall, ident: str) -> Response:
        """Begin to give the BMC a new random password."""
        key = _ORDER.parse(call.body, call.version).get("copied_key")
        return accepted(_STATE.render(self._passwords.rotate(call.caller, ident, key), call))
