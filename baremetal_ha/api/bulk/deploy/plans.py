"""Checks every wish against the service and the others, before any node is touched."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Final, TypeVar

from baremetal_ha.api.bulk.client import ApiClient, Refused, at_rest, interfaces_of, label, ports_of
from baremetal_ha.api.bulk.courses import Move
from baremetal_ha.api.bulk.deploy import first_boot
from baremetal_ha.api.bulk.deploy.images import Image, Images, was_offered
from baremetal_ha.api.bulk.deploy.networks import Hardware, Network, read_network
from baremetal_ha.api.bulk.deploy.wish import Wish
from baremetal_ha.api.bulk.enroll.bmcs import bmc_of
from baremetal_ha.conf import Config
from baremetal_ha.images.sources import shown
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.states import State, Verb

T = TypeVar("T")

# A key of instance_info, by which a later run sees that an address is in use.
ADDRESSES: Final = "static_addresses"
UNUSED: Final = (
    State.ENROLL,
    State.MANAGEABLE,
    State.INSPECT_FAILED,
    State.CLEAN_FAILED,
    State.AVAILABLE,
)
# After a rebuild that failed early, the old system is still on the disk, and may be running.
REBUILDABLE: Final = (State.ACTIVE, State.ERROR, State.DEPLOY_FAILED)
# These describe the earlier image, and would be taken for the new one's.
_OF_THE_IMAGE: Final = (
    *("image_checksum", "image_os_hash_algo", "image_os_hash_value", "image_disk_format"),
    *("image_type", "image_rootfs_uuid", "kernel", "ramdisk", "boot_iso"),
)


@dataclass(frozen=True)
class Choices:
    """What may be overwritten, and whether anything waits to serve a local image."""

    rebuild: bool = False
    retry: bool = False
    skip_deployed: bool = False
    no_wait: bool = False


@dataclass(frozen=True)
class Plan:
    node: JsonObject
    # None for the one that the node's instance_info names already.
    image: Image | None
    host_name: str
    network: Network
    root_device: JsonObject | None
    keys: list[str]
    user_data: str | None = field(repr=False)
    vendor_data: JsonObject | None

    @property
    def addresses(self) -> list[str]:
        vlan = f" in VLAN {self.network.vlan}" if self.network.vlan else ""
        return [f"{address.ip}{vlan}" for address in self.network.addresses]

    @property
    def image_name(self) -> str:
        present = self.node["instance_info"].get("image_source") or "its own ramdisk"
        return self.image.name if self.image else shown(str(present))

    @property
    def network_in_words(self) -> str:
        return "; ".join(_network_in_words(self))

    def move(self, drive: JsonObject, offered: JsonObject, *, awaited: bool) -> Move:
        """`offered` is the instance_info by which a local image is served."""
        # None removes a key.
        info: JsonObject = {ADDRESSES: self.addresses or None}
        if image := self.image:
            named = {"image_source": image.url, "image_checksum": image.checksum}
            info |= dict.fromkeys(_OF_THE_IMAGE) | named | offered
        info |= {"root_device": self.root_device} if self.root_device else {}
        patch = [
            {"op": "add", "path": f"/instance_info/{key}", "value": value or ""}
            for key, value in info.items()
        ]
        # Each was added just before, so that the patch can be sent twice.
        patch += [{"op": "remove", "path": each["path"]} for each in patch if not each["value"]]
        # Only a node that was deployed when it was checked can get the verb that overwrites one.
        deployed = self.node["provision_state"] in (State.ACTIVE, State.ERROR)
        verb = Verb.REBUILD if deployed else Verb.ACTIVE
        return Move(verb, State.ACTIVE, patch, {"configdrive": drive}, awaited=awaited)

    def config_drive(self, api: ApiClient) -> JsonObject:
        """The service adds the node's UUID and name."""
        keys = {f"key{number}": key for number, key in enumerate(self.keys)}
        network = self.network.data(hardware_of(api, self.node)) if self.network.asked_for else None
        parts = {
            "meta_data": {"hostname": self.host_name} | ({"public_keys": keys} if keys else {}),
            "network_data": network,
            "user_data": self.user_data,
            "vendor_data": self.vendor_data,
        }
        return {name: part for name, part in parts.items() if part}


def _network_in_words(plan: Plan) -> Iterator[str]:
    network = plan.network
    if plan.node["network_data"] and not network.asked_for:
        yield "its network_data"
        return
    yield " ".join(map(str, network.addresses)) or "DHCP"
    for name, values in (
        ("via", network.gateways),
        ("DNS", network.dns),
        ("on", network.macs),
        ("bond", [network.bond]),
        ("VLAN", [network.vlan]),
        ("MTU", [network.mtu]),
    ):
        if any(values):
            yield " ".join(map(str, [name, *values]))


def warnings(plans: list[Plan]) -> list[str]:
    closed = [label(plan.node) for plan in plans if not (plan.keys or plan.user_data)]
    text = "With no SSH key or user data, nobody may be able to log in to {}."
    return [text.format(name) for name in closed[:1]]


def hardware_of(api: ApiClient, node: JsonObject) -> Hardware:
    ports = ports_of(api, node)
    grouped = any(port["portgroup_uuid"] for port in ports)
    groups = api.every("portgroups", node=node["uuid"], detail="true") if grouped else []
    return Hardware(ports, groups, interfaces_of(api, node))


class Planner:
    def __init__(
        self, api: ApiClient, conf: Config, images: Images, choices: Choices, problems: list[str]
    ) -> None:
        self._api, self._conf, self._images = api, conf, images
        self._choices, self._problems = choices, problems
        self._taken: dict[Hashable, str] = {}
        self.skipped: list[str] = []

    def plans(self, wishes: list[Wish]) -> list[Plan]:
        found = [(wish, self._attempt(wish, partial(self._find, wish.node))) for wish in wishes]
        self._note_addresses_in_use()
        return [plan for wish, node in found if node and (plan := self._plan(wish, node))]

    @cached_property
    def _nodes(self) -> list[JsonObject]:
        fields = "uuid,name,driver,driver_info,instance_info,provision_state"
        return self._api.every("nodes", fields=fields, include_children="true")

    def _attempt(self, wish: Wish, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except Invalid as problem:
            self._problems.append(f"{wish.place}: {problem}")
            return None

    def _find(self, name: str) -> JsonObject:
        exact = [node for node in self._nodes if name == node["name"]]
        alike = [n for n in self._nodes if name.lower() in (n["uuid"], (n["name"] or "").lower())]
        if len(exact or alike) != 1:
            raise Invalid("No node has that name or UUID.")
        return self._api.get("nodes", (exact or alike)[0]["uuid"])

    def _note_addresses_in_use(self) -> None:
        self._in_use: dict[str, tuple[str | None, str]] = {}
        for node in self._nodes:
            held = node["instance_info"].get(ADDRESSES)
            for address in held if isinstance(held, list) else ():
                self._in_use[str(address)] = node["uuid"], f"the deployed node {label(node)}"
            with suppress(Invalid):
                if bmc := bmc_of(node, self._conf):
                    self._in_use[bmc.device] = None, f"the BMC of node {label(node)}"

    def _plan(self, wish: Wish, node: JsonObject) -> Plan | None:
        before, attempt = len(self._problems), partial(self._attempt, wish)
        if not attempt(partial(self._claim, wish, "node", label(node))):
            return None
        if node["provision_state"] == State.ACTIVE and self._choices.skip_deployed:
            self.skipped.append(label(node))
            return None
        hindrances = list(self._hindrances(node))
        self._problems += [f"{wish.place}: {each}" for each in hindrances]
        image = attempt(partial(self._image, wish, node))
        host_name = attempt(partial(first_boot.host_name, wish, node))
        network = attempt(partial(self._network, wish, node))
        root_device = attempt(partial(_root_device, wish))
        keys = attempt(partial(first_boot.ssh_keys, wish))
        user_data = attempt(partial(first_boot.user_data, wish))
        vendor_data = attempt(partial(first_boot.vendor_data, wish))
        if not (host_name and network):
            return None
        plan = Plan(
            node, image, host_name, network, root_device, keys or [], user_data, vendor_data
        )
        attempt(partial(self._claim, wish, "host name", host_name))
        for address in plan.addresses:
            attempt(partial(self._claim, wish, "address", address))
            user, holder = self._in_use.get(address, (node["uuid"], ""))
            if user != node["uuid"]:
                self._problems.append(f"{wish.place}: Its address, {address}, is that of {holder}.")
        return plan if len(self._problems) == before else None

    def _claim(self, wish: Wish, what: str, value: str) -> bool:
        if (what, value) in self._taken:
            raise Invalid(f"Its {what}, {value}, is also that of {self._taken[what, value]}.")
        self._taken[what, value] = wish.place
        return True

    def _hindrances(self, node: JsonObject) -> Iterator[str]:
        state, choices = node["provision_state"], self._choices
        if not at_rest(node):
            yield f"It is busy, in state {state}."
        elif state == State.DEPLOY_FAILED and not (choices.retry or choices.rebuild):
            yield (
                "Its last deployment failed, and an earlier system may still be on its disk. "
                "To overwrite that, give --retry."
            )
        elif state in (State.ACTIVE, State.ERROR) and not choices.rebuild:
            yield (
                "It is deployed. To overwrite its disk, give --rebuild; to pass it over, "
                "--skip-deployed."
            )
        elif state not in (*UNUSED, *REBUILDABLE):
            yield f"It cannot be deployed in state {state}."
        if node["instance_uuid"] and not node["allocation_uuid"]:
            yield f"It belongs to instance {node['instance_uuid']}, of Nova or another program."
        for flag in ("maintenance", "protected", "retired"):
            if node[flag]:
                yield f"It has {flag} set: {node[f'{flag}_reason'] or 'no reason was given'}."

    def _image(self, wish: Wish, node: JsonObject) -> Image | None:
        image = self._images.of(wish)
        if not (image or node["instance_info"].keys() & {"image_source", "ramdisk", "boot_iso"}):
            raise Invalid("It has no image. Give --image.")
        info = node["instance_info"]
        if (
            not image
            and info.get("image_download_source")
            and was_offered(info.get("image_source"))
        ):
            raise Invalid("Its last image was a local file. Give --image again.")
        if image and image.file and self._choices.no_wait:
            raise Invalid("With --no-wait nothing would serve its image. Give a URL.")
        return image

    def _network(self, wish: Wish, node: JsonObject) -> Network:
        network, hardware = read_network(wish), hardware_of(self._api, node)
        # A node with no port is inspected first, and its interfaces are checked after that.
        if hardware.ports and network.asked_for:
            network.data(hardware)
        self._validate(node, ("power", "management", "boot")[: 3 if hardware.ports else 2])
        return network

    def _validate(self, node: JsonObject, interfaces: tuple[str, ...]) -> None:
        try:
            results = self._api.get("nodes", node["uuid"], "validate")
        except Refused as refusal:
            if refusal.status == 403:
                return
            raise Invalid(str(refusal)) from None
        for name in interfaces:
            if results[name]["result"] is False:
                raise Invalid(results[name]["reason"])


def _root_device(wish: Wish) -> JsonObject | None:
    disk = wish.one("disk")
    if disk is None:
        return None
    hint, equals, value = map(str.strip, disk.partition("="))
    if equals and hint.lower() in ("serial", "wwn") and value:
        return {hint.lower(): value}
    if disk.startswith("/dev/disk/by-path/"):
        return {"by_path": disk}
    if not (name := disk.removeprefix("/dev/")).isalnum() or name[0].isdigit():
        raise Invalid(
            f"The disk is '{disk[:80]}'. Write it as /dev/sda, /dev/disk/by-path/..., "
            "serial=... or wwn=..."
        )
    return {"name": f"/dev/{name}"}
