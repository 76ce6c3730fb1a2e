"""The kinds of operation, as data for the one step loop."""

from dataclasses import dataclass
from typing import Final

from baremetal_ha.model.states import Fault
from baremetal_ha.model.states import State as S
from baremetal_ha.model.steps import Kind


@dataclass(frozen=True)
class KindRules:
    # Begins a sentence in last_error.
    title: str
    # The event_type of its history entries.
    event_type: str
    working: S | None = None
    failed: S | None = None
    waiting: S | None = None
    held: S | None = None
    # The [conductor] option that bounds a wait.
    timeout_option: str = "deploy_callback_timeout"
    # Interfaces that must find the node's record valid.
    validates: tuple[str, ...] = ("power",)
    # Interfaces whose `before` steps run in this order, and `after` and `on_failure` in reverse.
    takes_part: tuple[str, ...] = ()
    # The conductor's own steps that come first.
    opens_with: tuple[str, ...] = ()
    # The node field that shows the current step.
    step_field: str | None = None
    # Puts the node in maintenance when a listed step fails.
    fault: Fault | None = None


THROUGH_RAMDISK: Final = ("network", "storage", "deploy")
# Their `after` steps read back what the operation may have changed.
_READ_BACK: Final = ("bios", "firmware")

KINDS: Final = {
    Kind.VERIFY: KindRules(
        "Verification",
        "verify",
        S.VERIFYING,
        S.ENROLL,
        takes_part=("management",),
        opens_with=("read_power",),
    ),
    Kind.INSPECT: KindRules(
        "Inspection",
        "introspection",
        S.INSPECTING,
        S.INSPECT_FAILED,
        S.INSPECT_WAIT,
        timeout_option="inspect_wait_timeout",
        validates=("power", "inspect"),
        takes_part=(*_READ_BACK, "network", "inspect"),
    ),
    Kind.CLEAN: KindRules(
        "Cleaning",
        "cleaning",
        S.CLEANING,
        S.CLEAN_FAILED,
        S.CLEAN_WAIT,
        S.CLEAN_HOLD,
        "clean_callback_timeout",
        validates=("power", "network"),
        takes_part=(*_READ_BACK, *THROUGH_RAMDISK),
        step_field="clean_step",
        fault=Fault.CLEAN,
    ),
    Kind.DEPLOY: KindRules(
        "Deployment",
        "deploying",
        S.DEPLOYING,
        S.DEPLOY_FAILED,
        S.DEPLOY_WAIT,
        S.DEPLOY_HOLD,
        validates=("power", "boot", *THROUGH_RAMDISK),
        takes_part=THROUGH_RAMDISK,
        step_field="deploy_step",
    ),
    Kind.SERVICE: KindRules(
        "Servicing",
        "servicing",
        S.SERVICING,
        S.SERVICE_FAILED,
        S.SERVICE_WAIT,
        S.SERVICE_HOLD,
        "service_callback_timeout",
        validates=("power", "network"),
        takes_part=(*_READ_BACK, *THROUGH_RAMDISK),
        step_field="service_step",
        fault=Fault.SERVICE,
    ),
    Kind.RESCUE: KindRules(
        "Rescue",
        "rescue",
        S.RESCUING,
        S.RESCUE_FAILED,
        S.RESCUE_WAIT,
        timeout_option="rescue_callback_timeout",
        validates=("power", "rescue", "boot", "network"),
        takes_part=("network", "rescue"),
    ),
    Kind.UNRESCUE: KindRules(
        "Unrescue", "rescue", S.UNRESCUING, S.UNRESCUE_FAILED, takes_part=("network", "rescue")
    ),
    Kind.ADOPT: KindRules(
        "Adoption",
        "adoption",
        S.ADOPTING,
        S.ADOPT_FAILED,
        takes_part=THROUGH_RAMDISK,
        opens_with=("read_power", "take_over"),
    ),
    Kind.TEAR_DOWN: KindRules(
        "Tear-down",
        "unprovision",
        S.DELETING,
        S.ERROR,
        takes_part=("rescue", "deploy", "storage", "network"),
        opens_with=("stop_console",),
    ),
    Kind.CONTROL: KindRules("The change", "power", timeout_option="power_state_change_timeout"),
}

# For each state that only an operation can be in, the kind of that operation.
KIND_OF_BUSY_STATE: Final = {
    state: kind
    for kind, rules in KINDS.items()
    for state in (rules.working, rules.waiting, rules.held)
    if state
}
