"""What the demo does. It reaches the service only through the two public APIs."""

import re
import time
from datetime import datetime
from typing import Final

from baremetal_ha.cli.demo.stage import DemoFailed, Stage
from baremetal_ha.cli.output import harmless
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.recovery import UNFINISHED
from baremetal_ha.sim.agent import SimulatedServer

DRIVERS: Final = {"compute-1": "redfish", "compute-2": "redfish", "compute-3": "ipmi"}
VICTIM: Final = "compute-1"
SEGMENT: Final = "rack-a"
# By name, with the priority that decides the order of the moves.
VMS: Final = {"db-1": 10, "db-2": 10, "queue-1": 10, "web-1": 0, "web-2": 0, "web-3": 0}
UUID_IN_BRACKETS: Final = re.compile(r" \([0-9a-f-]{36}\)")


class Story:
    def __init__(self, stage: Stage, started: float) -> None:
        self._stage = stage
        self._started = started
        self._cut_at = 0.0
        self._recovery: JsonObject = {}
        self._outcome: dict[str, bool] = {}

    def play(self) -> None:
        self._chapter("1. Enroll three servers, check their BMCs, and erase their disks")
        self._enroll()
        self._move_all("manage", until="manageable")
        self._move_all("provide", until="available")
        self._chapter("2. Deploy a hypervisor image: iPXE, agent, write the disk, reboot")
        self._deploy()
        self._chapter("3. Start VMs, and protect the hosts")
        self._protect()
        self._chapter(f"4. Cut the power of {VICTIM}. No monitor reports it")
        self._stage.rack[VICTIM].cut_power()
        self._cut_at = time.monotonic()
        self._watch_recovery()
        self._outcome = self._of_the_recovery()
        if not all(self._outcome.values()):
            return
        self._chapter(f"5. Return {VICTIM} to service, and drain another host for planned work")
        self._watch_job(VICTIM, "release")
        self._drain()

    def verdicts(self) -> dict[str, bool]:
        """Judged by what the simulated machines and Nova saw, not by the service's word."""
        return self._outcome

    def _of_the_recovery(self) -> dict[str, bool]:
        stage, cloud = self._stage, self._stage.cloud
        vms, once = cloud.servers.values(), [stage.image_checksum]
        host = stage.ha.get("hosts", VICTIM)["host"]
        fenced_at = host["fenced_at"] and datetime.fromisoformat(host["fenced_at"])
        survivors = [cloud.hosts[name] for name in DRIVERS if name != VICTIM]
        return {
            "each disk was written once": all(
                s.disk_writes == once for s in stage.servers.values()
            ),
            f"{VICTIM} was told to power off, and is off": (
                stage.rack[VICTIM].actions[-1] == "ForceOff" and not stage.rack[VICTIM].is_on
            ),
            "no VM moved before the fence was proved": bool(fenced_at)
            and all(move.created_at >= fenced_at for move in cloud.compute.migrations),
            f"all {len(vms)} VMs run on the other hosts": all(
                any(vm.id in host.guests for host in survivors) for vm in vms
            ),
            "no VM ran twice at once, and none is left locked": not (
                cloud.compute.split_brains or any(vm.locked for vm in vms)
            ),
            "the recovery is finished": self._recovery["status"] == "finished",
        }

    def _chapter(self, title: str) -> None:
        print(f"\n{title}", flush=True)

    def _say(self, text: str) -> None:
        print(f"  {time.monotonic() - self._started:5.1f} s  {harmless(text)}", flush=True)

    def _enroll(self) -> None:
        for name, driver in DRIVERS.items():
            self._stage.enroll(name, driver)
            self._say(f"{name}  enrolled, with the {driver} driver")

    def _move_all(self, verb: str, until: str) -> None:
        api, said = self._stage.baremetal, dict[str, str]()
        for name in DRIVERS:
            api.call("PUT", "nodes", name, "states", "provision", body={"target": verb})

        def arrived() -> bool:
            nodes = api.get("nodes", detail=True)["nodes"]
            for node in nodes:
                name, state = node["name"], node["provision_state"]
                if node["last_error"]:
                    raise DemoFailed(f"{name} is in state {state}: {node['last_error']}")
                step = (node["deploy_step"] or node["clean_step"] or {}).get("step")
                news = state if state == until else step and f"step {step}"
                if news and said.get(name) != news:
                    said[name] = news
                    self._say(f"{name}  {news}")
            return all(node["provision_state"] == until for node in nodes)

        self._stage.wait_for(f"the nodes to be {until}", arrived)

    def _deploy(self) -> None:
        for name in DRIVERS:
            self._stage.choose_image(name)
        self._move_all("active", until="active")

    def _protect(self) -> None:
        stage = self._stage
        for name, server in stage.servers.items():
            self._join_cloud(name, server)
        for name, priority in VMS.items():
            stage.cloud.add_server(VICTIM, name, metadata={"HA_Priority": str(priority)})
        self._say(f"{VICTIM} runs {', '.join(VMS)}")
        segment = {"name": SEGMENT, "recovery_method": "auto", "service_type": "compute"}
        uuid = stage.ha.call("POST", "segments", body={"segment": segment})["segment"]["uuid"]
        for name in DRIVERS:
            host = {"name": name, "type": "COMPUTE", "control_attributes": "BMC"}
            stage.ha.call("POST", "segments", uuid, "hosts", body={"host": host})

        def linked() -> bool:
            return all(host["power"] == "power on" for host in stage.ha.every("hosts"))

        stage.wait_for("each host to be linked to its node", linked)
        self._say(f"segment {SEGMENT} has all three hosts, each linked to its BMC")
        if not stage.ha.get("segments", uuid, "capacity")["capacity"]["fits"]:
            raise DemoFailed("The segment could not absorb a failure.")
        self._say("Placement has room for the failure of any one of them")

    def _join_cloud(self, name: str, server: SimulatedServer) -> None:
        def runs_hypervisor() -> bool:
            return server.running == self._stage.image_checksum

        self._stage.wait_for(f"{name} to boot its new image", runs_hypervisor)
        self._stage.cloud.add_host(name, runs_hypervisor, vcpus=16, memory_mb=65536, disk_gb=480)

    def _watch_recovery(self) -> None:
        api = self._stage.ha
        uuid = self._stage.wait_for("a recovery", lambda: api.every("recoveries"))[0]["uuid"]
        self._recovery = self._watch("recoveries", "recovery", uuid)
        self._say(f"{time.monotonic() - self._cut_at:.1f} s have passed since the power was cut")

    def _drain(self) -> None:
        cloud = self._stage.cloud
        name = max(DRIVERS, key=lambda each: len(cloud.hosts[each].guests))
        host, before = cloud.hosts[name], len(cloud.compute.migrations)
        guests = set(host.guests)
        job = self._watch_job(name, "drain", {"drain": {"reason": "new firmware"}})
        moves = cloud.compute.migrations[before:]
        running = {guest for each in cloud.hosts.values() for guest in each.guests}
        self._outcome |= {
            f"{name} was drained, and stayed on": job["status"] == "finished"
            and not host.guests
            and self._stage.rack[name].is_on,
            f"its {len(guests)} VMs moved live, and run": guests <= running
            and [move.kind for move in moves] == ["live-migration"] * len(guests),
        }
        self._watch_job(name, "release")

    def _watch_job(self, host: str, verb: str, body: JsonObject | None = None) -> JsonObject:
        job = self._stage.ha.call("POST", "hosts", host, verb, body=body)["job"]
        return self._watch("jobs", "job", job["uuid"])

    def _watch(self, kind: str, noun: str, uuid: str) -> JsonObject:
        """Tell its timeline until it has ended, and return it."""
        api, shown = self._stage.ha, list[JsonObject]()

        def ended() -> JsonObject | None:
            work: JsonObject = api.get(kind, uuid)[noun]
            for entry in api.get(kind, uuid, "timeline")["timeline"][len(shown) :]:
                shown.append(entry)
                self._say(f"{entry['kind']:8}  {UUID_IN_BRACKETS.sub('', entry['message'])}")
            return None if work["status"] in UNFINISHED else work

        return self._stage.wait_for(f"the {noun} to end", ended)
