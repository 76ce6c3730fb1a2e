"""Whoever has asked for an enrollment. By default nobody watches it, or can be asked."""

from baremetal_ha.drivers.bmc.fields import Address


class Requester:
    def progress(self, what: str, done: int, total: int) -> None:
        """It is called for each item, however fast they come."""

    def tell(self, news: str) -> None:
        """For what cannot wait until the end."""

    def agrees(self, question: str) -> bool:
        return False

    def refusal(self, address: Address) -> str | None:
        """Why nothing may be sent to this address on their behalf, if so."""
        return None
