"""A deployment whose nodes are simulated machines, or any other BMC."""

import asyncio
from functools import partial
from urllib.parse import urlsplit

import pytest

from baremetal_ha.sim.rack import Quirks
from tests.harness.waiting import eventually

QUICK = {
    "api": {"disallow_clean_steps": ""},
    "conductor": {"automated_clean": False},
    "ipmi": {"min_command_interval": 0},
    "redfish": {"connection_retry_interval": 0.01, "task_poll_interval": 0.1},
}


class Lab:
    def __init__(self, deploy, rack, **options):
        self.rack = rack
        groups = {name: QUICK.get(name, {}) | options.get(name, {}) for name in QUICK | options}
        self.deployment = deploy(**groups)
        self.api = self.deployment.api

    def add(self, driver="redfish", *, on=False, info=None, **quirks):
        """Return a new machine, and its node."""
        machine = self.rack.add(on=on, ipmi=driver == "ipmi", quirks=Quirks(**quirks))
        return machine, self.enroll(driver, machine.driver_info(driver) | (info or {}))

    def enroll(self, driver, driver_info, **fields):
        return Node(self.api, self.api.enroll(driver, driver_info=driver_info, **fields))

    def enroll_anew(self, driver, driver_info, **fields):
        """In place of the nodes so far, since a machine can be only one."""
        for node in self.api.get("/v1/nodes")["nodes"]:
            self.api.delete(f"/v1/nodes/{node['uuid']}")
        return self.enroll(driver, driver_info, **fields)

    def bmc(self, machine):
        return self.rack.redfish[machine.name]

    def task(self, node):
        """For what no route leads to."""
        conductor = self.deployment.running("conductor")[0].service
        return conductor._tasks.open(node.uuid)

    def probe(self, node, patience=None):
        """What one poll of the node's power shows."""
        task = self.task(node)
        return asyncio.run(task.driver.power.glimpse(task.node)(patience))


class Node:
    def __init__(self, api, uuid):
        self.api, self.uuid, self.path = api, uuid, f"/v1/nodes/{uuid}"

    def __getitem__(self, field):
        return self.api.node(self.uuid)[field]

    def get(self, path, **query):
        return self.api.get(f"{self.path}/{path}", **query)

    def send(self, verb, path, body=None, **query):
        return self.api.send(verb, f"{self.path}/{path}", body, params=query)

    def call(self, verb, path, body=None, **query):
        return self.api.call(verb, f"{self.path}/{path}", body, params=query)

    def power(self, target, **body):
        """Return the error, if any."""
        return self.api.power(self.uuid, target, **body)["last_error"]

    def manage(self):
        """Return the error, if any."""
        self.api.ask(self.uuid, "manage")
        return self.api.settled(self.uuid)["last_error"]

    def set_boot(self, device, persistent=False):
        self.call(
            "PUT", "management/boot_device", {"boot_device": device, "persistent": persistent}
        )

    def console_address(self):
        info = eventually(lambda: self.get("states/console")["console_info"])
        assert info["type"] == "socat"
        url = urlsplit(info["url"])
        return url.hostname, url.port

    def start_step(self, label, *, ramdisk=False, **args):
        if self["provision_state"] != "manageable":
            self.api.send("DELETE", f"{self.path}/maintenance")
            self.manage()
        interface, step = label.split(".")
        steps = [{"interface": interface, "step": step, "args": args}]
        body = {"target": "clean", "clean_steps": steps, "disable_ramdisk": not ramdisk}
        return self.send("PUT", "states/provision", body)

    def run_step(self, label, **args):
        """Run one clean step. Return the error, whether the request or the step failed."""
        response = self.start_step(label, **args)
        return self.outcome() if response.ok else response.text

    def outcome(self):
        node = self.api.settled(self.uuid)
        assert node["provision_state"] == ("clean failed" if node["last_error"] else "manageable")
        return node["last_error"]


@pytest.fixture
def open_lab(deploy, rack):
    return partial(Lab, deploy, rack)


@pytest.fixture
def lab(open_lab):
    return open_lab()
