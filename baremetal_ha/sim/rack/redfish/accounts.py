from baremetal_ha.sim.rack.machine import Machine
from baremetal_ha.sim.rack.redfish import http
from baremetal_ha.sim.rack.redfish.http import ROOT, Refusal, Reply, Request, Routes, link
from baremetal_ha.sim.rack.redfish.sessions import Sessions

SERVICE = f"{ROOT}/AccountService"
ACCOUNTS = f"{SERVICE}/Accounts"
OWN = f"{ACCOUNTS}/2"
CHANGE = f"{OWN}/Actions/ManagerAccount.ChangePassword"


class Accounts:
    """An empty slot, and the machine's account. A new password ends all sessions."""

    def __init__(self, machine: Machine, sessions: Sessions) -> None:
        self._machine = machine
        self._sessions = sessions

    def routes(self) -> Routes:
        return {
            ("GET", SERVICE): self._show_service,
            ("GET", ACCOUNTS): lambda _: http.collection(ACCOUNTS, ["1", "2"]),
            ("GET", f"{ACCOUNTS}/*"): self._show,
            ("PATCH", OWN): self._patch,
            ("POST", CHANGE): self._change,
        }

    def _show_service(self, _: Request) -> Reply:
        least, most = self._machine.quirks.password_lengths
        limits = {"MinPasswordLength": least, "MaxPasswordLength": most}
        return http.resource(SERVICE, "AccountService.v1_5_0", Accounts=link(ACCOUNTS), **limits)

    def _show(self, request: Request) -> Reply:
        own = request.path == OWN
        offered = own and self._machine.quirks.password_by_action
        return http.resource(
            request.path,
            "ManagerAccount.v1_11_0",
            UserName=self._machine.username if own else "",
            Actions={"#ManagerAccount.ChangePassword": {"target": CHANGE}} if offered else {},
        )

    def _patch(self, request: Request) -> Reply:
        if self._machine.quirks.password_by_action:
            raise Refusal(400, "PropertyNotWritable", "Password is read only.", "Password")
        return self._set(request.require("Password"))

    def _change(self, request: Request) -> Reply:
        if request.require("SessionAccountPassword") != self._machine.password:
            raise Refusal(400, "ActionParameterValueError", "The password is wrong.")
        return self._set(request.require("NewPassword"))

    def _set(self, password: str) -> Reply:
        if not self._machine.change_password("redfish", password):
            raise Refusal(400, "PropertyValueFormatError", f"{password} is not fit for Password.")
        self._sessions.expire()
        return Reply()
