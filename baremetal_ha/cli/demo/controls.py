"""What a visitor of `demo --keep` can break, and mend again."""

import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from http import HTTPStatus
from typing import Final

from baremetal_ha.cli.client import Refused
from baremetal_ha.cli.demo.spares import Spares
from baremetal_ha.cli.demo.stage import POLL, Stage
from baremetal_ha.cli.demo.story import DRIVERS
from baremetal_ha.model.errors import Conflict
from baremetal_ha.model.json import JsonObject

CONDUCTOR: Final = "conductor-2"
# Seconds for which the dashboard is kept waiting for the recovery that it should show.
RECOVERY_PATIENCE: Final = 15

# Returns the dashboard's page on which the consequence can be watched.
Order = Callable[[], str | None]


@dataclass(frozen=True)
class Thing:
    name: str
    state: str
    well: bool
    # By the button's label. Only those that make sense now.
    orders: dict[str, Order]


class Controls:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._conductor: subprocess.Popen[bytes] = stage.start_conductor(CONDUCTOR)
        self._spares = Spares(stage)
        self._one_at_a_time = threading.Lock()

    def describe(self) -> list[JsonObject]:
        return [
            {
                "title": title,
                "hint": hint,
                "things": [vars(thing) | {"orders": list(thing.orders)} for thing in things],
            }
            for title, hint, things in self._groups()
        ]

    def obey(self, name: str, order: str) -> str | None:
        with self._one_at_a_time:
            for _, _, things in self._groups():
                for thing in things:
                    if thing.name == name and order in thing.orders:
                        return thing.orders[order]()
        raise Conflict("That cannot be done now.")

    def _groups(self) -> list[tuple[str, str, list[Thing]]]:
        return [
            (
                "Hosts",
                "An unplugged host's BMC is dead too, so its recovery will need your word.",
                [self._host(name) for name in DRIVERS],
            ),
            (
                "Conductors",
                "Start the deployments, then kill the conductor that runs half of them.",
                [self._work(), self._killable()],
            ),
        ]

    def _host(self, name: str) -> Thing:
        machine = self._stage.rack[name]
        if not machine.has_mains:
            return Thing(name, "unplugged", False, {"Plug in": machine.restore_mains})
        if not machine.is_on:
            return Thing(name, "off", False, {})
        vms = len(self._stage.cloud.hosts[name].guests)
        orders: dict[str, Order] = {
            "Cut power": partial(self._watch_recovery, name, machine.cut_power),
            "Unplug": partial(self._watch_recovery, name, partial(self._unplug, name)),
        }
        return Thing(name, f"on, {vms} VM{'' if vms == 1 else 's'}", True, orders)

    def _unplug(self, name: str) -> None:
        """With no BMC to tell, it takes a monitor's report to start a recovery."""
        self._stage.rack[name].lose_mains()
        report = {
            "type": "COMPUTE_HOST",
            "hostname": name,
            "generated_time": datetime.now(UTC).isoformat(),
            "payload": {"event": "STOPPED", "host_status": "UNKNOWN"},
        }
        try:
            self._stage.ha.call("POST", "notifications", body={"notification": report})
        except Refused as refusal:
            # A conflict means that the host's recovery has begun without this report.
            if refusal.status != HTTPStatus.CONFLICT:
                raise

    def _watch_recovery(self, name: str, harm: Callable[[], None]) -> str:
        def latest() -> list[str]:
            found = self._stage.ha.get("recoveries", host_name=name, limit=1)["recoveries"]
            return [recovery["uuid"] for recovery in found]

        before, deadline = latest(), time.monotonic() + RECOVERY_PATIENCE
        harm()
        while (now := latest()) == before and time.monotonic() < deadline:
            time.sleep(POLL)
        return "#/" if now == before else f"#/recoveries/{now[0]}"

    def _work(self) -> Thing:
        def deploy() -> str:
            self._spares.deploy()
            return "#/"

        if self._spares.busy:
            return Thing("spare servers", "at work", True, {})
        return Thing(
            "spare servers", f"{self._spares.writes} disks written", True, {"Deploy": deploy}
        )

    def _killable(self) -> Thing:
        def kill() -> str:
            self._conductor.kill()
            self._conductor.wait()
            return "#/services"

        def start() -> str:
            self._conductor = self._stage.start_conductor(CONDUCTOR)
            return "#/services"

        if self._conductor.poll() is None:
            return Thing(CONDUCTOR, "running", True, {"Kill": kill})
        return Thing(CONDUCTOR, "killed", False, {"Start": start})
