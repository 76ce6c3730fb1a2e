"""Gives a BMC a new password, so that a crash at any point leaves a working one stored.

The new password is stored beside the old one before the BMC hears of it, and drivers try both
meanwhile. The old one is dropped only after a login with the new one, and the new one only after
the BMC has refused the sole request to set it.
"""

import secrets
import string
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Final

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries import bmc_accounts, history
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.drivers.bmc.errors import CredentialsRefused
from baremetal_ha.drivers.interfaces.account import BmcAccount, PasswordRefused
from baremetal_ha.drivers.interfaces.base import unsupported
from baremetal_ha.drivers.interfaces.power import PowerInterface
from baremetal_ha.drivers.steps import Step, StepRun
from baremetal_ha.model.errors import BmcError, Unsupported
from baremetal_ha.model.node import ROTATED_AT
from baremetal_ha.model.steps import Done, Failed, Resume, StepResult, Waiting

LENGTH: Final = 16
SHORTEST: Final = 8
LONGEST: Final = 64
# A password has some of each. These marks pass vendors' rules, and mean nothing inside a URL.
CHARACTERS: Final = (string.ascii_lowercase, string.ascii_uppercase, string.digits, "-_")
# Seconds between logins while the BMC is silent or has yet to apply the change, and their number.
PAUSE: Final = 10.0
TRIES: Final = 12
_BOTH_KEPT: Final = "Both passwords stay stored, and logins try both. Rotate it again to settle it."


def new_password(length: int) -> str:
    """It begins with a letter, and has no run such as aa, ab or 21, which some BMCs forbid."""
    while True:
        password = "".join(secrets.choice("".join(CHARACTERS)) for _ in range(length))
        runs = any(abs(ord(a) - ord(b)) <= 1 for a, b in pairwise(password.lower()))
        complete = all(set(password) & set(kind) for kind in CHARACTERS)
        if password[0].isalpha() and complete and not runs:
            return password


@dataclass
class _Progress:
    """The checkpoint. It holds no password: those are in the node's encrypted driver_info."""

    # The new password was made by this operation, and not left by an earlier one.
    made: bool = False
    # Requests that may have reached the BMC, and whether it said yes to one.
    sent: int = 0
    accepted: bool = False
    tries: int = 0


class RotatePassword(Step):
    name = "rotate_password"
    resume = Resume.REPEAT

    def start(self, run: StepRun) -> StepResult:
        account = PowerInterface.of(run).account
        if account is None:
            raise unsupported(run.node, "changing the BMC's password")
        return _Rotation(run, account).advance()


class _Rotation:
    def __init__(self, run: StepRun, account: BmcAccount) -> None:
        self._run, self._account = run, account
        self._progress = _Progress(**run.checkpoint)

    def advance(self) -> StepResult:
        if not self._stored("next_password") and self._is_done():
            return Done()
        if not self._stored("next_password") and (waiting := self._store_new()):
            return waiting
        progress = self._progress
        try:
            # A login with a password that the BMC cannot have yet would count towards a lock-out.
            return self._send() if progress.made and not progress.sent else self._settle()
        except BmcError as error:
            return self._again(str(error))

    def _is_done(self) -> bool:
        """A conductor may have died between storing the proved password and ending the step."""
        run = self._run
        rotated_at = run.node.driver_internal_info.get(ROTATED_AT, "")
        return bool(rotated_at >= run.operation.created_at.isoformat())

    def _store_new(self) -> Waiting | None:
        run = self._run
        least, most = self._account.lengths(run)
        length = min(max(LENGTH, least), most, LONGEST)
        if length < max(least, SHORTEST):
            raise Unsupported(f"its BMC wants a password of {least} to {most} characters.")
        self._progress = _Progress(made=True)
        run.save_checkpoint(asdict(self._progress))
        holders = self._set_next(new_password(length))
        if not any(holder.node.protected_host for holder in holders):
            return None
        # The fence scheduler works from a copy of each node, which it renews once an interval.
        return self._wait(2 * run.conf.cluster.poll_interval, "fencing to learn the new password")

    def _send(self) -> StepResult:
        run, progress = self._run, self._progress
        progress.sent += 1
        run.save_checkpoint(asdict(progress))
        try:
            self._account.set_password(run, self._stored("next_password"))
        except PasswordRefused as refusal:
            return self._settle(refusal)
        progress.accepted = True
        run.save_checkpoint(asdict(progress))
        return self._settle()

    def _settle(self, refusal: PasswordRefused | None = None) -> StepResult:
        """Logins alone tell which password the BMC has, whatever it answered."""
        progress = self._progress
        if self._works("next_password"):
            self._run.write(self._store_proved)
            return Done()
        # This login also clears the BMC's count of failed ones.
        if not self._works("password"):
            return Failed(f"the BMC refuses the old and the new password. {_BOTH_KEPT}")
        # The BMC may yet apply a password that it accepted from an earlier operation.
        if refusal and progress.made and progress.sent == 1:
            self._set_next(None)
            return Failed(f"{refusal} The old password still works, and stays.")
        if refusal:
            return self._again(str(refusal))
        if progress.accepted:
            return self._again("the BMC accepted the new password, but only the old one works.")
        return self._send()

    def _again(self, problem: str) -> StepResult:
        self._progress.tries += 1
        if self._progress.tries >= TRIES:
            return Failed(f"{problem} {_BOTH_KEPT}")
        return self._wait(PAUSE, f"the BMC ({problem})")

    def _wait(self, seconds: float, awaited: str) -> Waiting:
        return Waiting(asdict(self._progress), seconds, timeout=0, awaited=awaited)

    def _works(self, key: str) -> bool:
        try:
            self._account.log_in(self._run, self._stored(key))
        except CredentialsRefused:
            return False
        return True

    def _stored(self, key: str) -> str:
        return str(self._run.node.driver_info.get(f"{self._account.prefix}_{key}") or "")

    def _holders(self, tx: Tx) -> list[bmc_accounts.Holder]:
        return bmc_accounts.holders(tx, NODES.get(tx, self._run.node.uuid), self._account.prefix)

    def _set_next(self, password: str | None) -> list[bmc_accounts.Holder]:
        def store(tx: Tx) -> list[bmc_accounts.Holder]:
            bmc_accounts.set_next(tx, self._holders(tx), password)
            return self._holders(tx)

        holders = self._run.write(store)
        self._run.node = holders[0].node
        return holders

    def _store_proved(self, tx: Tx) -> None:
        asker = self._run.operation.request.get("requested_by") or {}
        for holder in self._holders(tx):
            node = bmc_accounts.set_present(tx, holder, self._stored("next_password"))
            if self._run.conf.conductor.node_history:
                history.add(tx, node, "The BMC's password was rotated.", "password", **asker)
