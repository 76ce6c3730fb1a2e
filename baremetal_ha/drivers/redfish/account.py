"""The node's own account in a Redfish AccountService."""

from contextlib import closing, suppress
from typing import Final

from sushy.exceptions import HTTPError

from baremetal_ha.drivers.interfaces.account import BmcAccount, PasswordRefused
from baremetal_ha.drivers.redfish.access import node_access
from baremetal_ha.drivers.redfish.bmc import Bmc, connect
from baremetal_ha.drivers.redfish.client import Client
from baremetal_ha.drivers.redfish.documents import count, dig, reason
from baremetal_ha.drivers.redfish.transport import Call
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.errors import BmcError, Unsupported
from baremetal_ha.model.json import JsonObject

# For a BMC that states no limit. Its accounts may serve IPMI too, which allows no more.
LONGEST: Final = 20


class RedfishAccount(BmcAccount):
    prefix = "redfish"

    def lengths(self, task: NodeTask) -> tuple[int, int]:
        with connect(task) as bmc:
            service, _ = _find(task, bmc)
            least = count(service, "MinPasswordLength")
            return least, count(service, "MaxPasswordLength") or max(least, LONGEST)

    def set_password(self, task: NodeTask, password: str) -> None:
        with connect(task) as bmc:
            _, account = _find(task, bmc)
            try:
                _change(bmc, account, node_access(task.node, task.conf).service.password, password)
            except HTTPError as refusal:
                if refusal.status_code >= 500:
                    raise
                why = bmc.redact(reason(refusal))
                raise PasswordRefused(f"BMC {bmc.name} refused the new password. {why}") from None

    def log_in(self, task: NodeTask, password: str) -> None:
        access = node_access(self.with_only(task.node, password), task.conf)
        path, name = access.path or f"{access.service.root}/Systems", access.service.name
        # The shared client may have a session from before the change, which would prove nothing.
        with closing(Client(access.service, task.conf)) as client:
            try:
                client.request(Call("GET", path, task.conf.redfish.read_timeout), task.check_lease)
            except HTTPError as refusal:
                raise BmcError(f"BMC {name} answered a login with {refusal.status_code}.") from None
            except ValueError:
                raise BmcError(f"BMC {name} gave an answer that is not Redfish.") from None


def _find(task: NodeTask, bmc: Bmc) -> tuple[JsonObject, JsonObject]:
    """The account service, and the node's account in it."""
    username = node_access(task.node, task.conf).service.username
    service = bmc.require(bmc.root, "AccountService")
    for path in bmc.paths(bmc.require(service, "Accounts")):
        # An account that is no administrator may read only itself.
        with suppress(HTTPError):
            if (account := bmc.follow({"@odata.id": path})).get("UserName") == username:
                return service, account | {"@odata.id": path}
    raise Unsupported(
        f"BMC {bmc.name} shows no local account {username}. If it belongs to a directory such as "
        "LDAP, change its password there."
    )


def _change(bmc: Bmc, account: JsonObject, old: str, new: str) -> None:
    try:
        bmc.patch(account["@odata.id"], {"Password": new})
    except HTTPError as refusal:
        # A service that has RequireChangePasswordAction set takes a password in no other way.
        action = dig(account, "Actions", "#ManagerAccount.ChangePassword", "target")
        if not action or refusal.status_code not in (400, 403, 405):
            raise
        bmc.post(action, {"NewPassword": new, "SessionAccountPassword": old})
