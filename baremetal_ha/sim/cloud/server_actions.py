"""POST /servers/{id}/action, with Nova 34's rules. Refusals that clients read have its words."""

from collections.abc import Callable
from dataclasses import dataclass

from baremetal_ha.model.json import JsonObject
from baremetal_ha.sim.cloud import cold_migration, live_migration
from baremetal_ha.sim.cloud.compute import Compute
from baremetal_ha.sim.cloud.keystone import id_of
from baremetal_ha.sim.cloud.records import EvacuateRequest, Server
from baremetal_ha.sim.cloud.web import Refusal, Reply, allow_only

REBOOT_MAY_INTERRUPT = ("rebooting", "rebooting_hard", "pausing", "unpausing", "suspending")


@dataclass
class Call:
    compute: Compute
    server: Server
    arguments: JsonObject
    minor: int
    user_id: str
    token_lives: Callable[[], bool]

    def log(self, action: str) -> None:
        self.compute.log(self.server, action, self.user_id)


def _lock(call: Call) -> None:
    server = call.server
    if server.locked and server.project_id == id_of("admin"):
        return
    server.locked = True
    if call.minor >= 73 and "locked_reason" in call.arguments:
        server.locked_reason = call.arguments["locked_reason"]
    call.log("lock")


def _unlock(call: Call) -> None:
    call.server.locked, call.server.locked_reason = False, None
    call.log("unlock")


def _reset_state(call: Call) -> None:
    server, state = call.server, call.arguments["state"]
    if state not in ("active", "error"):
        raise Refusal(400, "Invalid input for field/attribute state.")
    server.vm_state, server.task_state, server.task_ends_at = state, None, None


def _stop(call: Call) -> None:
    _require(call.server, "stop", ("active", "error"))
    _change_power(call, "stop", "powering-off")


def _start(call: Call) -> None:
    _require(call.server, "start", ("stopped",))
    _change_power(call, "start", "powering-on")


def _reboot(call: Call) -> None:
    if call.arguments["type"].upper() == "HARD":
        states = ("active", "stopped", "paused", "suspended", "error")
        _require(call.server, "reboot", states, REBOOT_MAY_INTERRUPT)
        _change_power(call, "reboot", "rebooting_hard")
    else:
        _require(call.server, "reboot", ("active",))
        _change_power(call, "reboot", "rebooting")


def _change_power(call: Call, action: str, task: str) -> None:
    call.server.task_state = task
    call.server.task_ends_at = call.compute.after(call.compute.timing.power_change)
    call.log(action)


def _evacuate(call: Call) -> Reply:
    compute, server, request = call.compute, call.server, _parse_evacuate(call)
    if request.host is not None and request.host not in compute.hosts:
        raise Refusal(404, f"Compute host {request.host} not found.")
    if request.host == server.host:
        raise Refusal(400, "The target host can't be the same one.")
    _refuse_immovable(server, "evacuate")
    # Nova 34 takes any task state, `rebuilding` included: a repeated call moves it twice.
    _require(server, "evacuate", ("active", "stopped", "error"), (server.task_state,))
    if compute.is_up(compute.hosts[server.host]):
        raise Refusal(400, f"Compute service of {server.host} is still in use.")
    call.log("evacuate")
    compute.evacuate(server, request)
    return Reply({"adminPass": None} if call.minor < 14 else None)


def _live_migrate(call: Call) -> None:
    allow_only(call.arguments, "host", "block_migration")
    _refuse_immovable(call.server, "live-migration")
    _require(call.server, "os-migrateLive", ("active", "paused"))
    call.log("live-migration")
    live_migration.request(call.compute, call.server, call.arguments["host"])


def _migrate(call: Call) -> None:
    _require(call.server, "migrate", ("active", "stopped"))
    call.log("migrate")
    cold_migration.request(call.compute, call.server, call.arguments.get("host"))


def _confirm_resize(call: Call) -> Reply:
    _require(call.server, "confirmResize", ("resized",))
    call.log("confirmResize")
    cold_migration.confirm(call.compute, call.server)
    return Reply(status=204)


def _parse_evacuate(call: Call) -> EvacuateRequest:
    arguments, minor = call.arguments, call.minor
    extra = ["onSharedStorage"] if minor < 14 else ["force"] if 29 <= minor < 68 else []
    allow_only(arguments, "host", "adminPass", *extra)
    if not isinstance(arguments.get("host", ""), str):
        raise Refusal(400, "Invalid input for field/attribute host.")
    return EvacuateRequest(
        host=arguments.get("host"),
        forced=minor < 29 or bool(arguments.get("force")),
        on_shared_storage=str(arguments["onSharedStorage"]).lower() == "true"
        if minor < 14
        else None,
        leave_stopped=minor >= 95,
        token_lives=call.token_lives,
    )


def _refuse_immovable(server: Server, verb: str) -> None:
    """Nova looks at these before the server's state, and before its host's."""
    if server.share:
        raise Refusal(409, "Feature not supported with instances that have shares.")
    if server.accelerator_port:
        raise Refusal(400, "Feature not supported with Ports that have accelerators.")
    if server.vtpm_from_image or "hw:tpm_version" in server.extra_specs:
        raise Refusal(
            400, f"Operation '{verb}' not supported for vTPM-enabled instance ({server.id})."
        )


def _require(
    server: Server, verb: str, vm_states: tuple[str, ...], tasks: tuple[str | None, ...] = ()
) -> None:
    refusal = f"Cannot '{verb}' instance {server.id} while it is in"
    if server.vm_state not in vm_states:
        raise Refusal(409, f"{refusal} vm_state {server.vm_state}")
    if server.task_state not in (None, *tasks):
        raise Refusal(409, f"{refusal} task_state {server.task_state}")


ACTIONS: dict[str | None, Callable[[Call], Reply | None]] = {
    "lock": _lock,
    "unlock": _unlock,
    "os-resetState": _reset_state,
    "os-stop": _stop,
    "os-start": _start,
    "reboot": _reboot,
    "evacuate": _evacuate,
    "os-migrateLive": _live_migrate,
    "migrate": _migrate,
    "confirmResize": _confirm_resize,
}
