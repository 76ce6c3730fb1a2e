"""The BMC account that a node logs in with, for changing its password."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import ClassVar

from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.errors import BmcError
from baremetal_ha.model.node import Node


class PasswordRefused(BmcError):
    """The BMC has answered that it does not take the new password."""


class BmcAccount(ABC):
    """While driver_info has PREFIX_next_password, the driver must try it after a refused login."""

    # Begins the keys of driver_info, such as redfish_username and redfish_password.
    prefix: ClassVar[str]

    @abstractmethod
    def lengths(self, task: NodeTask) -> tuple[int, int]:
        """The least and the most characters of a password. It fails if the account is not found."""

    @abstractmethod
    def set_password(self, task: NodeTask, password: str) -> None:
        """After any error but `PasswordRefused`, the BMC may have taken it, or may yet."""

    @abstractmethod
    def log_in(self, task: NodeTask, password: str) -> None:
        """Make a new login with this password alone. Raise `CredentialsRefused` if it is wrong."""

    def with_only(self, node: Node, password: str) -> Node:
        own = {f"{self.prefix}_password": password, f"{self.prefix}_next_password": None}
        return replace(node, driver_info=node.driver_info | own)
