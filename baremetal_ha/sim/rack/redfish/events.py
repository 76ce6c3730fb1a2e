"""The event service, with a stream that tells of each change to a part's health."""

import json
import queue
from collections.abc import Generator
from typing import Final

from baremetal_ha.sim.rack.machine import Machine
from baremetal_ha.sim.rack.redfish import http
from baremetal_ha.sim.rack.redfish.http import ROOT, Reply, Request, Routes

SERVICE: Final = f"{ROOT}/EventService"
STREAM: Final = f"{SERVICE}/SSE"
SUBSCRIPTIONS: Final = f"{SERVICE}/Subscriptions"
# Seconds between looks at whether the client has gone.
PATIENCE: Final = 1.0


def routes(machine: Machine) -> Routes:
    def show(_: Request) -> Reply:
        stream = {"ServerSentEventUri": STREAM} if machine.parts.sends_events else {}
        return http.resource(
            SERVICE,
            "EventService.v1_5_0",
            ServiceEnabled=True,
            Subscriptions=http.link(SUBSCRIPTIONS),
            **stream,
        )

    return {("GET", SERVICE): show, ("GET", STREAM): lambda _: Reply(stream=_events(machine))}


def _events(machine: Machine) -> Generator[bytes, None, None]:
    with machine.parts.listening() as changes:
        while machine.bmc_answers:
            try:
                name = changes.get(timeout=PATIENCE)
            except queue.Empty:
                yield b""
                continue
            health = machine.parts.status(name)["Health"]
            event = {
                "MessageId": f"ResourceEvent.1.3.ResourceStatusChanged{health}",
                "MessageArgs": [name, health],
                "MessageSeverity": health,
            }
            number = machine.parts.events
            yield f"id: {number}\ndata: {json.dumps({'Events': [event]})}\n\n".encode()
