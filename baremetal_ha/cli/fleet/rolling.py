"""Mends the machines of protected hosts, by rolls that drain each host first."""

import json
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from baremetal_ha.cli.client import Client, Refused
from baremetal_ha.cli.fleet.batch import Batch
from baremetal_ha.cli.output import harmless
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.recovery import UNFINISHED, Status


@dataclass(frozen=True)
class Roll:
    """The hosts of one segment that need the same steps. A segment has one roll at a time."""

    segment_uuid: str
    segment_name: str
    # Each host's drift, by the host's name.
    plans: dict[str, JsonObject]

    def body(self, options: JsonObject) -> JsonObject:
        steps = next(iter(self.plans.values()))["steps"]
        return {"roll": options | {"hosts": list(self.plans), "service_steps": steps}}


def group(api: Client, plans: Sequence[JsonObject]) -> list[Roll]:
    hosts = {host["node_uuid"]: host for host in api.every("hosts")}
    grouped = defaultdict[tuple[str, str, str], dict[str, JsonObject]](dict)
    for plan in plans:
        host, steps = hosts[plan["uuid"]], json.dumps(plan["steps"])
        grouped[host["segment_uuid"], host["segment_name"], steps][host["name"]] = plan
    return [Roll(uuid, name, members) for (uuid, name, _), members in grouped.items()]


def obstacles(api: Client, roll: Roll, options: JsonObject) -> dict[str, str]:
    """Why a host cannot be rolled now, by its name."""
    path = "segments", roll.segment_uuid, "roll", "plan"
    try:
        planned = api.call("POST", *path, body=roll.body(options))["hosts"]
    except Refused as refusal:
        if refusal.status != 409:
            raise
        if len(roll.plans) == 1:
            return dict.fromkeys(roll.plans, str(refusal))
        # The refusal is about one of the hosts, so ask about each alone.
        alone = (replace(roll, plans={name: plan}) for name, plan in roll.plans.items())
        return {k: v for each in alone for k, v in obstacles(api, each, options).items()}
    stopping = (host for host in planned if host["name"] in roll.plans and host["obstacle"])
    return {host["name"]: host["obstacle"] for host in stopping}


def carry_out(batch: Batch, api: Client, roll: Roll, options: JsonObject) -> JsonObject:
    """Return the job once it has ended."""
    job = api.call("POST", "segments", roll.segment_uuid, "roll", body=roll.body(options))["job"]
    title, told = f"Segment {roll.segment_name}", set[str]()

    def tell(text: str) -> None:
        if text not in told:
            told.add(text)
            print(harmless(f"{title}: {text}"), file=sys.stderr, flush=True)

    def look() -> JsonObject:
        now: JsonObject = batch.patiently(partial(api.get, "jobs", job["uuid"]))["job"]
        if now["awaiting"]:
            tell(now["awaiting"])
        return now

    tell(f"job {job['uuid']} rolls {', '.join(roll.plans)}")
    return batch.until(look, lambda now: now["status"] not in UNFINISHED)


def failure_of(job: JsonObject) -> str | None:
    if job["status"] == Status.FINISHED:
        return None
    return f"{job['message'] or ''} See: baremetal-ha job show {job['uuid']}".strip()
