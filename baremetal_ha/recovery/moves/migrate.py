"""One server's way off a running host: live if it runs, and cold if it is stopped."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, Final

from baremetal_ha.cloud.compute import Migration, Server
from baremetal_ha.cloud.errors import CloudBusy, CloudFault, CloudRefused
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import VMOVES
from baremetal_ha.model.move import MoveStatus, MoveType, VMove
from baremetal_ha.model.recovery import EntryKind, Job
from baremetal_ha.recovery.moves import groups
from baremetal_ha.recovery.reporting import alarms
from baremetal_ha.recovery.run import Run

# In verify intervals: the pause before a server that is busy is looked at again.
_BUSY_PAUSE: Final = 3
_TYPES: Final = {"active": MoveType.LIVE, "paused": MoveType.LIVE, "stopped": MoveType.COLD}
# A server in these states has no guest, and needs no running host.
PARKED: Final = ("shelved", "shelved_offloaded", "soft-delete", "deleted")
# Stands among destinations for "wherever Nova's scheduler says". No host has this name.
ANYWHERE: Final = ""


class OnTimeout(StrEnum):
    ABORT = "abort"
    FORCE_COMPLETE = "force-complete"


@dataclass(frozen=True, kw_only=True)
class MigrationPolicy:
    """What an operator has chosen. None leaves it to the options in `[drain]`."""

    parallel: int | None = None
    migration_timeout: float | None = None
    on_timeout: OnTimeout | None = None
    # A running server that cannot be live-migrated is stopped, moved and started again.
    allow_stop: bool = False


class ServerMigration:
    """Each method takes one step, saves it, and can be repeated by an engine that takes over."""

    def __init__(
        self, run: Run[Job], policy: MigrationPolicy, row: VMove, records: Sequence[Migration]
    ) -> None:
        self.row = row
        self._run = run
        self._policy = policy
        self._records = records
        self._timeout: float = policy.migration_timeout or run.conf.drain.migration_timeout

    def start(self, server: Server | None, choose: Callable[[VMove], str | None]) -> None:
        """`choose` gives a destination that has not been tried, if one is left."""
        if server is None or server.vm_state in PARKED:
            return self._end(MoveStatus.IGNORED, "It is shelved or deleted.")
        if server.host != self.row.source_host:
            return self._found_elsewhere(server)
        if server.task_state is not None:
            return self._rest(f"It is busy: {server.task_state}.")
        if (kind := _TYPES.get(server.vm_state)) is None:
            return self._end(MoveStatus.FAILED, f"Nova migrates no {server.vm_state} server.")
        if self.row.type == MoveType.COLD and self.row.wanted_state == "active":
            if server.vm_state == "paused":
                text = "It could not be live-migrated, and Nova cold-migrates no paused server."
                return self._end(MoveStatus.FAILED, text)
            kind = MoveType.COLD
        if kind != self.row.type:
            self._save(type=kind, failures=0)
        if (target := choose(self.row)) is None:
            return self._give_up(self.row.message or "No other host may take it.")
        try:
            return self._send(target or None)
        except groups.GroupBusy:
            return None

    def follow(self, *, abort_because: str | None) -> None:
        """Nova's record alone tells how most migrations go, so the server is seldom read."""
        new = [each for each in self._records if each.id not in self.row.past_migrations]
        if not new:
            if self._run.overdue(self._run.conf.host_failure.lost_request_wait, self._asked_at):
                self._settle("Nova shows no trace of the request to migrate.")
        elif (record := new[-1]).arrived:
            self._arrive(record.dest_host)
        elif record.failed:
            self._settle(None)
        elif self._run.overdue(2 * self._patience, self._asked_at):
            late = f"Nova has not ended its migration, which is still `{record.status}`."
            self._end_with_alarm(late)
        elif record.status == "finished":
            self._tell_nova(lambda: self._run.nova.confirm_resize(self.row.instance_uuid))
        elif self.row.type == MoveType.LIVE:
            self._watch(record, abort_because)

    @property
    def _attempt(self) -> dict[str, Any]:
        return self.row.attempts[-1]

    @property
    def _asked_at(self) -> datetime:
        return datetime.fromisoformat(self._attempt["at"])

    @property
    def _patience(self) -> float:
        """A host runs one live migration at a time by default, and queues the others."""
        return self._timeout * int(self._policy.parallel or self._run.conf.drain.parallel)

    def _send(self, target: str | None) -> None:
        run, earlier, now = self._run, self.row.attempts, self._run.now
        live = self.row.type == MoveType.LIVE
        self._save(
            f"{'live' if live else 'cold'}-migrating{f' to {target}' if target else ''}",
            claim_group=True,
            status=MoveStatus.ONGOING,
            start_time=self.row.start_time or now,
            attempts=[*earlier, {"at": now.isoformat(), "target": target, "type": self.row.type}],
            past_migrations=[record.id for record in self._records],
            step_started_at=None,
        )
        try:
            (run.nova.live_migrate if live else run.nova.migrate)(self.row.instance_uuid, target)
        except CloudBusy:
            self._save(attempts=earlier)
            raise
        except CloudFault as error:
            # Nova may have begun all the same, so the attempt stays open until its record tells.
            self._save(str(error))
        except CloudRefused as error:
            if "while it is in" in str(error):
                # Its owner has just done something to it, so it is looked at afresh.
                self._save(str(error), attempts=earlier)
            else:
                self._close_attempt(str(error))
                self._give_up(str(error))

    def _watch(self, record: Migration, abort_because: str | None) -> None:
        run, ids = self._run, (self.row.instance_uuid, record.number)
        copying = record.status == "running"
        if copying and self.row.step_started_at is None:
            self._save(step_started_at=run.now)
        if "intervention" in self._attempt:
            return
        since = self.row.step_started_at
        late = run.overdue(self._timeout, since) if since else False
        policy = self._policy.on_timeout or run.conf.drain.on_timeout
        if late and copying and policy == OnTimeout.FORCE_COMPLETE and not abort_because:
            text = f"It has not converged within {self._timeout:g} s, and is forced to complete."
            taken = self._tell_nova(lambda: run.nova.force_complete(*ids))
        elif abort_because or late or run.overdue(self._patience, self._asked_at):
            text = abort_because or f"Its live migration did not end within {self._timeout:g} s."
            taken = self._tell_nova(lambda: run.nova.abort_migration(*ids))
        else:
            return
        if taken:
            noted = self._attempt | {"intervention": text, "final": not abort_because}
            self._save(text, attempts=[*self.row.attempts[:-1], noted])

    def _tell_nova(self, request: Callable[[], None]) -> bool:
        """A refusal means that the migration has moved on, which the next look will show."""
        try:
            request()
        except (CloudRefused, CloudFault):
            return False
        return True

    def _settle(self, cause: str | None) -> None:
        """The attempt has not been seen to succeed, so the server itself has to tell."""
        run = self._run
        server = run.nova.server(self.row.instance_uuid)
        if server is None:
            self._close_attempt("deleted")
            return self._end(MoveStatus.IGNORED, "It has been deleted.")
        if server.task_state and not run.overdue(2 * self._patience, self._asked_at):
            return None
        cause = self._attempt.get("intervention") or cause or server.fault
        cause = cause or run.nova.last_failure(server.id) or "Nova gave no reason."
        if server.vm_state == "error" or server.task_state:
            state = server.task_state or "in error"
            return self._end_with_alarm(f"Its migration failed, and it is {state}. {cause}")
        if server.host != self.row.source_host:
            return self._arrive(server.host)
        final = self._attempt.get("final") or self.row.failures + 1 >= run.conf.drain.attempts
        self._close_attempt(cause)
        return self._give_up(cause) if final else None

    def _close_attempt(self, result: str) -> None:
        attempts = [*self.row.attempts[:-1], self._attempt | {"result": result}]
        failures = self.row.failures + 1
        self._save(result, attempts=attempts, failures=failures, message=result)

    def _give_up(self, cause: str) -> None:
        live = self.row.type == MoveType.LIVE
        if live and self._policy.allow_stop and not self._run.work.cancelled_by:
            text = "It cannot be live-migrated, so it is stopped, moved and started again."
            self._save(text, type=MoveType.COLD, wanted_state="active", failures=0)
        else:
            self._end(MoveStatus.FAILED, cause)

    def _rest(self, why: str) -> None:
        run = self._run
        since = self.row.step_started_at or run.now
        if run.overdue(self._timeout, since):
            return self._end(MoveStatus.FAILED, why)
        again = run.now + timedelta(seconds=_BUSY_PAUSE * run.conf.verify_interval)
        return self._save(message=why, step_started_at=since, retry_at=again)

    def _found_elsewhere(self, server: Server) -> None:
        self._end(MoveStatus.IGNORED, f"It is on {server.host} already.")

    def _arrive(self, host: str | None) -> None:
        attempts = [*self.row.attempts[:-1], self._attempt | {"result": "arrived"}]
        self._end(MoveStatus.SUCCEEDED, None, attempts=attempts, dest_host=host)

    def _end_with_alarm(self, text: str) -> None:
        run, server = self._run, (self.row.instance_uuid, self.row.instance_name)
        run.write(lambda tx: alarms.about_server(tx, run.host(tx), *server, text))
        self._end(MoveStatus.FAILED, text)

    def _end(self, status: MoveStatus, message: str | None, **changes: Any) -> None:
        text = message or f"on {changes['dest_host']}"
        changes |= {"status": status, "message": message, "end_time": self._run.now}
        self._save(f"{status}: {text}", **changes)

    def _save(self, text: str | None = None, *, claim_group: bool = False, **changes: Any) -> None:
        def save(tx: Tx) -> VMove:
            if claim_group:
                groups.claim(tx, self.row)
            if text:
                self._run.note(tx, EntryKind.MOVE, f"Server {self.row.label}: {text}")
            return VMOVES.update(tx, VMOVES.get(tx, self.row.uuid), **changes)

        self.row = self._run.write(save)
