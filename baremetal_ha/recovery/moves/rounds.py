"""One round of an evacuation: follow the moves under way, then start those that may start."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import cache
from typing import Final, TypeVar

from baremetal_ha.cloud.compute import Migration, Server
from baremetal_ha.cloud.errors import CloudFault, CloudUnavailable
from baremetal_ha.model import request_ids
from baremetal_ha.model.host_failure import ServerList
from baremetal_ha.model.move import MoveStatus, VMove
from baremetal_ha.model.recovery import EntryKind, Notification
from baremetal_ha.model.work_state import WorkState
from baremetal_ha.recovery.moves import destinations, groups, planning
from baremetal_ha.recovery.moves.evacuate import Move
from baremetal_ha.recovery.moves.source import CannotMove, Source, proved_off
from baremetal_ha.recovery.run import Run, Wait

# More requests at once only queue in Nova's API, and delay the first server.
PARALLEL_REQUESTS: Final = 8
# For so few servers, a request each is cheaper than a list.
FEW: Final = 2
# A host with many servers is not listed whole for each small batch of them.
_LISTED_PER_REQUEST: Final = 8
# Seconds for which a recovery's first server has Nova's API to itself.
HEAD_START: Final = 0.2

T = TypeVar("T")


def in_parallel(
    step: Callable[[T], None], items: Sequence[T], width: int, head_start: float = 0
) -> None:
    if items:
        # Not futurist's, whose idle threads take a second to end.
        with ThreadPoolExecutor(width, initializer=request_ids.heir()) as pool:
            steps = [pool.submit(step, items[0])]
            wait(steps, head_start)
            steps += [pool.submit(step, item) for item in items[1:]]
        for taken in steps:
            taken.result()


@dataclass(frozen=True)
class Window(WorkState, key="window"):
    """How many servers may move at a time, once Nova has been overloaded."""

    size: int | None = None


class Round:
    """It reads Nova with a few list calls, however many servers there are."""

    def __init__(
        self, run: Run[Notification], unended: Sequence[VMove], source: Source, listed: ServerList
    ) -> None:
        self._run = run
        self._rows = unended
        self._source = source
        self._live_migrating = listed.live_migrating
        self._widest: int = run.conf.host_failure_recovery_threads
        self._window = run.work.get(Window).size or self._widest
        self._overloaded = threading.Event()

    def advance(self, *, starting: bool = True) -> None:
        """Raises `Wait` if any move is left."""
        moves = self._load()
        for move in moves:
            move.end_if_running_elsewhere()
        due = [move for move in moves if move.needs_a_look]
        self._each(due, lambda move, server: move.follow(server))
        arrivals = sum(move.row.status is MoveStatus.SUCCEEDED for move in moves)
        try:
            # What failed in this round waits for the next, and its fresh records.
            if starting:
                self._start([move for move in moves if move.row.moving], skip=due)
        except CannotMove as reason:
            for move in moves:
                if move.row.moving and move.row.on_source:
                    move.stay(str(reason))
        finally:
            self._adjust_window(arrivals)
        if left := [m.row for m in moves if m.row.moving and (starting or not m.row.on_source)]:
            plain = not (due or self._overloaded.is_set())
            text = "Nova is moving the servers."
            if all(row.on_source and row.failures for row in left):
                text = f"Servers will be tried again. {left[0].instance_name}: {left[0].message}"
            raise Wait(text, seconds=self._pause(left) if plain else None)

    def _load(self) -> list[Move]:
        run = self._run
        records = defaultdict[str, list[Migration]](list)
        # Records first: a server that is read after its record is at least as far along.
        for record in run.nova.evacuations(run.work.host_name):
            records[record.server_id].append(record)
        moves = [Move(run, row, records[row.instance_uuid]) for row in self._rows]
        if any(row.in_flight for row in self._rows):
            dead = run.read(lambda tx: proved_off(tx, run.engine.heartbeats.latest))
            allocated = cache(self._allocated_on)
            for move in moves:
                move.note_dead_hosts(dead, allocated)
        return moves

    def _allocated_on(self, host: str) -> frozenset[str]:
        providers = [uuid for uuid, name in self._run.nova.hypervisors().items() if name == host]
        placement = self._run.engine.placement
        return frozenset(server for uuid in providers for server in placement.allocations(uuid))

    def _pause(self, rows: Sequence[VMove]) -> float | None:
        now = self._run.now
        ages = [
            (now - (row.step_started_at or now)).total_seconds() for row in rows if row.in_flight
        ]
        return planning.pause_for(ages, self._run.conf.verify_interval) if ages else None

    def _start(self, moves: Sequence[Move], skip: Sequence[Move]) -> None:
        run = self._run
        if not any(move.row.on_source for move in moves):
            return
        self._source.heed_outage()
        # Detection keeps this fresh enough for a round that may start nothing.
        self._source.uphold_fence(run.engine.heartbeats.latest.get(run.work.host_name))
        self._leave_live_migrated(moves)
        moves = self._without_exhausted([move for move in moves if move.row.moving])
        rested = [m.row for m in moves if not (m.row.on_source and self._rests(m.row))]
        chosen = planning.next_to_start(
            rested,
            self._window,
            run.read(lambda tx: groups.busy(tx, self._rows)),
            by_tier=not run.overdue(run.conf.host_failure.priority_wait),
        )
        ids = {row.id for row in chosen} - {move.row.id for move in skip}
        if not (starting := [move for move in moves if move.row.id in ids]):
            return
        pulse = self._source.uphold_fence()
        destination = destinations.current(run)

        def start(move: Move, server: Server | None) -> None:
            # A round lasts as long as Nova is slow, and the proof may not.
            self._source.uphold_fence(pulse)
            move.start(server, lambda server: destination.name_for(server, move.row))

        self._each(starting, start, 0 if any(row.attempts for row in self._rows) else HEAD_START)

    def _rests(self, row: VMove) -> bool:
        return row.retry_at is not None and self._run.now < row.retry_at

    def _leave_live_migrated(self, moves: Sequence[Move]) -> None:
        """Such a server may run on its destination, though Nova has not recorded that."""
        run, migrating = self._run, self._live_migrating
        if not (
            unsure := [m for m in moves if m.row.on_source and m.row.instance_uuid in migrating]
        ):
            return
        dead = run.read(lambda tx: proved_off(tx, run.engine.heartbeats.latest))
        for move in unsure:
            if (destination := migrating[move.row.instance_uuid]) in dead:
                continue
            server = run.nova.server(move.row.instance_uuid)
            if server and server.host == move.row.source_host:
                destinations.await_fence_of(run, destination)
                move.leave(planning.may_run_elsewhere(destination))

    def _without_exhausted(self, moves: Sequence[Move]) -> list[Move]:
        """Servers that keep failing go to the next destination, once the others are through."""
        run, options = self._run, self._run.conf.host_failure
        spent = [
            m for m in moves if m.row.on_source and m.row.failures >= options.evacuation_attempts
        ]
        if not spent:
            return list(moves)
        if run.read(lambda tx: destinations.has_next(tx, run)):
            if len(spent) == len(moves):
                run.write(lambda tx: destinations.take_next(tx, run))
            return [move for move in moves if move not in spent]
        for move in spent:
            failure = move.row.message or ""
            if planning.found_no_room(failure) or run.overdue(options.evacuation_patience):
                move.stay(f"it could not be moved. {failure}")
        return [move for move in moves if move.row.moving]

    def _each(
        self,
        moves: Sequence[Move],
        step: Callable[[Move, Server | None], None],
        head_start: float = 0,
    ) -> None:
        def take_step(move: Move) -> None:
            if self._overloaded.is_set():
                return
            try:
                server_id = move.row.instance_uuid
                step(move, servers.get(server_id) or self._read_server(server_id))
            except CloudFault as error:
                move.note_fault(error)
            except CloudUnavailable as error:
                self._run.nova_failed(error)
                self._overloaded.set()

        if moves and not self._overloaded.is_set():
            servers = {server.id: server for server in self._list_servers(moves)}
            in_parallel(take_step, moves, min(PARALLEL_REQUESTS, self._window), head_start)

    def _read_server(self, server_id: str) -> Server | None:
        try:
            return self._run.nova.server(server_id)
        except CloudFault:
            # A list shows less of each server, and may do without what fails.
            for server in self._run.nova.servers_on(self._run.work.host_name):
                if server.id == server_id:
                    return server
            raise

    def _list_servers(self, moves: Sequence[Move]) -> list[Server]:
        run = self._run
        just_listed, run.listing = run.listing, None
        if just_listed:
            return just_listed.servers.result()
        arrived = [m.record.created_at for m in moves if m.record and m.record.arrived]
        servers = []
        if len(moves) - len(arrived) > max(FEW, len(self._rows) / _LISTED_PER_REQUEST):
            servers += run.nova.servers_on(run.work.host_name)
        if len(arrived) > FEW:
            servers += run.nova.servers_changed_since(min(arrived))
        return servers

    def _adjust_window(self, arrivals: int) -> None:
        if self._overloaded.is_set():
            window = max(1, self._window // 2)
            if window != self._window:
                text = f"Nova is overloaded, so at most {window} servers move at a time."
                self._run.tell(text, EntryKind.DECISION)
        else:
            window = min(self._widest, self._window + arrivals)
        if window != self._window:
            self._run.store(Window(window))
