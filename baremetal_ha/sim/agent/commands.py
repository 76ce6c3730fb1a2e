"""The agent's commands. As in the real one, only one runs at a time and all are remembered."""

import base64
import io
import tarfile
import threading
import uuid
from collections.abc import Callable
from typing import Any

from baremetal_ha.model.json import JsonObject
from baremetal_ha.sim.agent.state import Behaviour, Disk
from baremetal_ha.sim.agent.steps import STEPS, run_step

_SLOW = ("execute_", "install_bootloader", "power_off", "run_image")


class Busy(Exception):
    pass


class VersionMismatch(Exception):
    pass


class Commands:
    def __init__(
        self,
        behaviour: Behaviour,
        disk: Disk,
        steps_run: list[JsonObject],
        power: dict[str, Callable[[], None]],
    ) -> None:
        self._behaviour = behaviour
        self._disk = disk
        self._steps_run = steps_run
        self._power = power
        self._lock = threading.Lock()
        self._partitions: JsonObject = {}
        self.results: list[JsonObject] = []
        self.config: JsonObject = {}
        self.inventory: Callable[[], JsonObject] = dict
        self.rescue_password: str | None = None
        self.dead = threading.Event()
        self.serving = True
        self.finished = threading.Event()

    def start(self, name: str, params: JsonObject) -> JsonObject:
        short = name.partition(".")[2]
        with self._lock:
            if self.results and self.results[-1]["command_status"] == "RUNNING":
                raise Busy(f"Agent is busy: executing command {self.results[-1]['command_name']}")
            record = {"id": str(uuid.uuid4()), "command_name": short, "command_status": "RUNNING"}
            result: JsonObject = record | {"command_error": None, "command_result": None}
            self.results.append(result)
            if not short.startswith(_SLOW):
                self._run(result, name, params)
                return result
            started = dict(result)
        threading.Thread(target=self._run, args=(result, name, params), daemon=True).start()
        return started

    def _run(self, result: JsonObject, name: str, params: JsonObject) -> None:
        try:
            result.update(command_result=self._execute(name, params), command_status="SUCCEEDED")
        except Exception as error:
            status = "CLEAN_VERSION_MISMATCH" if isinstance(error, VersionMismatch) else "FAILED"
            fault = {"type": type(error).__name__, "code": 500, "message": "Command failed"}
            result.update(command_error=fault | {"details": str(error)}, command_status=status)
        if result["command_name"].startswith(_SLOW) or not self.serving:
            self.finished.set()

    def _execute(self, name: str, params: JsonObject) -> Any:
        extension, _, command = name.partition(".")
        if command in self._behaviour.failures:
            raise RuntimeError(self._behaviour.failures[command])
        if extension in STEPS and command == f"get_{extension}_steps":
            return {
                f"{extension}_steps": {"GenericHardwareManager": self._steps(extension)},
                "hardware_manager_version": self._versions(),
            }
        if extension in STEPS and command == f"execute_{extension}_step":
            return self._execute_step(extension, params)
        match name:
            case "standby.get_partition_uuids":
                return self._partitions
            case "image.install_bootloader":
                self._install_bootloader(params)
            case "standby.power_off" | "standby.run_image":
                if not self._behaviour.ignores_power_off:
                    self._power[command]()
            case "rescue.finalize_rescue":
                self.rescue_password, self.serving = params["rescue_password"], False
            case "system.lockdown":
                self.serving = False
            case "log.collect_system_logs":
                return {"system_logs": self._logs()}
            case "poll.get_hardware_info":
                return self.inventory()
            case "standby.sync":
                pass
            case _:
                raise ValueError(f"Unknown command: {command}")
        return None

    def _steps(self, kind: str) -> list[JsonObject]:
        return STEPS[kind] + self._behaviour.extra_steps.get(kind, [])

    def _versions(self) -> JsonObject:
        return {"generic_hardware_manager": self._behaviour.hardware_manager_version}

    def _execute_step(self, kind: str, params: JsonObject) -> JsonObject:
        step, name = params["step"], params["step"]["step"]
        if params.get(f"{kind}_version") not in (None, self._versions()):
            raise VersionMismatch(f"Current versions: {self._versions()}")
        if name not in [known["step"] for known in self._steps(kind)]:
            raise ValueError(f"Could not find method: {name}")
        self._steps_run.append(step | {"node": params["node"]})
        gate = self._behaviour.gates.get(name)
        self.dead.wait(self._behaviour.seconds.get(name, 0))
        while gate and not gate.wait(0.1) and not self.dead.is_set():
            pass
        if self.dead.is_set() or name in self._behaviour.failures:
            raise RuntimeError(self._behaviour.failures.get(name, "The power went"))
        args = step.get("args") or {}
        result = run_step(self._disk, name, args, params["node"])
        if name == "erase_devices":
            skipped = params["node"]["properties"].get("skip_block_devices", ())
            names = [disk["name"] for disk in self.inventory()["disks"]]
            result = dict.fromkeys(each for each in names if {"name": each} not in skipped)
        if name == "write_image":
            self._partitions = {"root uuid": "0x00000000"}
            if args["image_info"].get("image_type") == "partition":
                self._partitions = {"root uuid": str(uuid.uuid4())}
                if args["image_info"].get("deploy_boot_mode") == "uefi":
                    self._partitions["efi system partition uuid"] = "1234-ABCD"
        return {f"{kind}_result": result, f"{kind}_step": step}

    def _install_bootloader(self, params: JsonObject) -> None:
        # A partition image's EFI partition starts empty, so it needs GRUB in either mode.
        needs_grub = params["root_uuid"] not in (None, "0x00000000")
        if needs_grub and not self.config.get("enable_bios_bootloader_install"):
            raise ValueError("This agent may not install a BIOS bootloader")
        self._disk.bootloader = params

    def _logs(self) -> str:
        text = "\n".join(result["command_name"] for result in self.results).encode()
        member, packed = tarfile.TarInfo("journal"), io.BytesIO()
        member.size = len(text)
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            archive.addfile(member, io.BytesIO(text))
        return base64.b64encode(packed.getvalue()).decode()
