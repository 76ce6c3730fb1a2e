from baremetal_ha.model.json import JsonObject
from baremetal_ha.sim.rack.machine import BootDevice, Command, Machine
from baremetal_ha.sim.rack.redfish import http
from baremetal_ha.sim.rack.redfish.http import (
    CHASSIS,
    MANAGER,
    ROOT,
    SYSTEM,
    Refusal,
    Reply,
    Request,
    Routes,
    link,
)

RESET = f"{SYSTEM}/Actions/ComputerSystem.Reset"
RESET_INFO = f"{SYSTEM}/ResetActionInfo"
SETTINGS = f"{SYSTEM}/Settings"
SECURE_BOOT = f"{SYSTEM}/SecureBoot"
RESET_KEYS = f"{SECURE_BOOT}/Actions/SecureBoot.ResetKeys"
KEY_RESETS = ("ResetAllKeysToDefault", "DeleteAllKeys", "DeletePK")
PARTS = ("Bios", "EthernetInterfaces", "Memory", "Processors", "SecureBoot", "Storage")
TARGETS: dict[str, BootDevice | None] = {
    "None": None,
    "Pxe": "pxe",
    "Hdd": "disk",
    "Cd": "cdrom",
    "BiosSetup": "bios",
    "UefiHttp": "http",
}


class System:
    """The ComputerSystem: power, boot override, secure boot and the locator light."""

    def __init__(self, machine: Machine, versions: dict[str, str]) -> None:
        self._machine = machine
        self._versions = versions
        self.indicator = "Off"
        self.secure_boot_keys = "default"
        self._secure_boot_wanted: bool | None = None
        machine.on_power_on(self._apply_secure_boot)

    def routes(self) -> Routes:
        return {
            ("GET", f"{ROOT}/Systems"): lambda request: http.collection(request.path, ["1"]),
            ("GET", SYSTEM): self._show,
            ("PATCH", SYSTEM): self._change,
            ("GET", SETTINGS): self._show,
            ("PATCH", SETTINGS): self._change,
            ("GET", RESET_INFO): self._show_reset_info,
            ("POST", RESET): self._reset,
            ("GET", SECURE_BOOT): self._show_secure_boot,
            ("PATCH", SECURE_BOOT): self._change_secure_boot,
            ("POST", RESET_KEYS): self._reset_keys,
        }

    def _show(self, request: Request) -> Reply:
        machine, quirks = self._machine, self._machine.quirks
        listings: dict[str, JsonObject] = {
            "inline": {"ResetType@Redfish.AllowableValues": quirks.reset_types},
            "action-info": {"@Redfish.ActionInfo": RESET_INFO},
            "nowhere": {},
        }
        links = {part: link(f"{SYSTEM}/{part}") for part in PARTS}
        if quirks.media_under == "system":
            links["VirtualMedia"] = link(f"{SYSTEM}/VirtualMedia")
        if quirks.boot_in_settings:
            links["@Redfish.Settings"] = {"SettingsObject": link(SETTINGS)}
        reset = {"target": RESET} | listings[quirks.reset_types_listed]
        return http.resource(
            request.path,
            "ComputerSystem.v1_13_0",
            UUID=machine.uuid,
            SerialNumber=machine.serial,
            Manufacturer="Simulated",
            Model=machine.model,
            BiosVersion=self._versions["bios"],
            PowerState=machine.shown_power,
            IndicatorLED=self.indicator,
            Status={
                "State": "Enabled",
                "Health": machine.health,
                "HealthRollup": machine.parts.rollup(machine.health),
            },
            ProcessorSummary={"Count": 2},
            MemorySummary={"TotalSystemMemoryGiB": 64},
            Boot=self._boot(),
            Links={"ManagedBy": [link(MANAGER)], "Chassis": [link(CHASSIS)]},
            Actions={"#ComputerSystem.Reset": reset},
            **links,
        )

    def _boot(self) -> JsonObject:
        machine = self._machine
        target = next(name for name, device in TARGETS.items() if device == machine.boot_device)
        enabled = "Continuous" if machine.boot_persistent else "Once"
        return {
            "BootSourceOverrideTarget": target,
            "BootSourceOverrideTarget@Redfish.AllowableValues": list(TARGETS),
            "BootSourceOverrideEnabled": enabled if machine.boot_device else "Disabled",
            "BootSourceOverrideMode": "UEFI" if machine.boot_mode == "uefi" else "Legacy",
            "HttpBootUri": machine.http_boot_url,
        }

    def _change(self, request: Request) -> Reply:
        if "Boot" in request.body:
            if self._machine.quirks.boot_in_settings and request.path != SETTINGS:
                raise Refusal(400, "PropertyNotWritable", "Boot is a read only property.", "Boot")
            self._change_boot(request.body["Boot"])
        if "IndicatorLED" in request.body:
            self.indicator = request.choice("IndicatorLED", ("Lit", "Off", "Blinking"))
        return Reply()

    def _change_boot(self, change: JsonObject) -> None:
        machine, quirks = self._machine, self._machine.quirks
        fields = [f"BootSourceOverride{name}" for name in ("Target", "Enabled", "Mode")]
        if quirks.boot_needs_every_field:
            for name in fields:
                if name not in change:
                    raise Refusal(400, "PropertyMissing", f"{name} is required.", name)
        boot = self._boot()
        if quirks.boot_change_resets_mode:
            boot["BootSourceOverrideMode"] = "Legacy"
        boot |= change
        spans = ["Disabled", "Once"] + ([] if quirks.boot_only_once else ["Continuous"])
        target, enabled, mode = (
            http.one_of(name, boot[name], allowed)
            for name, allowed in zip(fields, (TARGETS, spans, ("UEFI", "Legacy")), strict=True)
        )
        machine.commands.append(Command("redfish", "SetBoot", change))
        machine.boot_device = None if enabled == "Disabled" else TARGETS[target]
        machine.boot_persistent = enabled == "Continuous"
        machine.boot_mode = "uefi" if mode == "UEFI" else "bios"
        machine.http_boot_url = boot["HttpBootUri"] or None

    def _show_reset_info(self, _: Request) -> Reply:
        parameter = {"Name": "ResetType", "AllowableValues": self._machine.quirks.reset_types}
        return http.resource(RESET_INFO, "ActionInfo.v1_1_2", Parameters=[parameter])

    def _reset(self, request: Request) -> Reply:
        machine, quirks = self._machine, self._machine.quirks
        reset_type = request.choice("ResetType", quirks.reset_types)
        if reset_type == "ForceOff" and quirks.power_off_refusal:
            machine.commands.append(Command("redfish", reset_type))
            raise Refusal(quirks.power_off_refusal, "GeneralError", "The request failed.")
        if quirks.redundant_reset_status and machine.is_on == (reset_type in ("On", "ForceOn")):
            machine.commands.append(Command("redfish", reset_type))
            code, state = ("PSU501", "ON") if machine.is_on else ("PSU502", "OFF")
            message = f"Server is already powered {state}."
            raise Refusal(quirks.redundant_reset_status, f"IDRAC.2.8.{code}", message)
        if reset_type == "On" and quirks.use("power_on_conflicts"):
            message = "The server has only just been powered off."
            raise Refusal(quirks.power_on_conflict_status, "ResourceInUse", message)
        machine.obey("redfish", reset_type)
        return Reply()

    def _show_secure_boot(self, _: Request) -> Reply:
        active, wanted = self._machine.secure_boot, self._secure_boot_wanted
        action = {"target": RESET_KEYS, "ResetKeysType@Redfish.AllowableValues": KEY_RESETS}
        return http.resource(
            SECURE_BOOT,
            "SecureBoot.v1_1_0",
            SecureBootEnable=active if wanted is None else wanted,
            SecureBootCurrentBoot="Enabled" if active else "Disabled",
            Actions={"#SecureBoot.ResetKeys": action},
        )

    def _change_secure_boot(self, request: Request) -> Reply:
        self._secure_boot_wanted = bool(request.require("SecureBootEnable"))
        self._machine.commands.append(Command("redfish", "SetSecureBoot", request.body))
        return Reply()

    def _apply_secure_boot(self) -> None:
        if self._secure_boot_wanted is not None:
            self._machine.secure_boot, self._secure_boot_wanted = self._secure_boot_wanted, None

    def _reset_keys(self, request: Request) -> Reply:
        restore = request.choice("ResetKeysType", KEY_RESETS) == "ResetAllKeysToDefault"
        self._machine.commands.append(Command("redfish", "ResetKeys", request.body))
        self.secure_boot_keys = "default" if restore else "none"
        return Reply()
