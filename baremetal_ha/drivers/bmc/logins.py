import logging
import math
import time
from typing import Final

from baremetal_ha.drivers.bmc.errors import CredentialsRefused

LOG = logging.getLogger(__name__)

# One refusal may be a BMC that is starting. Two stay below the usual lock-out at three or five.
REFUSALS_BEFORE_PAUSE: Final = 2


class LoginThrottle:
    """Keeps one set of credentials from locking their account, or from keeping it locked."""

    def __init__(self, bmc: str, pause: float) -> None:
        self._bmc = bmc
        self._pause = pause
        self._refusals = 0
        self._paused_until = 0.0

    @property
    def paused(self) -> bool:
        return time.monotonic() < self._paused_until

    def check(self) -> None:
        if self.paused:
            raise self._error()

    def accepted(self) -> None:
        self._refusals = 0

    def refused(self) -> CredentialsRefused:
        self._refusals += 1
        if self._refusals >= REFUSALS_BEFORE_PAUSE:
            self._paused_until = time.monotonic() + self._pause
            LOG.warning("%s", self._error())
        return self._error()

    def _error(self) -> CredentialsRefused:
        message = (
            f"BMC {self._bmc}: credentials refused. Until the user name and password are "
            "corrected, the machine cannot be controlled or fenced through it."
        )
        if self._refusals >= REFUSALS_BEFORE_PAUSE:
            message += (
                f" These are tried only every {math.ceil(self._pause)} s, so that a lock-out "
                "can end; new ones are tried at once."
            )
        return CredentialsRefused(message)
