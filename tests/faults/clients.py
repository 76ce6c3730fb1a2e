"""Clients that keep working through faults, and write what they are told into the timeline."""

import hashlib
import random
import threading
import time
import traceback
import uuid
from functools import partial
from itertools import count

import requests

from tests.harness.clients import BareMetalClient, InstanceHaClient

HEADERS = {"Connection": "close"}
ACCEPTED, REFUSED, UNKNOWN = "accepted", "refused", "unknown"
RESTING = ("enroll", "manageable", "available", "active", "error")
POLL = 0.4
PAGE = 500


class GaveUp(Exception):
    pass


def outcome(response):
    """After a 5xx or no answer, the request may have been carried out or not."""
    if response is None or response.status_code >= 500:
        return UNKNOWN
    return ACCEPTED if response.ok else REFUSED


class Client(threading.Thread):
    """Does `round` after `round`. Its last one begins once the faults are over."""

    def __init__(self, cluster, name, seed, pause=0.0):
        super().__init__(name=name, daemon=True)
        self.cluster, self.world, self.pause = cluster, cluster.world, pause
        self.random = random.Random(f"{seed} {name}")
        self.calm, self.give_up = threading.Event(), threading.Event()
        self._tokens = {}
        self._apis = {
            scope: [
                kind(f"http://127.0.0.1:{ports[index]}", HEADERS)
                for ports in cluster.ports.values()
            ]
            for index, (scope, kind) in enumerate(
                (("system", BareMetalClient), ("project", InstanceHaClient))
            )
        }

    def run(self):
        try:
            while not self.calm.wait(self.pause):
                self.round()
            self.last_round()
        except GaveUp as stuck:
            self.note("stuck", on=stuck)
        except Exception:
            self.note("stuck", on=traceback.format_exc())

    def last_round(self):
        self.round()

    def note(self, kind, /, **facts):
        self.cluster.timeline.add(self.name, kind, **facts)

    def send(self, method, path, body=None, through=None):
        """Once, `through` the API with that number or else either. None if no answer came."""
        scope = "system" if path.startswith(("nodes", "ports", "allocations")) else "project"
        if scope not in self._tokens:
            self._tokens[scope] = self.world.cloud.keystone.issue("admin", scope)
        api = random.choice(self._apis[scope]) if through is None else self._apis[scope][through]
        headers = {"X-Auth-Token": self._tokens[scope]}
        try:
            response = api.send(method, f"/v1/{path}", body, headers=headers)
        except requests.RequestException:
            return None
        if response.status_code == 401:
            del self._tokens[scope]
        if response.status_code == 500:
            self.note("server error", request=f"{method} {path}", answer=response.text)
        if response.status_code == 429:
            self.note("throttled", request=f"{method} {path}")
        self._last_answer = f"{response.status_code} {response.text[:1500]}"
        return response

    def insist(self, method, path, body=None, also=()):
        """Repeat a request until it succeeds, or gets a status in `also`."""

        def answered():
            response = self.send(method, path, body)
            return (
                response is not None
                and (response.ok or response.status_code in also)
                and [response]
            )

        return self.until(f"{method} {path}", answered)[0]

    def get(self, path):
        return self.insist("GET", path).json()

    def listed(self, noun, query=""):
        """Every page of it."""
        found, marker = [], ""
        while len(page := self.get(f"{noun}?limit={PAGE}{query}{marker}")[noun]) == PAGE:
            found, marker = found + page, f"&marker={page[-1]['uuid']}"
        return found + page

    def until(self, what, condition):
        self._last_answer = None
        while not (value := condition()):
            if self.give_up.wait(POLL):
                raise GaveUp(f"{what}; the last answer was {self._last_answer}")
        return value

    def enroll(self, name, **fields):
        self.insist("POST", "nodes", {"name": name} | fields, also=[409])
        while self.settled(name)["provision_state"] == "enroll":
            self.send("PUT", f"nodes/{name}/states/provision", {"target": "manage"})

    def add_segment(self, name):
        """Return its UUID."""
        segment = {"name": name, "service_type": "compute", "recovery_method": "auto"}
        self.insist("POST", "segments", {"segment": segment}, also=[409])
        return self.get(f"segments/{name}")["segment"]["uuid"]

    def add_to_segment(self, segment, name):
        host = {"name": name, "type": "COMPUTE", "control_attributes": "SSH"}
        self.insist("POST", f"segments/{segment}/hosts", {"host": host}, also=[409])

    def settled(self, name):
        def at_rest():
            node = self.get(
                f"nodes/{name}?fields=uuid,provision_state,reservation,target_power_state,"
                "last_error,maintenance,instance_info"
            )
            state = node["provision_state"]
            busy = node["reservation"] or node["target_power_state"]
            return (state in RESTING or state.endswith("failed")) and not busy and node

        return self.until(f"node {name} to come to rest", at_rest)


class Provisioner(Client):
    """Takes one machine round and round: flash, clean, deploy, tear down."""

    def prepare(self):
        self._serial = count(2)
        driver_info = self.world.add_server(self.name, self.cluster.api_url)
        self._server = self.world.servers[self.name]
        self.enroll(self.name, driver="redfish", driver_info=driver_info)
        port = {"node_uuid": self.settled(self.name)["uuid"]}
        self.insist("POST", "ports", port | {"address": self._server.machine.macs[0]}, also=[409])

    def round(self, flashing=0.6):
        node = self.settled(self.name)
        if node["maintenance"]:
            self.insist("DELETE", f"nodes/{self.name}/maintenance")
        match node["provision_state"]:
            case "manageable" if self.random.random() < flashing:
                return self.flash()
            case "manageable":
                return self.ask("provide", erases=True)
            case "available" if self.random.random() < flashing / 2:
                return self.ask("manage")
            case "available":
                return self.deploy()
            case "clean failed":
                return self.ask("manage")
        self.send("GET", f"nodes/{self.name}/management/boot_device")
        return self.ask("deleted", erases=True)

    def last_round(self):
        """Whatever the faults left behind, the machine can be deployed again."""
        while self.round(flashing=0)["provision_state"] != "active":
            if self.give_up.wait(POLL):
                raise GaveUp("a deployment after the faults")

    def deploy(self):
        serial = next(self._serial)
        content = f"disk {serial} of {self.name}\n".encode() * 512
        image = hashlib.sha256(content).hexdigest()
        source = self.world.images.put(f"{self.name}-{serial}.img", content)
        info = {"image_source": source, "image_checksum": image}
        patch = [{"op": "add", "path": "/instance_info", "value": info}]
        self.insist("PATCH", f"nodes/{self.name}", patch)
        return self.ask("active", image=image)

    def flash(self):
        version = f"{next(self._serial)}.0"
        url = self.world.images.url(f"bios-{version}.bin")
        settings = [{"component": "bios", "url": url, "version": version}]
        steps = [{"interface": "firmware", "step": "update", "args": {"settings": settings}}]
        body = {"clean_steps": steps, "disable_ramdisk": True}
        return self.ask("clean", body, version=version)

    def ask(self, verb, body=None, erases=False, **wanted):
        self.note("asks", verb=verb, erases=erases, **wanted)
        path = f"nodes/{self.name}/states/provision"
        told = outcome(self.send("PUT", path, {"target": verb} | (body or {})))
        self.note("told", outcome=told)
        if told != ACCEPTED:
            time.sleep(POLL)
        node = self.settled(self.name)
        self.note(
            "sees",
            state=node["provision_state"],
            error=node["last_error"],
            image=node["instance_info"].get("image_checksum"),
            disk=self._server.disk.image,
            version=self.world.rack.redfish[self.name].firmware.versions["bios"],
        )
        return node


class Allocator(Client):
    """Competes with its like for too few nodes."""

    def prepare(self):
        self._kept = []
        fields = {"driver": "fake-hardware", "resource_class": "pool", "automated_clean": False}
        self.enroll(name := f"{self.name}-node", **fields)
        while self.settled(name)["provision_state"] != "available":
            self.send("PUT", f"nodes/{name}/states/provision", {"target": "provide"})

    def round(self):
        ident = str(uuid.uuid4())
        # A 409 says that an attempt whose answer was lost has made it.
        self.insist("POST", "allocations", {"uuid": ident, "resource_class": "pool"}, also=[409])

        def ended():
            response = self.insist("GET", f"allocations/{ident}", also=[404])
            allocation = response.json() if response.ok else {"state": "lost", "node_uuid": None}
            return allocation["state"] != "allocating" and allocation

        allocation = self.until(f"allocation {ident} to end", ended)
        self.note("allocated", uuid=ident, state=allocation["state"], node=allocation["node_uuid"])
        self.calm.wait(self.random.uniform(0.5, 3))
        self.note("frees", uuid=ident)
        self.insist("DELETE", f"allocations/{ident}", also=[404])


class Caller(Client):
    """Asks each conductor through each API. No other client needs the broker to get its way."""

    def prepare(self):
        # So many that every conductor is all but sure to have one.
        for number in range(12):
            node = {"name": f"{self.name}-{number}", "driver": "fake-hardware"}
            self.insist("POST", "nodes", node, also=[409])

    def round(self):
        since = time.monotonic()
        nodes = self.get("nodes?driver=fake-hardware&fields=name,conductor")["nodes"]
        for name in {node["conductor"]: node["name"] for node in nodes}.values():
            for api in range(len(self.cluster.ports)):
                path = f"nodes/{name}/management/boot_device"
                self.until(f"GET {path}", partial(self.send, "GET", path, through=api))
        self.note("called", since=since)
        self.calm.wait(2)
