"""Takes one node through provision states, a move at a time."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Final

from baremetal_ha.api.bulk.client import ApiClient, Refused, at_rest, label
from baremetal_ha.model.errors import Error, Unavailable
from baremetal_ha.model.explanation import sentence
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.masking import MASK
from baremetal_ha.model.states import State, Verb

# How long a node may be locked, or the service busy or away, before we give up on it.
PATIENCE: Final = 120.0


class Stopped(Error):
    """A node cannot go on. The others do."""


@dataclass(frozen=True)
class Move:
    verb: Verb
    goal: State
    # JSON patch operations that go first. They must be safe to repeat.
    patch: Sequence[JsonObject] = field(default=(), repr=False)
    body: JsonObject = field(default_factory=dict, repr=False)
    # False if the route itself looks at the state in which the move ended.
    must_succeed: bool = True
    awaited: bool = True


# Yields each move, and is sent the node once that has ended.
Route = Generator[Move, JsonObject, None]


class Course:
    """One node on its route."""

    def __init__(self, api: ApiClient, node: JsonObject, route: Route) -> None:
        self._api, self._route = api, route
        self.node = node
        self.name = label(node)
        self.doing = str(node["provision_state"])
        self.failure: str | None = None
        self.ended = False
        self.under_way = False
        self._move: Move | None = None
        self._maybe_sent = False
        self._hindered_since: float | None = None

    def advance(self, *, others_under_way: bool) -> None:
        try:
            self._poll() if self.under_way else self._begin()
            self._hindered_since = None
        except (Refused, Unavailable) as error:
            status = error.status if isinstance(error, Refused) else None
            # The service limits how many nodes it works on, and ours may be those.
            if self._hindered_since is None or (status == 503 and others_under_way):
                self._hindered_since = time.monotonic()
            passing = status in (None, 502, 503, 504) or (status == 409 and self._is_locked())
            self.doing = f"waiting: {error}"
            if not passing or time.monotonic() - self._hindered_since > PATIENCE:
                self.fail(str(error))
        except Error as error:
            self.fail(str(error))

    def fail(self, reason: str) -> None:
        self.failure, self.ended, self.under_way = sentence(reason), True, False
        self.doing = f"FAILED: {reason}"

    def _is_locked(self) -> bool:
        with suppress(Error):
            return bool(self._read()["reservation"])
        return True

    def _read(self) -> JsonObject:
        return self._api.get("nodes", self.node["uuid"])

    def _begin(self) -> None:
        if self._move is None:
            self._take(lambda: next(self._route))
        if self._move is None:
            return
        move, uuid, now = self._move, self.node["uuid"], self._read()
        moved = any(now[key] != self.node[key] for key in ("provision_updated_at", "instance_uuid"))
        if moved and not self._maybe_sent:
            raise Stopped(f"Somebody else has acted on it, and it is {now['provision_state']}.")
        if not moved:
            if move.patch:
                self._api.call("PATCH", "nodes", uuid, body=list(move.patch))
            self._send(move)
        self.under_way = True
        self._poll()

    def _send(self, move: Move) -> None:
        # If the answer is lost, the node's state tells whether the request arrived.
        self._maybe_sent = True
        body = {"target": move.verb, **move.body}
        try:
            self._api.call("PUT", "nodes", self.node["uuid"], "states", "provision", body=body)
        except Refused as refusal:
            self._maybe_sent = refusal.foreign
            if not refusal.foreign:
                self._undo(move.patch)
            raise

    def _undo(self, patch: Sequence[JsonObject]) -> None:
        """A node that was refused must go on describing the system that it runs."""
        undoing: list[JsonObject] = []
        for path in dict.fromkeys(operation["path"] for operation in patch):
            name, _, key = path[1:].partition("/")
            old = self.node[name].get(key) if key else self.node[name]
            if MASK not in str(old):
                undoing.append({"op": "add", "path": path, "value": "" if old is None else old})
            if old is None:
                undoing.append({"op": "remove", "path": path})
        if undoing:
            with suppress(Error):
                self._api.call("PATCH", "nodes", self.node["uuid"], body=undoing)

    def _poll(self) -> None:
        assert self._move is not None
        if self._move.awaited and (doing := self._work_under_way()):
            self.doing = doing
            return
        self.node = node = self._read()
        self.doing = state = node["provision_state"]
        if self._move.awaited and not at_rest(node):
            return
        if at_rest(node) and state != self._move.goal and self._move.must_succeed:
            raise Stopped(node["last_error"] or f"It ended in state {state}.")
        self._take(lambda: self._route.send(node))

    def _work_under_way(self) -> str | None:
        try:
            told = self._api.get("nodes", self.node["uuid"], "explanation")["explanation"]
        except Refused:
            return None  # A lessee may not ask, and is shown only the state.
        waits = told["waiting_for"] not in (None, "the step to end")
        wait = f" waiting for {told['waiting_for']}." if waits else ""
        return f"{told['state']}:{wait} {told['summary']}" if told["under_way"] else None

    def _take(self, following: Callable[[], Move]) -> None:
        self._move, self.under_way, self._maybe_sent = None, False, False
        try:
            self._move = following()
        except StopIteration:
            self.ended = True
        except Error as error:
            # A route that has raised is over, so this must not count as a passing hindrance.
            raise Stopped(str(error)) from None
