"""The BMC settings for a scan, and for the nodes of a file that lack them."""

from typing import Final

from baremetal_ha.api.bulk.enroll.bmcs import protocol_of
from baremetal_ha.model.json import JsonObject

DRIVERS: Final = ("redfish", "idrac", "ipmi", "intel-ipmi")
BOOT_INTERFACES: Final = {"virtual-media": "redfish-virtual-media", "network": "ipxe"}


class BmcLogin:
    how_to_trust = "Give --insecure-bmc."

    def __init__(
        self, username: str | None, password: str | None, *, verify: bool | str, boot: str | None
    ) -> None:
        self.username, self._password, self.verify = username, password, verify
        self.fields: JsonObject = {"boot_interface": BOOT_INTERFACES[boot]} if boot else {}

    def default_password(self) -> str | None:
        return self._password

    def completed(self, driver: str, info: JsonObject) -> JsonObject:
        """The row's own values win."""
        ours: JsonObject = {}
        driver = protocol_of(driver)
        if self.username:
            ours[f"{driver}_username"] = self.username
        if f"{driver}_password" not in info and (password := self.default_password()):
            ours[f"{driver}_password"] = password
        if driver == "redfish" and self.verify is not True:
            ours["redfish_verify_ca"] = self.verify
        return ours | info
