"""What a machine is made of: resources that can only be read."""

from baremetal_ha.model.json import JsonObject
from baremetal_ha.sim.rack.health import DIMMS
from baremetal_ha.sim.rack.machine import Machine
from baremetal_ha.sim.rack.redfish import http
from baremetal_ha.sim.rack.redfish.http import CHASSIS, ROOT, SYSTEM, Reply, link

WORKING = {"State": "Enabled", "Health": "OK"}
PROCESSOR = {
    "ProcessorType": "CPU",
    "ProcessorArchitecture": "x86",
    "InstructionSet": "x86-64",
    "Model": "Simulated CPU",
    "MaxSpeedMHz": 3000,
    "TotalCores": 8,
    "TotalThreads": 16,
}


def describe(machine: Machine, versions: dict[str, str]) -> dict[str, Reply]:
    """The resources by path."""
    parts: dict[str, Reply] = {}

    def add(path: str, schema: str, **properties: object) -> None:
        parts[path] = http.resource(path, schema, **{"Status": WORKING} | properties)

    def add_all(path: str, schema: str, members: list[JsonObject]) -> None:
        parts[path] = http.collection(path, range(1, len(members) + 1))
        for number, member in enumerate(members, start=1):
            add(f"{path}/{number}", schema, **member)

    nics = [{"MACAddress": mac.upper(), "SpeedMbps": 25000} for mac in machine.macs]
    add_all(f"{SYSTEM}/EthernetInterfaces", "EthernetInterface.v1_6_0", nics)
    add_all(f"{SYSTEM}/Processors", "Processor.v1_9_0", [PROCESSOR, PROCESSOR])
    add_all(f"{ROOT}/Chassis", "Chassis.v1_14_0", [_chassis(machine)])
    adapter = {
        "Manufacturer": "Simulated",
        "Model": "25G NIC",
        "SerialNumber": f"{machine.serial}-NIC",
        "Controllers": [{"FirmwarePackageVersion": versions["nic"]}],
    }
    add_all(f"{CHASSIS}/NetworkAdapters", "NetworkAdapter.v1_4_0", [adapter])
    status = machine.parts.status
    dimms = [
        {"DeviceLocator": name, "CapacityMiB": 32768, "Status": status(name)} for name in DIMMS
    ]
    add_all(f"{SYSTEM}/Memory", "Memory.v1_10_0", dimms)

    def part(name: str, **properties: object) -> JsonObject:
        return {"MemberId": "0", "Name": name, "Status": status(name)} | properties

    add(
        f"{CHASSIS}/Thermal",
        "Thermal.v1_6_0",
        Temperatures=[part("Inlet", ReadingCelsius=21)],
        Fans=[part("Fan 1", Reading=6000 * machine.is_on, ReadingUnits="RPM")],
    )
    listed = machine.quirks.power_supplies
    supplies = [
        part(f"PSU {bay + 1}", MemberId=str(bay), LastPowerOutputWatts=240 if machine.is_on else 8)
        for bay in range(max(len(machine.feeds), 1) if listed is None else listed)
    ]
    add(f"{CHASSIS}/Power", "Power.v1_6_0", PowerSupplies=supplies)
    return parts


def _chassis(machine: Machine) -> JsonObject:
    quirks = machine.quirks
    systems = [SYSTEM, f"{ROOT}/Systems/2"] if quirks.shared_chassis else [SYSTEM]
    chassis: JsonObject = {
        "ChassisType": "RackMount",
        "Links": {"ComputerSystems": [link(system) for system in systems]},
        **{name: link(f"{CHASSIS}/{name}") for name in ("Thermal", "Power", "NetworkAdapters")},
    }
    states = {"system": machine.shown_power, "true": machine.power, "on": "On"}
    if quirks.chassis_power in states:
        chassis["PowerState"] = states[quirks.chassis_power]
    return chassis
