"""One server's way off a fenced host: start, follow Nova's record, restore its state."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from baremetal_ha.cloud.compute import DISK_NOT_SEEN, Migration, Server
from baremetal_ha.cloud.errors import CloudBusy, CloudFault, CloudRefused, CloudUnavailable
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.recovery import HOSTS, VMOVES
from baremetal_ha.model.move import MoveStatus, VMove
from baremetal_ha.model.recovery import EntryKind, Notification
from baremetal_ha.model.segment import Storage
from baremetal_ha.recovery.moves import groups, locks, planning
from baremetal_ha.recovery.reporting import alarms, downtime
from baremetal_ha.recovery.run import Run


class Move:
    """Each method takes one step, saves it, and can be repeated by an engine that takes over."""

    def __init__(self, run: Run[Notification], row: VMove, records: Sequence[Migration]) -> None:
        self.row = row
        self._run = run
        self._records = records
        # The destination of the open attempt, if that host has been proved off.
        self._lost_to: str | None = None

    @property
    def record(self) -> Migration | None:
        """The record that tells most about the latest attempt."""
        records = self._attempt_records()
        ended = [r for r in records if r.arrived] or [r for r in records if r.failed]
        new = [r for r in records if r.id not in self.row.past_migrations]
        telling = ended or new
        return telling[-1] if telling else None

    @property
    def needs_a_look(self) -> bool:
        """Whether `follow` has anything to do. Nova's record alone tells, with no server read."""
        if not self.row.in_flight:
            return not self.row.ended and self.row.dest_host is not None
        if self.record is None:
            return self._overdue(self._run.conf.host_failure.lost_request_wait)
        return bool(self._lost_to) or not self.record.running or self._overdue(self._limit)

    def note_dead_hosts(
        self, held_since: Mapping[str, datetime], allocated: Callable[[str], frozenset[str]]
    ) -> None:
        """Nova never ends the record of a move whose destination has died."""
        if not (self.row.in_flight and self.record and self.record.running):
            return
        blamed = {attempt.get("lost_to") for attempt in self.row.attempts}
        named = {r.dest_host for r in self._attempt_records() if r.dest_host} - blamed
        asked_at = datetime.fromisoformat(self.row.attempts[-1]["at"])
        for host in held_since.keys() - blamed - {self.row.source_host}:
            # Only a destination that takes the request enters its name. Until then Placement
            # knows, but a host that failed earlier still holds what has long left it.
            unnamed = not named and held_since[host] > asked_at
            if named == {host} or (unnamed and self.row.instance_uuid in allocated(host)):
                self._lost_to = host

    def start(self, server: Server | None, target: Callable[[Server], str | None]) -> None:
        """Raises `CloudUnavailable` if Nova is overloaded."""
        if server is None or server.vm_state == "deleted":
            return self._end(MoveStatus.IGNORED, "The server has been deleted.")
        wanted = self.row.wanted_state or planning.wanted_state(server)
        # Whoever else has moved it may have had it rebuilt.
        unchecked: dict[str, Any] = {"wanted_state": wanted, "disk_checked": server.has_host_disk}
        if record := self._record_to_adopt(server):
            self._save(**unchecked)
            return self._open_attempt(record.dest_host, "Nova is moving it already", adopt=record)
        if server.host != self.row.source_host:
            return self._end(
                MoveStatus.IGNORED, f"The server is on {server.host} already.", **unchecked
            )
        if reason := planning.immovable(server):
            return self._end(MoveStatus.IGNORED, reason)
        if reason := planning.pinned(server):
            return self.stay(reason, wanted_state=wanted)

        locking = planning.needs_lock(server, self.row, wanted)
        self._save(
            status=MoveStatus.ONGOING,
            start_time=self.row.start_time or self._run.now,
            wanted_state=wanted,
            locked_by_us=self.row.locked_by_us or (locking and not server.locked),
            disk_checked=server.has_host_disk and not self.row.rebuild,
        )
        destination = target(server)
        try:
            if locking:
                locks.lock(self._run, server)
            if planning.needs_reset(server, wanted) and not self._reset(server, destination):
                return None
        except CloudRefused as error:
            return self._fail(str(error))
        try:
            return self._evacuate(destination)
        except groups.GroupBusy:
            return None

    def stay(self, reason: str, **changes: Any) -> None:
        text = f"It waits for its own host: {reason.rstrip('. ')}."
        self._save(text, stays_because=reason.rstrip(". "), message=text, **changes)

    def leave(self, reason: str) -> None:
        """For a server that may run on the destination of a live migration."""
        run, server = self._run, (self.row.instance_uuid, self.row.instance_name)
        run.write(lambda tx: alarms.about_live_migration(tx, run.host(tx), *server, reason))
        self._end(MoveStatus.IGNORED, reason)

    def note_fault(self, error: CloudFault) -> None:
        """An HTTP 500 may lie with this one server, and must not hold the others back."""
        if self.row.on_source:
            self._fail(str(error))
        elif self._overdue(self._limit):
            self._end(MoveStatus.FAILED, str(error))

    def end_if_running_elsewhere(self) -> None:
        """The common case, which costs Nova no request: it starts a server that was running."""
        record = self.record if self.row.in_flight else None
        if record and record.arrived and record.dest_host and self.row.wanted_state == "active":
            attempts = self._attempts_ending("arrived")
            self._end(MoveStatus.SUCCEEDED, None, attempts=attempts, dest_host=record.dest_host)

    def follow(self, server: Server | None) -> None:
        if server is None or server.vm_state == "deleted":
            return self._end(MoveStatus.IGNORED, "The server has been deleted.")
        if self.row.in_flight:
            self._check_attempt(server)
        if self.row.dest_host is not None:
            self._restore(server)
        return None

    @property
    def _limit(self) -> float:
        limit: float = self._run.conf.wait_period_after_evacuation
        return limit

    def _attempt_records(self) -> list[Migration]:
        """Nova gives a new attempt the oldest record that is still `accepted`, if there is one."""
        unended = self.row.attempts[-1].get("unended", ()) if self.row.attempts else ()
        return [r for r in self._records if r.id not in self.row.past_migrations or r.id in unended]

    def _record_to_adopt(self, server: Server) -> Migration | None:
        """A move that an operator started, or a request of ours that was only slow."""
        if not self._records:
            return None
        last, attempts = self._records[-1], self.row.attempts
        if attempts and last.id in attempts[-1].get("seen", ()):
            return None
        # Nova shows the server active a moment before it is done; it also leaves dead records.
        nova_time = self._run.engine.heartbeats.nova_time or last.created_at
        recent = nova_time - last.created_at < timedelta(seconds=self._limit)
        if last.running and (server.rebuilding or recent):
            return last
        ours = attempts and last.id not in self.row.past_migrations
        return last if ours and last.arrived else None

    def _reset(self, server: Server, target: str | None) -> bool:
        """Return False if the server is not to be evacuated after all."""
        if not planning.is_evacuable(server):
            # Nova checks for a vTPM, a share or an accelerator before it checks the state. So
            # this request is refused in any case, and its answer says if a reset is of any use.
            try:
                self._evacuate(target, probing=True)
            except groups.GroupBusy:
                return False
            if self.row.stays or self.row.in_flight:
                return False
        state = "active" if self.row.wanted_state == "active" else "error"
        self._run.nova.reset_state(server.id, state)
        return True

    def _evacuate(self, target: str | None, *, probing: bool = False) -> None:
        earlier = self.row.attempts
        verb = "rebuilding" if self.row.rebuild else "evacuating"
        self._open_attempt(
            target, None if probing else f"{verb}{f' to {target}' if target else ''}"
        )
        try:
            nova = self._run.nova
            send = nova.evacuate_with_disk if self.row.disk_checked else nova.evacuate
            send(self.row.instance_uuid, target)
        except CloudBusy:
            self._save(attempts=earlier)
            raise
        except (CloudRefused, CloudUnavailable) as error:
            if planning.is_final_refusal(error):
                self.stay(str(error), attempts=self._attempts_ending(str(error), final=True))
            elif isinstance(error, CloudUnavailable):
                # Nova would take a second request too, and move the server twice.
                self._save(str(error), step_started_at=self._run.now)
                raise
            elif probing:
                self._save(attempts=earlier)
            else:
                self._fail(str(error), attempts=self._attempts_ending(str(error)))

    def _open_attempt(
        self, target: str | None, text: str | None, adopt: Migration | None = None
    ) -> None:
        now = self._run.now
        past = [found for found in self._records if found != adopt]
        attempt = {
            "at": now.isoformat(),
            "target": target,
            "unended": [r.id for r in past if r.running],
        }
        self._save(
            text,
            first=None if adopt else lambda tx: groups.claim(tx, self.row),
            status=MoveStatus.ONGOING,
            start_time=self.row.start_time or now,
            attempts=[*self.row.attempts, attempt],
            past_migrations=[found.id for found in past],
            step_started_at=now,
        )

    def _fail(self, failure: str, **changes: Any) -> None:
        failures = self.row.failures + 1
        pause = planning.backoff(failures, self._run.conf.host_failure.evacuation_backoff)
        retry_at = self._run.now + timedelta(seconds=pause)
        self._save(failure, failures=failures, message=failure, retry_at=retry_at, **changes)

    def _attempts_ending(self, result: str, **facts: Any) -> list[dict[str, Any]]:
        facts |= {"result": result, "seen": [found.id for found in self._records if found.running]}
        return [*self.row.attempts[:-1], self.row.attempts[-1] | facts]

    def _check_attempt(self, server: Server) -> None:
        record = self.record
        elsewhere = server.host != self.row.source_host and not server.rebuilding
        if elsewhere or (record and record.arrived):
            self._save(
                attempts=self._attempts_ending("arrived"),
                dest_host=server.host
                if elsewhere or not record
                else record.dest_host or server.host,
                step_started_at=self._run.now,
            )
        elif self._lost_to:
            self._give_up_destination(self._lost_to)
        elif (record and record.running) or server.rebuilding:
            # The attempt stays open: a move in progress is never reset, and a retry follows it.
            if self._overdue(self._limit):
                late = f"Nova has not ended the evacuation within {self._limit:g} s."
                self._end(MoveStatus.FAILED, late)
        elif record and record.status == "failed" and self._disk_was_not_seen(server):
            self._heed_disk_check(server, record)
        else:
            failure = "Nova shows no trace of the request to evacuate."
            if record:
                # Nova shows a fault only for a server in error. A named host leaves it active.
                fault = server.fault or (planning.NO_ROOM if record.status == "error" else None)
                cause = f": {fault}" if fault else "."
                failure = f"Nova's evacuation ended as {record.status}{cause}"
            self._fail(failure, attempts=self._attempts_ending(failure))

    def _give_up_destination(self, host: str) -> None:
        text = f"Its destination, {host}, has failed and is off."
        self._save(text, message=text, attempts=self._attempts_ending(text, lost_to=host))
        # A second request would be refused too, and leave a record that nothing ends. The first
        # one's ends when its destination returns.
        if self.row.disk_checked and self._run.read(self._run.host).storage_seen is Storage.LOCAL:
            self.stay(f"{planning.LOCAL_DISK}, and {host} has failed before it could say so")

    def _disk_was_not_seen(self, server: Server) -> bool:
        return self.row.disk_checked and DISK_NOT_SEEN in (server.fault or "")

    def _heed_disk_check(self, server: Server, record: Migration) -> None:
        run, text = self._run, f"{record.dest_host or 'The destination'} does not see its disk."
        attempts = self._attempts_ending(text)
        host, segment = run.write(
            lambda tx: (HOSTS.update(tx, run.host(tx), storage_seen=Storage.LOCAL), run.segment(tx))
        )
        last_try = self.row.failures + 1 >= run.conf.host_failure.evacuation_attempts
        if host.known_storage(segment) is Storage.SHARED and not last_try:
            # That one destination may have lost its mount.
            self._fail(text, attempts=attempts)
        elif planning.may_rebuild(server, segment, run.conf):
            self._save(f"{text} A rebuild has been chosen for it.", attempts=attempts, rebuild=True)
        else:
            self.stay(planning.LOCAL_DISK, attempts=attempts)

    def _restore(self, server: Server) -> None:
        wanted, state = self.row.wanted_state, server.vm_state
        if server.task_state is None and state == wanted:
            return self._end(MoveStatus.SUCCEEDED, None)
        conf = self._run.conf
        limit = (
            conf.wait_period_after_power_on
            if wanted == "active"
            else conf.wait_period_after_power_off
        )
        if self._overdue(limit):
            late = f"The server has moved, but is {state} and not {wanted} after {limit:g} s."
            return self._end(MoveStatus.FAILED, late)
        if server.task_state is not None:
            return None
        try:
            if state == "active" or (state == "error" and wanted == "stopped"):
                self._run.nova.stop(server.id)
            elif state == "stopped" and wanted == "error":
                self._run.nova.reset_state(server.id, "error")
            elif state == "stopped":
                self._run.nova.start(server.id)
        except CloudRefused as error:
            if error.status != 409:
                self._end(MoveStatus.FAILED, str(error))
        return None

    def _end(self, status: MoveStatus, message: str | None, **changes: Any) -> None:
        text = (
            message or f"{self.row.wanted_state} on {changes.get('dest_host', self.row.dest_host)}"
        )
        changes |= {"status": status, "message": message, "end_time": self._run.now}
        self._save(f"{status}: {text}", **changes)

    def _arrival(self) -> datetime:
        """We may look late, as after a takeover. Nova's time counts as far as ours bears it out."""
        now, record = self._run.now, self.record
        if not (record and record.arrived and record.updated_at and self.row.attempts):
            return now
        return min(max(record.updated_at, datetime.fromisoformat(self.row.attempts[-1]["at"])), now)

    def _overdue(self, seconds: float) -> bool:
        return self._run.overdue(seconds, self.row.step_started_at)

    def _save(
        self, text: str | None = None, first: Callable[[Tx], None] | None = None, **changes: Any
    ) -> None:
        def save(tx: Tx) -> VMove:
            if first:
                first(tx)
            if text:
                self._run.note(tx, EntryKind.MOVE, f"Server {self.row.label}: {text}")
            if changes.get("status") is MoveStatus.SUCCEEDED and self.row.wanted_state == "active":
                downtime.ran_again(
                    tx, self.row.instance_uuid, self.row.source_host, self._arrival()
                )
            return VMOVES.update(tx, VMOVES.get(tx, self.row.uuid), **changes)

        self.row = self._run.write(save)
