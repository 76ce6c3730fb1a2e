import re
from dataclasses import replace
from functools import partial
from typing import Final

from sushy.exceptions import HTTPError

from baremetal_ha.drivers.bmc.errors import NoAnswer, NotSent, PowerOnRefused
from baremetal_ha.drivers.bmc.fields import system_uuid
from baremetal_ha.drivers.interfaces.power import PowerInterface, Probe
from baremetal_ha.drivers.redfish import boot
from baremetal_ha.drivers.redfish.access import Access, node_access
from baremetal_ha.drivers.redfish.account import RedfishAccount
from baremetal_ha.drivers.redfish.bmc import Bmc, connect
from baremetal_ha.drivers.redfish.client import Clients
from baremetal_ha.drivers.redfish.documents import dig, is_present, links, reason, texts
from baremetal_ha.drivers.redfish.interface import RedfishInterface
from baremetal_ha.drivers.redfish.transport import ConnectionDropped
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.errors import BmcError
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import Power, PowerAction, PowerReading

# The first that the BMC lists is sent. A soft action never falls back to a hard one.
RESET_TYPES: Final = {
    PowerAction.ON: ("On", "ForceOn"),
    PowerAction.OFF: ("ForceOff",),
    PowerAction.SOFT_OFF: ("GracefulShutdown",),
    PowerAction.REBOOT: ("ForceRestart", "PowerCycle"),
    PowerAction.SOFT_REBOOT: ("GracefulRestart",),
}
RESTARTS: Final = (PowerAction.REBOOT, PowerAction.SOFT_REBOOT)
# The statuses with which a BMC refuses a command that does not suit the machine's state.
WRONG_STATE: Final = (400, 409)
# iDRAC's message, and the standard's for an action that would change nothing.
ALREADY_OFF_IDS: Final = ("PSU502", "NoOperation")
# iLO has one message for every wrong state, with "Power is off" as its argument.
ALREADY_OFF_WORDS: Final = re.compile(
    r"\balready (?:(?:powered|turned) )?off\b|^power is off\.?$", re.IGNORECASE
)
# Others may stay on while the system is off. NVIDIA's systems name the BMC's own board, a
# Component, as their chassis, and an Enclosure has fans and a manager to run.
SERVER_CASES: Final = ("RackMount", "StandAlone", "Blade", "Sled", "Cartridge")


def power_of(resource: JsonObject) -> Power | None:
    return {"On": Power.ON, "Off": Power.OFF}.get(str(resource.get("PowerState")))


def send_reset(bmc: Bmc, system: JsonObject, choices: tuple[str, ...]) -> None:
    """With no choice listed, the BMC decides: some list only what the present state allows."""
    target = bmc.action(system, "ComputerSystem.Reset")
    listed = listed_resets(bmc, system) if len(choices) > 1 else []
    bmc.post(target, {"ResetType": next((each for each in choices if each in listed), choices[0])})


def listed_resets(bmc: Bmc, system: JsonObject) -> list[str]:
    inline = texts(system, "Actions", "#ComputerSystem.Reset", "ResetType@Redfish.AllowableValues")
    return inline or texts(
        bmc.parameters(system, "ComputerSystem.Reset"), "ResetType", "AllowableValues"
    )


def reading_of(system: JsonObject) -> PowerReading:
    health = dig(system, "Status", "HealthRollup") or dig(system, "Status", "Health")
    known = health in ("OK", "Warning", "Critical")
    return PowerReading(power_of(system), _identity(system), health if known else None)


async def _poll(clients: Clients, access: Access, patience: float | None) -> PowerReading | None:
    system = await clients.get(access.service).poll(access.path, patience)
    return reading_of(system) if system and "PowerState" in system else None


class RedfishPower(RedfishInterface, PowerInterface):
    account = RedfishAccount()
    can_fence = True
    address_key = "redfish_address"

    def read(self, task: NodeTask) -> PowerReading:
        with connect(task) as bmc:
            bmc.timeout = bmc.options.power_read_timeout
            system = bmc.system()
            if "PowerState" not in system:
                raise BmcError(
                    f"{bmc.system_path} on BMC {bmc.name} has no PowerState. Check that "
                    "redfish_system_id names a system."
                )
            reading = reading_of(system)
            # Only a protected host's Off is worth a second request.
            if task.urgent and reading.power is Power.OFF and _chassis_may_be_on(bmc, system):
                return replace(reading, power=None, chassis_on=True)
            return reading

    def force_off(self, task: NodeTask) -> bool:
        with connect(task) as bmc:
            system = bmc.system()
            try:
                send_reset(bmc, system, RESET_TYPES[PowerAction.OFF])
            except HTTPError as refusal:
                if refusal.status_code not in WRONG_STATE:
                    raise
                if _says_already_off(refusal):
                    return True
                if power_of(bmc.system()) is not Power.OFF:
                    raise
                return False
            return True

    def count_supplies(self, task: NodeTask) -> int | None:
        with connect(task) as bmc:
            return count_supplies(bmc, bmc.system()) or None

    def glimpse(self, node: Node) -> Probe | None:
        access, clients = node_access(node, self.context.conf), self.context.shared(Clients)
        return None if clients.proxied(access.service) else partial(_poll, clients, access)

    def send(self, task: NodeTask, action: PowerAction) -> None:
        with connect(task, may_power_on=action.ends is Power.ON) as bmc:
            system = bmc.system()
            if action.ends is Power.ON:
                boot.renew_override(task, bmc, system)
            if action not in RESTARTS:
                _switch(bmc, system, action)
            elif power_of(system) is Power.OFF:
                _switch(bmc, system, PowerAction.ON)
            else:
                # No reading tells whether a restart took place, so it is never sent again.
                send_reset(bmc, system, RESET_TYPES[action])

    def address(self, node: Node) -> str:
        access = node_access(node, self.context.conf)
        return access.service.name + (access.path or "")


def _says_already_off(refusal: HTTPError) -> bool:
    info = refusal.extended_info
    entries = info if isinstance(info, list) else [info]
    ids, words = [refusal.code], [refusal.detail]
    for entry in entries:
        arguments = dig(entry, "MessageArgs")
        ids.append(dig(entry, "MessageId"))
        words += [dig(entry, "Message"), *(arguments if isinstance(arguments, list) else ())]
    return any(str(each).rpartition(".")[2] in ALREADY_OFF_IDS for each in ids) or any(
        ALREADY_OFF_WORDS.search(str(each)) for each in words
    )


def _switch(bmc: Bmc, system: JsonObject, action: PowerAction) -> None:
    settled = "On" if action.ends is Power.ON else "Off"
    for last in bmc.retries():
        try:
            send_reset(bmc, system, RESET_TYPES[action])
            return
        except NotSent:
            raise
        except NoAnswer as lost:
            if bmc.system().get("PowerState") in (settled, f"Powering{settled}"):
                return
            # After a timeout the command may still be carried out; after a drop it will not be.
            if last or not isinstance(lost, ConnectionDropped):
                raise
        except HTTPError as refusal:
            if bmc.system().get("PowerState") == settled:
                return
            if action is PowerAction.ON and refusal.status_code in WRONG_STATE:
                why = bmc.redact(reason(refusal))
                raise PowerOnRefused(f"BMC {bmc.name} refused the power-on. {why}") from None
            raise


def _identity(system: JsonObject) -> str | None:
    # Some BMCs blank the UUID while the machine is off. The serial must not then pass for a change.
    if "UUID" in system:
        return system_uuid(system["UUID"])
    return str(system.get("SerialNumber") or "").strip()[:64] or None


def _chassis_may_be_on(bmc: Bmc, system: JsonObject) -> bool:
    """Whether a chassis that holds this system alone fails to confirm that it is off."""
    try:
        return any(
            chassis.get("ChassisType") in SERVER_CASES
            and len(links(chassis, "Links", "ComputerSystems")) == 1
            and chassis.get("PowerState") not in (None, "Off")
            for chassis in bmc.chassis(system)
        )
    except HTTPError as refusal:
        # A BMC that is starting gives server errors, and that is when its Off is wrong.
        return bool(refusal.status_code >= 500)


def count_supplies(bmc: Bmc, system: JsonObject) -> int:
    """0 if none is listed. A supply that has no input counts, since it may be plugged in."""
    return max((_supplies_of(bmc, chassis) for chassis in bmc.chassis(system)), default=0)


def _supplies_of(bmc: Bmc, chassis: JsonObject) -> int:
    supplies = bmc.follow(chassis, "Power").get("PowerSupplies") or bmc.members(
        bmc.follow(chassis, "PowerSubsystem"), "PowerSupplies"
    )
    return sum(is_present(supply) for supply in supplies if supply)
