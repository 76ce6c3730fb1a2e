"""The node's own user on an IPMI BMC, by the commands of chapter 22 of the specification."""

from contextlib import suppress
from dataclasses import replace
from typing import Final

from baremetal_ha.drivers.interfaces.account import BmcAccount, PasswordRefused
from baremetal_ha.drivers.ipmi.access import node_access
from baremetal_ha.drivers.ipmi.bmc import Bmc, Refused, connect
from baremetal_ha.drivers.ipmi.sessions import Sessions
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.errors import Unsupported

# For user 1 on the channel of the request. The answer begins with the highest user ID.
USER_ACCESS: Final = (0x06, 0x44, 0x0E, 1)
USER_NAME: Final = (0x06, 0x46)
SET_PASSWORD: Final = (0x06, 0x47)
# Of that command's four operations, this one sets the password and leaves the user enabled.
SET: Final = 0x02
# Every BMC takes this form. The one of 20 bytes would shut out IPMI 1.5.
LENGTH: Final = 16


class IpmiAccount(BmcAccount):
    prefix = "ipmi"

    def lengths(self, task: NodeTask) -> tuple[int, int]:
        with connect(_unbridged(task)) as bmc:
            _user_id(task, bmc)
        return 1, LENGTH

    def set_password(self, task: NodeTask, password: str) -> None:
        padded = password.encode().ljust(LENGTH, b"\0")
        with connect(_unbridged(task)) as bmc:
            user = _user_id(task, bmc)
            try:
                # Sent again, a BMC that forbids a reuse would refuse what it has just taken.
                bmc.command((*SET_PASSWORD, user, SET, *padded), once=True)
            except Refused as refusal:
                raise PasswordRefused(f"{refusal} That command sets the password.") from None

    def log_in(self, task: NodeTask, password: str) -> None:
        access = node_access(self.with_only(task.node, password))
        task.drivers.context.shared(Sessions).log_in_once(access).process.close()


def _unbridged(task: NodeTask) -> NodeTask:
    """The account is on the BMC that takes the login, not on a controller behind it."""
    node = replace(task.node, driver_info=task.node.driver_info | {"ipmi_bridging": "no"})
    return NodeTask(task.drivers, node, task.authority)


def _user_id(task: NodeTask, bmc: Bmc) -> int:
    username = node_access(task.node).username
    highest = int.from_bytes(bmc.ask(USER_ACCESS)[:1]) & 0x3F
    for user in range(1, highest + 1):
        # Some BMCs refuse to name a slot that is empty.
        with suppress(Refused):
            if bmc.ask((*USER_NAME, user)).partition(b"\0")[0] == username.encode():
                return user
    raise Unsupported(f"BMC {bmc.name} does not list the user {username}.")
