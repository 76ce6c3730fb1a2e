"""Takes many nodes through provision states at once, and tells how each fares."""

import argparse
import time
from collections.abc import Generator, Sequence
from typing import Final

from baremetal_ha.api.bulk.client import ports_of
from baremetal_ha.api.bulk.courses import Course, Move, Stopped
from baremetal_ha.cli.client import Client
from baremetal_ha.cli.output import harmless
from baremetal_ha.cli.progress import Board
from baremetal_ha.cli.site import LOCAL_BAREMETAL_URL
from baremetal_ha.cluster import plugins
from baremetal_ha.model.explanation import command
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.states import State, Verb

FIRST_PAUSE: Final = 0.1
LONGEST_PAUSE: Final = 2.0
_SECONDS_A_NODE: Final = 0.05


def add_api_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--os-cloud", metavar="NAME", help="a cloud of clouds.yaml")
    parser.add_argument(
        "--url",
        "--baremetal-url",
        help=f"the Bare Metal API (default: the catalog's, or {LOCAL_BAREMETAL_URL})",
    )


def verification(node: JsonObject) -> Generator[Move, JsonObject, JsonObject]:
    if node["provision_state"] != State.MANAGEABLE:
        node = yield Move(Verb.MANAGE, State.MANAGEABLE)
    return node


def inspection(
    api: Client, node: JsonObject, *, may_reboot: bool
) -> Generator[Move, JsonObject, JsonObject]:
    """Through the BMC if it lists the node's interfaces, and else through the agent."""
    if node["inspect_interface"] == "no-inspect":
        return node
    patch = []
    if node["inspect_interface"] != "agent":
        node = yield Move(Verb.INSPECT, State.MANAGEABLE, must_succeed=False)
        through_bmc = plugins.declared("inspect", node["inspect_interface"], "out_of_band")
        if not through_bmc or ports_of(api, node):
            if node["provision_state"] != State.MANAGEABLE:
                raise Stopped(node["last_error"] or "The inspection failed.")
            return node
        node = yield from verification(node)
        patch = [{"op": "add", "path": "/inspect_interface", "value": "agent"}]
    if node["power_state"] != "power off" and not may_reboot:
        raise Stopped(
            "It is verified, but not inspected: that would reboot it, and it is not powered off. "
            "If nothing on it matters, run the command again with --reboot."
        )
    return (yield Move(Verb.INSPECT, State.MANAGEABLE, patch))


def follow(courses: Sequence[Course], minutes: float | None = None) -> None:
    """Until each has ended. The service's own timeouts bound every step."""
    board, pause = Board([course.name for course in courses]), FIRST_PAUSE
    began = time.monotonic()
    while left := [course for course in courses if not course.ended]:
        late = minutes is not None and time.monotonic() - began > 60 * minutes
        busy = any(course.under_way for course in left)
        for course in left:
            if late:
                course.fail(f"After {minutes:g} min it was left as it is, in {course.doing}")
            else:
                course.advance(others_under_way=busy and not course.under_way)
        board.show({course.name: course.doing for course in courses})
        if not all(course.ended for course in left):
            time.sleep(max(pause, len(left) * _SECONDS_A_NODE))
            pause = min(pause * 1.15, LONGEST_PAUSE)


def outcomes(courses: Sequence[Course]) -> list[JsonObject]:
    return [
        {"uuid": each.node["uuid"], "name": each.node["name"], "failure": each.failure}
        | {"provision_state": each.node["provision_state"]}
        for each in courses
    ]


def tell_failures(courses: Sequence[Course]) -> None:
    failed = [course for course in courses if course.failure]
    for course in failed:
        print(harmless(f"{course.name}: {course.failure}"))
    if failed:
        print(harmless(f"For the way out: {command('baremetal-ha explain', failed[0].name)}"))
