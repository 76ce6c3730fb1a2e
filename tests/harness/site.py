"""A site for recovery scenarios: the service, a cloud, and hosts that can fail.

`Site` uses only public APIs and the few abstract methods at its top, so one scenario runs on
the simulators and on a real Nova, unless it takes the fixture `simulated`.
"""

from abc import ABC, abstractmethod
from datetime import UTC, datetime

from keystoneauth1 import adapter, loading, session

from tests.harness.waiting import eventually

HOST_DOWN = {"event": "STOPPED", "cluster_status": "OFFLINE", "host_status": "NORMAL"}
ENDED = ("finished", "ignored", "failed")


class Site(ABC):
    # Seconds after which a scenario that still waits has failed.
    patience = 60

    @abstractmethod
    def plug_in(self, name, driver):
        """Have a running, empty compute host of this name. Return its node's driver_info."""

    @abstractmethod
    def add_server(self, host, metadata=None, vm_state="active", locked=False):
        """Return its id. With no `metadata`, it has HA_Enabled=True."""

    @abstractmethod
    def add_group(self, policy, host, size):
        """Return the ids of a new server group's members, all on this host."""

    @abstractmethod
    def cut(self, host):
        """Power loss: the BMC says off."""

    @abstractmethod
    def hang(self, host):
        """The host freezes, and the BMC says on."""

    @abstractmethod
    def mend(self, host):
        """Thaw the host, or power it on."""

    @abstractmethod
    def is_on(self, host): ...

    @abstractmethod
    def power_offs(self, host):
        """How often its BMC was told to cut the power."""

    def __init__(self, deploy, admin, options):
        """`admin` holds keystoneauth's password options, `options` the service's, by group."""
        self._deploy, self._options = deploy, options
        credentials = {name: value for name, value in admin.items() if name != "auth_type"}
        auth = loading.get_plugin_loader("password").load_from_options(**credentials)
        self.nova = adapter.Adapter(
            session.Session(auth, timeout=90), service_type="compute", default_microversion="2.73"
        )

    def start(self, hosts=3, *, method="auto", linked=True, driver="redfish", spares=(), **options):
        """Run the service, with hosts compute-1 and on in one segment. `options` go by group."""
        merged = {
            group: self._options.get(group, {}) | options.get(group, {})
            for group in self._options | options
        }
        self.deployment = self._deploy("api", "conductor", "engine", **merged)
        self.api, self.ha = self.deployment.api, self.deployment.ha
        body = {"name": "rack", "service_type": "compute", "recovery_method": method}
        self.segment = self.ha.post("/v1/segments", {"segment": body})["segment"]["uuid"]
        names = [f"compute-{n + 1}" for n in range(hosts)] if isinstance(hosts, int) else hosts
        for name in names:
            driver_info = self.plug_in(name, driver)
            if linked:
                self.api.ask(self.api.enroll(driver, name=name, driver_info=driver_info), "manage")
        for name in names:
            if linked:
                self.api.wait_for(name, provision_state="manageable")
            self.enroll(name, reserved=name in spares)
        return self

    def enroll(self, name, reserved=False):
        host = {"name": name, "type": "COMPUTE", "control_attributes": "SSH", "reserved": reserved}
        self.ha.post(f"/v1/segments/{self.segment}/hosts", {"host": host})
        if reserved:
            self.set_service(name, status="disabled")

    def until(self, condition):
        return eventually(condition, self.patience, describe=self._story)

    def configure(self, **settings):
        self.ha.put(f"/v1/segments/{self.segment}/settings", {"settings": settings})

    def host(self, name):
        return self.ha.get(f"/v1/hosts/{name}")["host"]

    def edit_host(self, name, **fields):
        self.ha.put(
            f"/v1/segments/{self.segment}/hosts/{self.host(name)['uuid']}", {"host": fields}
        )

    def send_report(self, host, kind="COMPUTE_HOST", payload=HOST_DOWN, at=None):
        moment = f"{at or datetime.now(UTC):%Y-%m-%dT%H:%M:%S}"
        body = {"type": kind, "hostname": host, "payload": payload, "generated_time": moment}
        return self.ha.send("POST", "/v1/notifications", {"notification": body})

    def report(self, host, *args, **options):
        """Report as a monitor does. Return the recovery's UUID, even if the engine was first."""
        response = self.send_report(host, *args, **options)
        if response.status_code == 409 and not args:
            newest = self.recoveries(host)[-1]
            assert newest["detected"], response.text
            return newest["uuid"]
        assert response.status_code == 202, response.text
        return response.json()["notification"]["notification_uuid"]

    def recoveries(self, host):
        found = self.ha.get("/v1/recoveries", host_name=host)["recoveries"]
        return sorted(found, key=lambda recovery: recovery["created_at"])

    def detected(self, host, count=1):
        return self.until(lambda: self.recoveries(host)[count - 1 :])[0]["uuid"]

    def recovery(self, uuid):
        return self.ha.get(f"/v1/recoveries/{uuid}")["recovery"]

    def outcome(self, uuid, among=ENDED):
        self.until(lambda: self.recovery(uuid)["status"] in among)
        return self.recovery(uuid)

    def ends(self, uuid, status="finished"):
        recovery = self.outcome(uuid, (*ENDED, status))
        assert recovery["status"] == status, self._story()
        return recovery

    def awaits(self, uuid, text):
        self.until(lambda: text in (self.recovery(uuid)["awaiting"] or ""))

    def order(self, uuid, verb):
        self.ha.post(f"/v1/recoveries/{uuid}/{verb}")

    def vmoves(self, uuid):
        """By server."""
        found, query = [], {}
        while page := self.ha.get(f"/v1/notifications/{uuid}/vmoves", **query)["vmoves"]:
            found, query = found + page, {"marker": page[-1]["id"]}
        moves = {move["instance_uuid"]: move for move in found}
        assert len(moves) == len(found), "a server has two vmoves"
        return moves

    def timeline(self, uuid):
        return self.ha.get(f"/v1/recoveries/{uuid}/timeline")["timeline"]

    def said(self, uuid, text):
        return any(text in entry["message"] for entry in self.timeline(uuid))

    def alarms(self):
        """But those that every failure raises, however well it is recovered."""
        raised = self.ha.get("/v1/alarms")["alarms"]
        found = [each for each in raised if each["kind"] not in ("host failed", "servers down")]
        return sorted((alarm["kind"], alarm["host_name"] or "") for alarm in found)

    def start_job(self, host, verb):
        return self.ha.post(f"/v1/hosts/{host}/{verb}")["job"]["uuid"]

    def drain(self, host, **options):
        return self.ha.post(f"/v1/hosts/{host}/drain", {"drain": options})["job"]["uuid"]

    def roll(self, **options):
        options = {"trust_links": True} | options
        return self.ha.post(f"/v1/segments/{self.segment}/roll", {"roll": options})["job"]["uuid"]

    def job_awaits(self, uuid, text):
        self.until(lambda: text in (self.job(uuid)["awaiting"] or ""))

    def job(self, uuid):
        return self.ha.get(f"/v1/jobs/{uuid}")["job"]

    def job_ends(self, uuid, status="finished"):
        self.until(lambda: self.job(uuid)["status"] in ENDED)
        job = self.job(uuid)
        assert job["status"] == status, job
        return job

    def server(self, server_id):
        """Its host, vm_state and lock, as Nova shows them."""
        found = self.nova.get(f"/servers/{server_id}").json()["server"]
        return found["OS-EXT-SRV-ATTR:host"], found["OS-EXT-STS:vm_state"], found["locked"]

    def evacuations(self, server_id):
        """The statuses of Nova's records of moving it."""
        found = self.nova.get(f"/os-migrations?instance_uuid={server_id}").json()["migrations"]
        return [migration["status"] for migration in found]

    def assert_moved(self, *servers, source="compute-1"):
        for server_id in servers:
            host, state, locked = self.server(server_id)
            assert (host != source, state, locked) == (True, "active", False), self._story()

    def service(self, host):
        query = f"/os-services?binary=nova-compute&host={host}"
        return self.nova.get(query).json()["services"][0]

    def set_service(self, host, **fields):
        self.nova.put(f"/os-services/{self.service(host)['id']}", json=fields)

    def _story(self):
        lines = []
        for path, name in (("recoveries", "recoveries"), ("jobs", "jobs")):
            for work in self.ha.get(f"/v1/{path}")[name]:
                lines.append(f"{work['host_name']} {work['status']}: {work['awaiting']}")
                entries = self.ha.get(f"/v1/{path}/{work['uuid']}/timeline")["timeline"]
                lines += [f"  {entry['time']} {entry['message']}" for entry in entries[-25:]]
        return "\n".join([*lines, f"alarms: {self.alarms()}"])
