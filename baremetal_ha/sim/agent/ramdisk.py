"""One run of the agent: inspection, lookup, then heartbeats until the power goes."""

import random
from contextlib import closing, suppress
from typing import Any, Final

import requests

from baremetal_ha.model.json import JsonObject
from baremetal_ha.sim.agent.commands import Busy, Commands
from baremetal_ha.sim.agent.endpoint import Endpoint
from baremetal_ha.sim.agent.loader import TIMEOUT
from baremetal_ha.sim.agent.state import Behaviour
from baremetal_ha.sim.rack.machine import Machine

RETRY: Final = 0.3


class Ramdisk:
    def __init__(
        self, machine: Machine, behaviour: Behaviour, commands: Commands, parameters: dict[str, str]
    ) -> None:
        self._machine = machine
        self._behaviour = behaviour
        self.commands = commands
        commands.inventory = self._inventory
        self._parameters = parameters
        self._api = parameters["ipa-api-url"].rstrip("/")
        self.token = parameters.get("ipa-agent-token")

    def run(self) -> None:
        commands = self.commands
        found = self._look_up(self._inspect())
        if found is None:
            return
        commands.config = found["config"]
        if len(commands.config["agent_token"]) >= 32:
            self.token = commands.config["agent_token"]
        if self.token is None:
            return  # Another agent has the token, so this one locks itself down.
        self.endpoint = Endpoint(self._answer, tls=self._behaviour.uses_tls)
        with closing(self.endpoint) as endpoint:
            body = {
                "callback_url": endpoint.url,
                "agent_token": self.token,
                "agent_version": "13.0.0",
            } | ({"agent_verify_ca": endpoint.certificate} if endpoint.certificate else {})
            while commands.serving and not commands.dead.is_set():
                answer = self._call("POST", f"/v1/heartbeat/{found['node']['uuid']}", json=body)
                interval = commands.config["heartbeat_timeout"] * random.uniform(0.3, 0.6)
                accepted = answer is not None and answer.status_code == 202
                if commands.finished.wait(interval if accepted else RETRY):
                    commands.finished.clear()
                    # The real agent sends this extra heartbeat up to five seconds late.
                    commands.dead.wait(min(interval, 5) if commands.serving else 0)

    def _call(self, method: str, path: str, **request: Any) -> requests.Response | None:
        url = path if "://" in path else self._api + path
        headers = {"X-OpenStack-Ironic-API-Version": "1.68"} if url != path else {}
        with suppress(requests.RequestException):
            return requests.request(method, url, headers=headers, timeout=TIMEOUT, **request)
        return None

    def _look_up(self, node_uuid: str | None) -> JsonObject | None:
        query = {"addresses": ",".join(self._machine.macs), "node_uuid": node_uuid}
        while not self.commands.dead.is_set():
            answer = self._call("GET", "/v1/lookup", params=query)
            if answer is not None and answer.status_code == 200:
                return dict(answer.json())
            self.commands.dead.wait(RETRY)
        return None

    def _inspect(self) -> str | None:
        url = self._parameters.get("ipa-inspection-callback-url")
        while url and not self.commands.dead.is_set():
            answer = self._call("POST", url, json=self._inspection_data())
            if answer is not None and answer.status_code < 500 and answer.status_code != 409:
                return answer.json().get("uuid") if answer.ok else None
            self.commands.dead.wait(RETRY)
        return None

    def _inspection_data(self) -> JsonObject:
        return {
            "inventory": self._inventory(),
            "root_disk": self._disk(),
            "boot_interface": self._parameters.get("BOOTIF"),
            "error": None,
        } | self._behaviour.plugin_data

    def _disk(self) -> JsonObject:
        disk = {"name": "/dev/sda", "size": 480 * 2**30, "rotational": False, "model": "SIM"}
        return disk | {"serial": f"DISK-{self._machine.serial}"}

    def _inventory(self) -> JsonObject:
        machine, boot_interface = self._machine, self._parameters.get("BOOTIF")
        return {
            "interfaces": [
                {"name": f"eth{n}", "mac_address": mac, "ipv4_address": f"192.0.2.{n + 10}"}
                for n, mac in enumerate(machine.macs)
            ],
            "cpu": {"architecture": "x86_64", "count": 16, "flags": ["vmx", "aes"]},
            "memory": {"total": 64 * 2**30, "physical_mb": 64 * 1024},
            "disks": [self._disk()],
            "boot": {"current_boot_mode": machine.boot_mode, "pxe_interface": boot_interface},
            "system_vendor": {"manufacturer": "Simulated", "serial_number": machine.serial},
            "bmc_address": None,
            "hostname": machine.name,
        } | self._behaviour.inventory

    def _answer(
        self, token: str, command_id: str, body: JsonObject | None
    ) -> tuple[int, JsonObject] | None:
        if self.commands.dead.is_set() or not self.commands.serving:
            return None
        if token != self.token:
            return 401, {"faultstring": "401 Unauthorized: Token invalid."}
        if command_id:
            found = [result for result in self.commands.results if result["id"] == command_id]
            return (200, found[0]) if found else (404, {"faultstring": "No such command"})
        if body is None:
            return 200, {"commands": self.commands.results}
        try:
            result = self.commands.start(body["name"], body["params"])
        except Busy as error:
            return 409, {"faultstring": str(error)}
        if body["name"] in self._behaviour.lost_answers:
            self._behaviour.lost_answers.remove(body["name"])
            return None
        return 200, result
