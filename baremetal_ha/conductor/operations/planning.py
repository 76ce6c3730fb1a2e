"""Which steps an operation runs, and in which order. No I/O but the caller's transaction."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Final

from baremetal_ha.conductor.operations.core_steps import CORE_STEPS, RESERVED_STEPS
from baremetal_ha.conductor.operations.kinds import KINDS, THROUGH_RAMDISK
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.nodes import NODES, VOLUME_CONNECTORS, VOLUME_TARGETS
from baremetal_ha.db.queries.ports import PORTS
from baremetal_ha.db.queries.templates import DEPLOY_TEMPLATES
from baremetal_ha.drivers.interfaces.base import Interface
from baremetal_ha.drivers.registry import Driver
from baremetal_ha.drivers.steps import CORE, Step, StepRun, power_step
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import INTERFACE_KINDS, Node
from baremetal_ha.model.operation import Operation
from baremetal_ha.model.power import PowerAction
from baremetal_ha.model.steps import Done, Kind, Resume, StepCall, StepResult

# Breaks ties between steps of one priority.
INTERFACE_ORDER: Final = ("vendor", "power", "management", "firmware", "deploy", "bios", "raid")


class WindUp(Step):
    """Ends the listed steps, and asks the interfaces only now what must follow them."""

    name = "wind_up"
    resume = Resume.REPEAT

    def start(self, run: StepRun) -> StepResult:
        parts = reversed(_taking_part(run.driver, run.operation))
        return Done([call for part in parts for call in part.after(run.node, run.operation)])


WIND_UP: Final = StepCall(CORE, WindUp.name)


def find_step(driver: Driver, call: StepCall) -> Step | None:
    if call.interface == CORE:
        return WindUp() if call == WIND_UP else CORE_STEPS.get(call.step)
    if call.in_band is not None:
        return driver.deploy.in_band_step()
    if call.listed and call.step in RESERVED_STEPS:
        return RESERVED_STEPS[call.step]
    if call.interface not in INTERFACE_KINDS:
        return None
    offered = driver.steps(call.interface)
    return next((step for step in offered if step.name == call.step), None)


def clean_up_steps(driver: Driver, operation: Operation) -> list[StepCall]:
    parts = reversed(_taking_part(driver, operation))
    return [call for part in parts for call in part.on_failure(driver.node, operation)]


def _taking_part(driver: Driver, operation: Operation) -> list[Interface]:
    left_out = THROUGH_RAMDISK if operation.request.get("disable_ramdisk") else ()
    kinds = KINDS[operation.kind].takes_part
    return [driver.interface(kind) for kind in kinds if kind not in left_out]


class Planner:
    def __init__(self, tx: Tx, driver: Driver, operation: Operation) -> None:
        self._tx = tx
        self._driver = driver
        self._node = driver.node
        self._operation = operation
        self._kind = operation.kind
        self._conf = driver.drivers.context.conf
        # Run exactly these, in this order. Only a deployment merges a user's steps by priority.
        self._exact: list[JsonObject] | None = (
            None if self._kind is Kind.DEPLOY else operation.request.get("steps")
        )

    def validate(self) -> None:
        ports = PORTS.select(self._tx, node_uuid=self._node.uuid)
        self._driver.validate(KINDS[self._kind].validates, ports, self._kind)
        if self._kind is Kind.DEPLOY:
            self.validate_volumes()

    def validate_volumes(self) -> None:
        if self._node.storage_interface != "noop":
            connectors = VOLUME_CONNECTORS.select(self._tx, node_uuid=self._node.uuid)
            targets = VOLUME_TARGETS.select(self._tx, node_uuid=self._node.uuid)
            self._driver.storage.validate_volumes(self._node, connectors, targets)

    def plan(self) -> list[StepCall]:
        self.validate()
        parts = _taking_part(self._driver, self._operation)
        return [
            *(StepCall(CORE, name) for name in KINDS[self._kind].opens_with),
            *(call for part in parts for call in part.before(self._node, self._operation)),
            *self._listed(None),
            WIND_UP,
        ]

    def remaining(self, in_band: Sequence[StepCall] | None, *, restart: bool) -> list[StepCall]:
        """What follows the current step, now that the agent has said which steps it has."""
        steps, cursor = self._operation.steps, self._operation.cursor
        if in_band is None:
            in_band = [call for call in steps if call.in_band]
        listed = self._listed(in_band)
        for done in () if restart else (call for call in steps[: cursor + 1] if call.listed):
            listed = _without_first(listed, done)
            if self._exact is None:
                listed = [call for call in listed if call.priority <= done.priority]
        plumbing = takewhile(lambda call: not call.listed and call != WIND_UP, steps[cursor + 1 :])
        return [*plumbing, *listed, WIND_UP]

    def _listed(self, in_band: Sequence[StepCall] | None) -> list[StepCall]:
        offers = {call.label: replace(call, listed=True) for call in in_band or ()}
        offers |= {call.label: call for call in self._offered(self._driver)}
        ramdisk = not self._operation.request.get("disable_ramdisk")
        agent_will_tell = (
            in_band is None
            and ramdisk
            and self._driver.deploy.lists_in_band_steps(self._node, self._kind)
        )
        asked = [
            call
            for wish in self._wishes()
            for call in self._resolve(wish, offers, agent_will_tell=agent_will_tell)
        ]
        if self._exact is not None:
            return asked
        self._refuse_moved_core_steps(asked, offers)
        replaced = {call.label for call in asked if call.child is None}
        usual = [self._overridden(call) for call in offers.values() if call.label not in replaced]
        return sorted((call for call in usual + asked if call.priority > 0), key=_run_order)

    def _offered(self, driver: Driver) -> Iterator[StepCall]:
        for kind in INTERFACE_KINDS:
            for step in driver.interface(kind).steps():
                if self._kind in step.priorities:
                    priority = step.priorities[self._kind]
                    yield StepCall(kind, step.name, {}, priority, step.abortable, listed=True)

    def _wishes(self) -> list[JsonObject]:
        if self._kind is not Kind.DEPLOY:
            return self._exact or []
        own: list[JsonObject] = self._operation.request.get("steps") or []
        traits = self._node.instance_info.get("traits") or []
        templates = DEPLOY_TEMPLATES.select(self._tx, name=list(traits)) if traits else []
        from_templates = [wish for template in templates for wish in template.steps]
        for wishes, where in ((own, "the request"), (from_templates, "the deploy templates")):
            labels = [_label(wish) for wish in wishes if wish["step"] not in RESERVED_STEPS]
            if twice := [label for label, times in Counter(labels).items() if times > 1]:
                raise Invalid(f"Step {twice[0]} is named twice in {where}.")
        overriding = {_label(wish) for wish in own}
        return own + [wish for wish in from_templates if _label(wish) not in overriding]

    def _resolve(
        self, wish: JsonObject, offers: dict[str, StepCall], *, agent_will_tell: bool
    ) -> Iterator[StepCall]:
        if not wish.get("execute_on_child_nodes"):
            yield self._checked(self._driver, wish, offers, agent_will_tell=agent_will_tell)
            return
        only = wish.get("limit_child_node_execution")
        for child in NODES.select(self._tx, parent_node=self._node.uuid):
            if not only or child.uuid in only:
                driver = self._driver.drivers.bind(child)
                own = {call.label: call for call in self._offered(driver)}
                call = self._checked(driver, wish, own, agent_will_tell=False)
                yield replace(call, child=child.uuid)

    def _checked(
        self,
        driver: Driver,
        wish: JsonObject,
        offers: dict[str, StepCall],
        *,
        agent_will_tell: bool,
    ) -> StepCall:
        interface, name, args = wish["interface"], wish["step"], wish.get("args") or {}
        if name in RESERVED_STEPS:
            offer = StepCall(interface, name, abortable=RESERVED_STEPS[name].abortable, listed=True)
        elif _label(wish) in offers:
            offer = offers[_label(wish)]
        elif agent_will_tell:
            offer = StepCall(interface, name, listed=True, in_band={})
        else:
            raise Invalid(
                f"Node {driver.node.label} has no {self._kind} step {_label(wish)}. It has: "
                f"{', '.join([*sorted(offers), *RESERVED_STEPS])}."
            )
        call = replace(offer, args=args, priority=int(wish.get("priority", offer.priority)))
        if call.in_band:
            described = call.in_band.get("argsinfo") or {}
            _check_names(call, {key: bool(arg.get("required")) for key, arg in described.items()})
        elif call.in_band is None and (step := find_step(driver, call)):
            self._check_arguments(driver.node, call, step)
        return call

    def _check_arguments(self, node: Node, call: StepCall, step: Step) -> None:
        if step.needs_ramdisk and self._operation.request.get("disable_ramdisk"):
            raise Invalid(f"Step {call.label} needs the ramdisk, but disable_ramdisk is set.")
        _check_names(call, {name: argument.required for name, argument in step.arguments.items()})
        step.validate(node, call.args)

    def _refuse_moved_core_steps(self, asked: list[StepCall], offers: dict[str, StepCall]) -> None:
        for call in asked:
            usual = offers.get(call.label)
            is_core = usual and usual.interface == "deploy" and usual.in_band is None
            if usual and is_core and usual.priority and call.priority:
                raise Invalid(
                    f"Step {call.label} cannot be moved from priority {usual.priority} or given "
                    "arguments. Priority 0 turns it off."
                )

    def _overridden(self, call: StepCall) -> StepCall:
        if self._kind in (Kind.CLEAN, Kind.VERIFY):
            for overrides in self._conf.conductor[f"{self._kind}_step_priority_override"] or ():
                call = replace(call, priority=overrides.get(call.label, call.priority))
        return call


def _label(wish: JsonObject) -> str:
    return f"{wish['interface']}.{wish['step']}"


def _run_order(call: StepCall) -> tuple[int, int]:
    known = call.interface in INTERFACE_ORDER
    return -call.priority, INTERFACE_ORDER.index(call.interface) if known else len(INTERFACE_ORDER)


def _without_first(calls: list[StepCall], done: StepCall) -> list[StepCall]:
    for index, call in enumerate(calls):
        if (call.label, call.child) == (done.label, done.child):
            return calls[:index] + calls[index + 1 :]
    return calls


def _check_names(call: StepCall, required_by_name: dict[str, bool]) -> None:
    if unknown := sorted(set(call.args) - set(required_by_name)):
        takes = ", ".join(required_by_name) or "none"
        raise Invalid(f"Step {call.label} has no argument {unknown[0]}. It takes: {takes}.")
    for name, required in required_by_name.items():
        if required and name not in call.args:
            raise Invalid(f"Step {call.label} needs the argument {name}.")


def power_operation(node: Node, action: PowerAction, timeout: float | None = None) -> Operation:
    return one_step(node, power_step(action, timeout), f'The request for "{action}"')


def one_step(node: Node, call: StepCall, title: str) -> Operation:
    return Operation(
        node_uuid=node.uuid,
        kind=Kind.CONTROL,
        provisions=False,
        steps=[call],
        request={"title": title},
    )
