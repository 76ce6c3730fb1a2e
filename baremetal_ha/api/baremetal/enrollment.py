"""Our route that does what `baremetal-ha enroll` does, for those who have no command."""

import ipaddress
from typing import Final

from baremetal_ha.api.bulk import sheets
from baremetal_ha.api.bulk.client import ApiClient, label
from baremetal_ha.api.bulk.enroll import writing
from baremetal_ha.api.bulk.enroll.addresses import expand
from baremetal_ha.api.bulk.enroll.bmcs import bmc_of
from baremetal_ha.api.bulk.enroll.enrolled import Enrolled
from baremetal_ha.api.bulk.enroll.entries import Entry, Kind, Order
from baremetal_ha.api.bulk.enroll.examination import Examination
from baremetal_ha.api.bulk.enroll.files import read_files
from baremetal_ha.api.bulk.enroll.logins import BOOT_INTERFACES, DRIVERS, BmcLogin
from baremetal_ha.api.bulk.enroll.requester import Requester
from baremetal_ha.api.bulk.enroll.scan import Scan, ScanRequest
from baremetal_ha.api.bulk.inner_client import InnerClients
from baremetal_ha.api.call import ApiCall, Response, ok
from baremetal_ha.api.routing import Controller, expose
from baremetal_ha.api.uploads import FILE, uploaded
from baremetal_ha.drivers.bmc.fields import Address
from baremetal_ha.drivers.ipmi.access import PORT as IPMI_PORT
from baremetal_ha.drivers.redfish.access import DEFAULT_PORTS
from baremetal_ha.model.errors import Error, Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.states import Verb
from baremetal_ha.outbound.guard import AddressGuard, AddressRefused
from baremetal_ha.schemas.fields import Field, Object, quoted
from baremetal_ha.schemas.types import Bool, Choice, Integer, ListOf, Nullable, Text, Uuid
from baremetal_ha.schemas.types import JsonObject as AnyObject

SCAN: Final = "baremetal:node:scan"
# The caller waits for the answer, and a silent address costs several seconds.
MOST_SCANNED: Final = 256
MOST_NODES: Final = 1000
_SOURCES: Final = ("node", "file", "scan")
_USUAL_PORTS: Final = DEFAULT_PORTS | {"ipmi": IPMI_PORT}
_REQUEST: Final = Object(
    Field("node", AnyObject(), hidden=True),
    Field("file", FILE, hidden=True),
    Field("encoding", Text(32), default="utf-8"),
    Field("ignore_columns", ListOf(Text()), default=[]),
    Field("scan", Text(4096, 1), hidden=True),
    Field("name", Text()),
    Field("username", Text(min_length=1)),
    Field("password", Text(4096, 1), hidden=True),
    Field("insecure_bmc", Bool(), default=False),
    Field("driver", Choice(*DRIVERS)),
    Field("boot", Choice(*BOOT_INTERFACES)),
    Field("verify", Bool(), default=False),
    Field("dry_run", Bool(), default=False),
)
_NODE: Final = Object(
    Field("uuid", Uuid()),
    *(Field(name, Nullable(Text())) for name in ("name", "driver", "bmc", "model")),
    Field("macs", ListOf(Text())),
)
_LINES: Final = ListOf(Text(2**31), max_items=2**31)
_ANSWER: Final = Object(
    Field("nodes", ListOf(_NODE, max_items=MOST_NODES)),
    Field("skipped", Integer()),
    *(Field(name, _LINES) for name in ("problems", "failures", "notes", "differences")),
)


class _Caller(Requester):
    """The API's own host does the asking, so policy and the address guard say where."""

    def __init__(self, call: ApiCall) -> None:
        self._guard = AddressGuard(call.conf)
        self._may_scan = call.policy.allows(call.caller, SCAN)
        self._anywhere = call.policy.allows(call.caller, "baremetal:node:name_any_address")
        self._asked = 0

    def refusal(self, address: Address) -> str | None:
        self._asked += 1
        if not self._may_scan or self._asked > MOST_SCANNED:
            return "The service does not ask this address for you."
        return None if self._anywhere else self._objection(address)

    def _objection(self, address: Address) -> str | None:
        try:
            ipaddress.ip_address(address.host)
            usual = (p for scheme, p in _USUAL_PORTS.items() if address.scheme in ("", scheme))
            for port in [address.port] if address.port else usual:
                self._guard.resolve(address.host, port)
        except AddressRefused as refusal:
            return str(refusal)
        except ValueError:
            # A name could lead elsewhere once the guard has passed it.
            return f"Give {quoted(address.host)} as an IP address."
        return None


class EnrollmentController(Controller):
    def __init__(self, clients: InnerClients) -> None:
        self._clients = clients

    @expose("POST", body=_REQUEST, returns=_ANSWER, unversioned=True)
    def index(self, call: ApiCall) -> Response:
        """Enroll one `node`, a `file` of nodes, or what a `scan` finds. With `problems`, none."""
        own = "baremetal:node:create:self_owned_node"
        if not (
            call.conf.api.project_admin_can_manage_own_nodes
            and call.policy.allows(call.caller, own)
        ):
            call.policy.require(call.caller, "baremetal:node:create")
        asked = _REQUEST.parse(call.body, call.version)
        if sum(name in asked for name in _SOURCES) != 1:
            raise Invalid("Give one of 'node', 'file' and 'scan'.")
        if "scan" in asked:
            _check_scan(call, asked)
        with self._clients.of(call) as api:
            return ok(_enroll(api, call, asked))


def _check_scan(call: ApiCall, asked: JsonObject) -> None:
    call.policy.require(call.caller, SCAN)
    if not {"username", "password"} <= asked.keys():
        raise Invalid("A scan needs the 'username' and 'password' of the BMCs.")
    if (count := len(expand([asked["scan"]]))) > MOST_SCANNED:
        raise Invalid(f"One scan takes at most {MOST_SCANNED} addresses here, not {count}.")


def _order(asked: JsonObject) -> Order:
    order = Order()
    if "node" in asked:
        order.add(Kind.NODE, "The node", asked["node"])
    elif "file" in asked:
        try:
            encoding = sheets.codec_of(asked["encoding"])
        except (LookupError, ValueError):
            raise Invalid(f"{quoted(asked['encoding'])} is no encoding.") from None
        order = read_files([uploaded(asked["file"])], encoding, asked["ignore_columns"])
    if (count := sum(entry.kind is Kind.NODE for entry in order.entries)) > MOST_NODES:
        raise Invalid(f"One request enrolls at most {MOST_NODES} nodes, not {count}.")
    return order


def _enroll(api: ApiClient, call: ApiCall, asked: JsonObject) -> JsonObject:
    order, enrolled, failures = _order(asked), Enrolled(api, call.conf), list[str]()
    login = BmcLogin(
        asked.get("username"),
        asked.get("password"),
        verify=not asked["insecure_bmc"],
        boot=asked.get("boot"),
    )
    if "scan" in asked:
        request = ScanRequest([asked["scan"]], asked.get("name"), asked.get("driver"))
        scan = Scan(request, login, enrolled, _Caller(call))
        scan.add_to(order)
        failures = scan.failures
    listed, corrections = Examination(
        api, enrolled, login, _Caller(call), asked.get("driver"), skip_existing="file" in asked
    ).run(order)
    new = [] if order.problems else [entry for entry in listed if not entry.stored]
    if new and not asked["dry_run"]:
        try:
            writing.create(api, [e for e in order.entries if not e.stored], Requester())
        except Error as error:
            order.problems, new = [str(error)], []
        failures += filter(None, (_verify(api, node.body) for node in new if asked["verify"]))
    macs: dict[Entry | None, list[str]] = {node: [] for node in new}
    for port in (e for e in order.entries if e.kind is Kind.PORT and e.node in macs):
        macs[port.node].append(port.body["address"])
    return {
        "nodes": [_shown(node.body, call) | {"macs": macs[node]} for node in new],
        "skipped": sum(bool(entry.stored) for entry in listed),
        "problems": order.problems,
        "failures": failures,
        "notes": order.notes,
        "differences": [line for each in corrections for line in each.lines],
    }


def _verify(api: ApiClient, node: JsonObject) -> str | None:
    try:
        api.call("PUT", "nodes", node["uuid"], "states", "provision", body={"target": Verb.MANAGE})
    except Error as error:
        return f"{label(node)}: It is enrolled, but its verification has not begun. {error}"
    return None


def _shown(node: JsonObject, call: ApiCall) -> JsonObject:
    bmc, model = bmc_of(node, call.conf), (node.get("extra") or {}).get("model")
    named = {name: node.get(name) for name in ("uuid", "name", "driver")}
    return named | {"bmc": bmc and bmc.name, "model": model and str(model)}
