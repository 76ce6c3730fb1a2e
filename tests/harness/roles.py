"""Which role, in which scope, may use which route under the default policy.

The table is written from Ironic's and Masakari's documented defaults, not from our rules.
"""

import json
import re
from dataclasses import dataclass
from itertools import count
from string import Template
from uuid import uuid4

from tests.harness.clients import BareMetalClient, InstanceHaClient

LADDER = ("admin", "manager", "member", "reader")
# (scope, role). The owner and the lessee are those of every node here.
PERSONAS = (
    *(("system", role) for role in ("admin", "member", "reader", "service")),
    *(("owner", role) for role in (*LADDER, "service")),
    *(("lessee", role) for role in LADDER),
    ("stranger", "admin"),
)


def who(**least):
    """`owner="member service"`: the owner's members and those above them, and its services."""
    found = set()
    for scope, roles in least.items():
        for role in roles.split():
            above = LADDER[: LADDER.index(role) + 1] if role in LADDER else [role]
            found |= {(scope, each) for each in above}
    return found & set(PERSONAS)


EVERYBODY = set(PERSONAS)
ANY_ADMIN = {persona for persona in PERSONAS if persona[1] == "admin"}
SYSTEM_ADMIN = who(system="admin")
SYSTEM_READER = who(system="reader service")
OWNER_READER = SYSTEM_READER | who(owner="reader service")
READER = OWNER_READER | who(lessee="reader")
MEMBER = who(system="member service", owner="member", lessee="member")
OWNER_MANAGER = who(system="member service", owner="manager service")
OWNER_MEMBER = OWNER_MANAGER | who(owner="member")
LESSEE_MANAGER = who(lessee="manager")
OPERATOR = OWNER_MEMBER | LESSEE_MANAGER
WIRER = who(system="admin service", owner="manager service")
ALLOCATION_READER = SYSTEM_READER | who(owner="reader")
ALLOCATOR = who(system="member", owner="member")
RUNBOOK_MANAGER = who(system="member service", owner="manager service")
# Who knows that a record exists. The others get 404 rather than 403.
SEEN_BY = {
    **dict.fromkeys(("node", "port", "portgroup", "connector", "target"), READER),
    "allocation": ALLOCATION_READER,
    "runbook": OWNER_READER,
}


@dataclass(frozen=True)
class Row:
    request: str  # $node is one lasting record, and $spare_node one that may be deleted
    allowed: set
    status: int | None = 200  # for those allowed; None for any answer that is no refusal
    body: object = None
    absent: int = 404  # for a record that does not exist, or that the persona cannot see
    about_body: bool = False  # the record is named in the body

    def refusal(self, persona):
        named = re.search(
            r"\$(?:spare_)?(\w+)", f"{self.request} {self.body if self.about_body else ''}"
        )
        return 403 if persona in SEEN_BY.get(named and named[1], EVERYBODY) else self.absent


def add(path, value):
    return [{"op": "add", "path": path, "value": value}]


STEP = {"interface": "bios", "step": "factory_reset", "args": {}}
CREATION = {
    "node": ("nodes", {"driver": "fake-hardware", "owner": "$owner", "lessee": "$lessee"}),
    "port": ("ports", {"node_uuid": "$node", "address": "$mac"}),
    "portgroup": ("portgroups", {"node_uuid": "$node"}),
    "chassis": ("chassis", {}),
    "connector": ("volume/connectors", {"node_uuid": "$node", "type": "iqn", "connector_id": "$n"}),
    "target": (
        "volume/targets",
        {"node_uuid": "$node", "volume_type": "iscsi", "volume_id": "v", "boot_index": "$int"},
    ),
    "allocation": ("allocations", {"resource_class": "none", "owner": "$owner"}),
    "template": ("deploy_templates", {"name": "CUSTOM_$n", "steps": [STEP | {"priority": 1}]}),
    "runbook": ("runbooks", {"name": "r$n", "steps": [STEP | {"order": 1}], "owner": "$owner"}),
    "rule": ("inspection_rules", {"actions": [{"op": "log", "args": ["x"]}]}),
}


def records(kind, lists, reads, creates, changes, deletes, *, without="", change=None):
    path, body = CREATION[kind]
    body = {name: value for name, value in body.items() if name not in without.split()}
    return [
        Row(f"GET /v1/{path}", lists),
        Row(f"GET /v1/{path}/${kind}", reads),
        Row(f"POST /v1/{path}", creates, 201, body),
        Row(f"PATCH /v1/{path}/${kind}", changes, 200, change or add("/extra/a", 1)),
        Row(f"DELETE /v1/{path}/$spare_{kind}", deletes, 204),
    ]


def node(method, suffix, *rest):
    return Row(f"{method} /v1/nodes/$node{suffix}", *rest)


def gets(allowed, *paths):
    return [Row(f"GET /v1/{path}", allowed) for path in paths]


def passthru(base):
    return [
        Row(f"GET {base}/vendor_passthru/methods", SYSTEM_ADMIN),
        *(
            Row(f"{method} {base}/vendor_passthru{how}", SYSTEM_ADMIN, 400)
            for method in ("GET", "POST", "PUT", "PATCH", "DELETE")
            for how in ("?method=none", "/none")
        ),
    ]


_LED = "/management/indicators/led@system"
_ENROLLER = ANY_ADMIN | who(system="service", owner="service")
_VOLUMES = (EVERYBODY, READER, OWNER_MANAGER | LESSEE_MANAGER, OPERATOR)
BARE_METAL = [
    *records(
        "node",
        *(EVERYBODY, READER, _ENROLLER, MEMBER, who(system="admin", owner="admin")),
        without="owner lessee",
    ),
    *(
        node("PATCH", "", allowed, 200, add(path, value))
        for path, value, allowed in [
            ("/description", "d", MEMBER),
            ("/instance_info/a", 1, OPERATOR),
            ("/driver_info/a", 1, OWNER_MEMBER),
            ("/properties/a", 1, OWNER_MEMBER),
            ("/name", "n$n", OWNER_MEMBER),
            ("/lessee", "$lessee", OWNER_MEMBER),
            ("/retired", False, OWNER_MEMBER),
            ("/instance_uuid", None, OWNER_MEMBER),
            ("/bios_interface", "fake", OWNER_MANAGER),
            ("/owner", "$owner", who(system="member")),
            ("/conductor_group", "", who(system="member")),
            ("/chassis_uuid", None, SYSTEM_ADMIN),
            ("/shard", "s", SYSTEM_ADMIN),
            ("/disable_power_off", False, SYSTEM_ADMIN),
            ("/automated_clean", False, SYSTEM_ADMIN),
        ]
    ),
    *gets(EVERYBODY, "nodes/detail", "ports/detail", "portgroups/detail"),
    *gets(EVERYBODY, "fleet", "fleet/nodes", "health"),
    *gets(SYSTEM_READER, "volume", "members"),
    Row("GET /v1/audit", SYSTEM_READER | ANY_ADMIN),
    *gets(SYSTEM_READER, "baseline", "erasures"),
    Row("GET /v1/erasures/$uuid", SYSTEM_READER, 404),
    Row("PUT /v1/baseline", SYSTEM_ADMIN, 200, {"models": {}}),
    Row("POST /v1/enrollment", _ENROLLER, 200, {"node": {"driver": "fake-hardware"}}),
    Row(
        "POST /v1/deployment",
        OPERATOR,
        200,
        {"nodes": [{"node": "$node"}], "dry_run": True},
        about_body=True,
    ),
    Row("GET /v1/baseline/drift", SYSTEM_READER),
    Row("PUT /v1/baseline/file", SYSTEM_ADMIN, 400, {"file": {"name": "b.yaml", "content": ""}}),
    node("POST", "/baseline/read", who(system="member"), 202),
    node("POST", "/baseline/check", READER, 200, {"models": {}}),
    node("POST", "/baseline/apply", OPERATOR, 202, {"models": {}}),
    node("GET", "/bmc_password", SYSTEM_ADMIN),
    node("POST", "/bmc_password", SYSTEM_ADMIN, 409, {}),
    Row("GET /v1/brake", SYSTEM_READER),
    Row("POST /v1/brake/release", SYSTEM_ADMIN, 200, {}),
    Row("POST /v1/brake/take_back", who(system="member"), 404, {"nodes": ["$uuid"]}),
    *gets(OPERATOR, "nodes/$node/validate", "nodes/validate?node=$node"),
    *(
        node("GET", suffix, READER)
        for suffix in (
            *("/states", "/traits", "/vifs", "/bios", "/firmware", "/children"),
            *("/ports", "/ports/detail", "/portgroups", "/portgroups/detail"),
            *("/volume", "/volume/connectors", "/volume/targets", "/management/indicators", _LED),
        )
    ),
    node("GET", "/bios/none", READER, 404),
    node("GET", "/vmedia", READER, 400),
    node("GET", "/explanation", OWNER_READER),
    node("POST", "/driver_info/comparison", who(system="admin service"), 200, {"driver_info": {}}),
    node("POST", "/driver_info/trial", who(system="admin service"), 200, {}),
    node("GET", "/history", OWNER_READER),
    node("GET", "/history/$uuid", OWNER_READER, 404),
    node("GET", "/inventory", OWNER_READER, 404),
    Row("GET /v1/nodes/$node/allocation", READER, 404, absent=400),
    node("DELETE", "/allocation", READER, 404),
    node("PUT", "/maintenance", OPERATOR, 202, {}),
    node("DELETE", "/maintenance", OPERATOR, 202),
    node("PUT", "/states/provision", OPERATOR, 400, {"target": "provide"}),
    node("PUT", "/states/boot_mode", MEMBER, 202, {"target": "uefi"}),
    node("PUT", "/states/secure_boot", MEMBER, 202, {"target": False}),
    node("PUT", "/forced/states/provision", SYSTEM_ADMIN, 400, {"target": "provide"}),
    node("PUT", "/forced/management/inject_nmi", SYSTEM_ADMIN, 400, {}),
    node("PUT", "/forced/states/power", SYSTEM_ADMIN, 202, {"target": "power off"}),
    node("PUT", "/states/power", MEMBER, 202, {"target": "power off"}),
    node("PUT", "/states/raid", OWNER_MEMBER, 204, {}),
    *gets(OWNER_MEMBER, "nodes/$node/states/console", "nodes/states/console/$node"),
    node("PUT", "/states/console", OWNER_MEMBER, 202, {"enabled": False}),
    node("GET", "/management/boot_device", OWNER_MANAGER),
    node("GET", "/management/boot_device/supported", OWNER_MANAGER),
    node("PUT", "/management/boot_device", OWNER_MANAGER, 204, {"boot_device": "pxe"}),
    node("PUT", "/management/inject_nmi", OWNER_MANAGER, 400, {}),
    node("PUT", _LED, OWNER_MEMBER, 204, {"state": "on"}),
    node("POST", "/vmedia", MEMBER, 400, {"device_type": "cdrom", "image_url": "nfs://localhost/"}),
    node("DELETE", "/vmedia", MEMBER, 400),
    node("POST", "/vifs", OPERATOR, 204, {"id": "vif"}),
    node("DELETE", "/vifs/vif", OPERATOR, 204),
    node("DELETE", "/vifs?vif_id=vif", OPERATOR, 204),
    node("PUT", "/traits", OWNER_MANAGER, 204, {"traits": []}),
    node("PUT", "/traits/CUSTOM_$n", OWNER_MANAGER, 204),
    node("DELETE", "/traits/CUSTOM_NONE", OWNER_MANAGER, 404),
    node("DELETE", "/traits", OWNER_MANAGER, 204),
    *passthru("/v1/nodes/$node"),
    *passthru("/v1/drivers/fake-hardware"),
    Row("GET /metrics", SYSTEM_READER),
    *gets(SYSTEM_READER, "shards", "conductors", "conductors/$conductor", "drivers"),
    *gets(SYSTEM_READER, "drivers/fake-hardware", "drivers/fake-hardware/properties"),
    *gets(SYSTEM_READER, "drivers/fake-hardware/raid/logical_disk_properties", "chassis/detail"),
    *gets(EVERYBODY, "chassis/$chassis/nodes", "chassis/$chassis/nodes/detail"),
    *gets(READER, "portgroups/$portgroup/ports", "portgroups/$portgroup/ports/detail"),
    *records("port", EVERYBODY, READER, WIRER, OWNER_MANAGER, WIRER),
    *records("portgroup", EVERYBODY, READER, WIRER, OWNER_MANAGER, WIRER),
    *records("connector", *_VOLUMES, OWNER_MANAGER | LESSEE_MANAGER),
    *records("target", *_VOLUMES, OWNER_MANAGER | LESSEE_MANAGER),
    *records(
        "chassis", SYSTEM_READER, SYSTEM_READER, SYSTEM_ADMIN, who(system="member"), SYSTEM_ADMIN
    ),
    *records("template", SYSTEM_READER, SYSTEM_READER, *[SYSTEM_ADMIN] * 3),
    *records(
        "rule", SYSTEM_READER, SYSTEM_READER, *[SYSTEM_ADMIN] * 3, change=add("/description", "d")
    ),
    *records(
        "allocation",
        *(EVERYBODY, ALLOCATION_READER, ALLOCATOR | who(lessee="member", stranger="admin")),
        *(ALLOCATOR, ALLOCATOR),
        without="owner",
    ),
    *records(
        "runbook",
        *(EVERYBODY, OWNER_READER, RUNBOOK_MANAGER | LESSEE_MANAGER | ANY_ADMIN),
        *(RUNBOOK_MANAGER, RUNBOOK_MANAGER),
        without="owner",
    ),
    Row("GET /v1/runbooks/$runbook/traits", OWNER_READER),
    Row("PUT /v1/runbooks/$runbook/traits", RUNBOOK_MANAGER, 204, {"traits": []}),
    Row("PUT /v1/runbooks/$runbook/traits/CUSTOM_$n", RUNBOOK_MANAGER, 204),
    Row("DELETE /v1/runbooks/$runbook/traits/CUSTOM_NONE", RUNBOOK_MANAGER, 204),
    Row("DELETE /v1/runbooks/$runbook/traits", RUNBOOK_MANAGER, 204),
    Row(
        "POST /v1/events",
        SYSTEM_ADMIN,
        204,
        {
            "events": [
                {
                    "event": "network.bind_port",
                    "port_id": "$uuid",
                    "mac_address": "$mac",
                    "status": "ACTIVE",
                }
            ]
        },
    ),
]

PUBLIC = {
    "baremetal": [
        "GET /",
        "GET /v1",
        "GET /healthcheck",
        "GET /healthz",
        "GET /readyz",
        "GET /v1/lookup",
        "POST /v1/heartbeat",
        "POST /v1/heartbeat/$uuid",
        "POST /v1/continue_inspection",
    ],
    "instance-ha": ["GET /", "GET /v1", "GET /healthcheck", "GET /healthz", "GET /readyz"],
}

INSTANCE_HA_READERS = {
    # Masakari shows its version document to anybody with a token.
    "GET /v1/versions/$uuid": EVERYBODY,
    "GET /v1/audit": SYSTEM_READER | ANY_ADMIN,
    "GET /v1/health": EVERYBODY,
    "GET /v1/outages": ANY_ADMIN | who(owner="reader", lessee="reader"),
}
# Every other route of the Instance HA API is for admins. These need a body to get that far.
_REPORT = {
    "type": "PROCESS",
    "hostname": "h",
    "generated_time": "2026-01-31T12:00:00",
    "payload": {"event": "STOPPED", "process_name": "p"},
}
INSTANCE_HA_BODIES = {
    "POST /v1/segments": {
        "segment": {"name": "$n", "service_type": "c", "recovery_method": "auto"}
    },
    "PUT /v1/segments/$uuid": {"segment": {"name": "n"}},
    "PUT /v1/segments/$uuid/settings": {"settings": {"paused": True}},
    "POST /v1/segments/$uuid/hosts": {
        "host": {"name": "h", "type": "c", "control_attributes": "c"}
    },
    "PUT /v1/segments/$uuid/hosts/$uuid": {"host": {"name": "h"}},
    "POST /v1/hosts/$uuid/swap_link": {"swap_link": {"host": "h"}},
    "PUT /v1/hosts/$uuid/settings": {"settings": {"storage": "shared"}},
    "PUT /v1/hosts/$uuid/link": {"link": {"node": "n"}},
    "POST /v1/hosts/$uuid/drain": {"drain": {}},
    "POST /v1/segments/$uuid/roll": {"roll": {}},
    "POST /v1/segments/$uuid/roll/plan": {"roll": {}},
    "POST /v1/jobs/$uuid/continue": {"continue": {}},
    "POST /v1/monitor_keys": {"monitor_keys": {"hosts": []}},
    "POST /v1/notifications": {"notification": _REPORT},
}


def routes_of(client):
    """Every route that the service has, as "METHOD /path/$uuid"."""
    paths = client.get("/openapi.json")["paths"]
    return [
        f"{method.upper()} {re.sub('{.*?}', '$uuid', path)}"
        for path, methods in paths.items()
        for method in methods
    ]


class Stage:
    """Sends rows as each persona, and creates the records that they name."""

    def __init__(self, baremetal_url, instance_ha_url, tokens, projects):
        """`tokens` has one for each persona, and `projects` an id for each scope."""
        headers = {persona: {"X-Auth-Token": token} for persona, token in tokens.items()}
        headers[None] = {}
        self.api = {key: BareMetalClient(baremetal_url, own) for key, own in headers.items()}
        self.ha = {key: InstanceHaClient(instance_ha_url, own) for key, own in headers.items()}
        self.admin = self.api["system", "admin"]
        conductor = self.admin.get("/v1/conductors")["conductors"][0]["hostname"]
        self._known = {"conductor": conductor, **projects}
        self._numbers = count(1)

    def __getitem__(self, name):
        number = next(self._numbers)
        fresh = {"n": number, "int": f"<{number}>", "uuid": uuid4()}
        fresh["mac"] = number.to_bytes(6).hex(":")
        if name not in fresh and name not in self._known:
            path, body = CREATION[name.removeprefix("spare_")]
            self._known[name] = self.admin.post(f"/v1/{path}", self._filled(body))["uuid"]
        return fresh.get(name) or self._known[name]

    def _filled(self, body):
        text = Template(json.dumps(body)).substitute(self)
        return json.loads(re.sub(r'"<(\d+)>"', r"\1", text))

    def send(self, client, request, body=None):
        method, path = Template(request).substitute(self).split()
        status = client.send(method, path, self._filled(body)).status_code
        if status == 204 and (spare := re.search(r"\$(spare_\w+)", request)):
            del self._known[spare[1]]
        return status

    def wrong_answers(self, clients, rows):
        wrong = []
        for row in rows:
            for persona, client in clients.items():
                status = self.send(client, row.request, row.body)
                if persona in row.allowed:
                    right = status == row.status or (row.status is None and status in _NO_REFUSAL)
                else:
                    right = status == (row.refusal(persona) if persona else 401)
                if not right:
                    wrong.append(f"{row.request} {row.body or ''} as {persona}: {status}")
        return wrong

    def check_bare_metal(self):
        wrong = self.wrong_answers(self.api, BARE_METAL)
        assert not wrong, "\n".join(wrong)

    def check_instance_ha(self):
        guarded = set(routes_of(self.ha[None])) - set(PUBLIC["instance-ha"])
        rows = [
            Row(request, INSTANCE_HA_READERS.get(request, ANY_ADMIN), None, body)
            for request in sorted(guarded)
            for body in [INSTANCE_HA_BODIES.get(request)]
        ]
        wrong = self.wrong_answers(self.ha, rows)
        assert not wrong, "\n".join(wrong)

    def check_public_routes(self):
        for service, client in (("baremetal", self.api[None]), ("instance-ha", self.ha[None])):
            for request in PUBLIC[service]:
                assert self.send(client, request) in _NO_REFUSAL, request


_NO_REFUSAL = (200, 201, 202, 204, 400, 404)
