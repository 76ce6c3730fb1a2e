"""Explains a node from its rows."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Final

from baremetal_ha.cluster.conductors import ConductorClient
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.conductor.operations import braking, progress
from baremetal_ha.conductor.operations.kinds import KIND_OF_BUSY_STATE, KINDS
from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.fence_states import FENCE_STATES
from baremetal_ha.db.queries.operations import OPERATIONS
from baremetal_ha.db.queries.recovery import JOBS, confirmers
from baremetal_ha.inventory.access import NodeAccess
from baremetal_ha.inventory.missing_agent import with_missing_agent
from baremetal_ha.inventory.transitions import TRANSITIONS
from baremetal_ha.model.agent import LAST_HEARTBEAT
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.explanation import (
    Advice,
    Explanation,
    Progress,
    command,
    sentence,
    shown_steps,
)
from baremetal_ha.model.fence_state import FenceState
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Operation, Phase
from baremetal_ha.model.power import Power
from baremetal_ha.model.recovery import UNFINISHED, Job
from baremetal_ha.model.states import Fault, State, Verb
from baremetal_ha.policy.enforcer import Policy

# An explanation tells what these fields hold.
_RULES: Final = tuple(
    f"baremetal:node:get:{field}" for field in ("last_error", "reservation", "driver_internal_info")
)
# For each state that a failure leaves a node in: (advice, `openstack baremetal node` action).
WAYS_OUT: Final[dict[State, tuple[tuple[str, str], ...]]] = {
    State.ENROLL: (("Then verify it again.", "manage"),),
    State.INSPECT_FAILED: (("Mend the cause, then inspect again.", "inspect"),),
    State.CLEAN_FAILED: (
        ("Mend the cause, then make the node manageable.", "manage"),
        ("Clean again, which erases its disks.", "provide"),
    ),
    State.DEPLOY_FAILED: (
        ("Mend the cause, then deploy again, which overwrites the disk.", "deploy"),
        ("Or give the node up, which erases its disks.", "undeploy"),
    ),
    State.ERROR: (("Mend the cause, then tear down again, which erases its disks.", "undeploy"),),
    State.SERVICE_FAILED: (("Service it again, or hand it back to its tenant as it is.", "abort"),),
    State.RESCUE_FAILED: (("Rescue it again, or boot the instance.", "unrescue"),),
    State.UNRESCUE_FAILED: (("Mend the cause, then boot the instance again.", "unrescue"),),
    State.ADOPT_FAILED: (("Mend the cause, then adopt again.", "adopt"),),
}
_MEND_LOGIN: Final = "Correct the BMC's user name or password, whichever is wrong."
_REACH_BMC: Final = (
    "Check that the machine is plugged in, and that its BMC works and can be reached. "
    "Only if the BMC's address is wrong, correct it."
)
# Errors are stored as text. A miss only costs one piece of advice.
_LOGIN_REFUSED: Final = re.compile("credentials|password", re.IGNORECASE)
_IDLE: Final = ", and nothing is under way"
_SEE_WHAT_RUNS: Final = (
    "It is powered on, so find out what runs on it before you have its disks erased. "
    "If it is a compute host, protect that host and link it to this node."
)
NEXT_STEPS: Final[dict[State, tuple[str, str]]] = {
    State.ENROLL: ("To use it, first verify its BMC.", "manage"),
    State.MANAGEABLE: ("To offer it for deployment, clean it, which erases its disks.", "provide"),
    State.RESCUE: ("When the repair is done, boot the instance again.", "unrescue"),
}


@dataclass(frozen=True)
class NodeFacts:
    node: Node
    operation: Operation | None
    fencing: FenceState | None
    # The unfinished job of its host, such as a drain or a fence test.
    host_job: Job | None
    # The conductor that runs its step or, between steps, that the ring names.
    conductor: str | None
    now: datetime
    # The brake on destruction has kept its disks from being erased.
    erasure_held: bool = False
    # The operator whose word stands in for the proof of its fence.
    confirmer: str | None = None

    def advise(self, text: str, action: str) -> Advice:
        name = {"maintenance unset": "end_maintenance", "show": None}.get(action, action)
        if action == "manage" and self.node.provision_state is State.ENROLL:
            name = "verify"
        return Advice(text, command(f"openstack baremetal node {action}", self.node.label), name)

    def mend_login(self, text: str, key: str = "password") -> Advice:
        node = self.node
        by_ipmi = "ipmi_address" in node.driver_info and "redfish_address" not in node.driver_info
        setting = f"--driver-info {'ipmi' if by_ipmi else 'redfish'}_{key}={key.upper()}"
        line = command(f"openstack baremetal node set {setting}", node.label)
        return Advice(text, line, "edit_bmc")

    def mend_bmc(self, error: str | None) -> Advice:
        """Only a refusal puts the password in doubt. A silent BMC has not even seen it."""
        if _LOGIN_REFUSED.search(error or ""):
            return self.mend_login(_MEND_LOGIN)
        return self.mend_login(_REACH_BMC, "address")


class NodeExplanations:
    def __init__(self, runtime: Runtime, policy: Policy) -> None:
        self._db = runtime.db
        self._access = NodeAccess(runtime, policy)
        self._conductors = ConductorClient(runtime)

    def explain(self, caller: Caller, ident: str) -> Explanation:
        def gather(tx: Tx) -> Explanation:
            node = self._access.find(tx, caller, ident, *_RULES)
            operations = OPERATIONS.select(tx, node_uuid=node.uuid)
            # A change of power goes first.
            operation = min(operations, key=lambda each: each.provisions, default=None)
            alive = self._conductors.ring_cache.ring(tx, fresh=True).members
            running = next(
                (m.name for m in alive if operation and m.session == operation.owner), ""
            )
            conductor = running or self._conductors.find_owner(tx, node)
            fencing = FENCE_STATES.find(tx, node_uuid=node.uuid)
            job = (
                JOBS.find(tx, host_name=node.protected_host, status=UNFINISHED) if fencing else None
            )
            held = braking.is_held(tx, node)
            confirmer = fencing.confirmer(confirmers(tx, [fencing])) if fencing else None
            facts = NodeFacts(node, operation, fencing, job, conductor, tx.now, held, confirmer)
            told = explain(facts)
            return with_missing_agent(told, tx, caller, node, operation)

        return self._db.read(gather)


def explain(facts: NodeFacts) -> Explanation:
    node = facts.node
    told = Explanation(
        uuid=node.uuid,
        name=node.label,
        state=node.provision_state,
        summary=f"Its state is {node.provision_state}{_IDLE}.",
        now=facts.now,
        since=node.provision_updated_at or node.created_at,
        owner=facts.conductor,
    )
    told = _at_work(told, facts, facts.operation) if facts.operation else _at_rest(told, facts)
    if facts.erasure_held:
        told = _braked(told, facts)
    if node.maintenance:
        told = _in_maintenance(told, facts)
    if node.duplicate:
        told = _duplicated(told, facts)
    if facts.fencing:
        told = _protecting(told, facts, facts.fencing)
    return told if facts.conductor else _unserved(told, facts)


def _at_work(told: Explanation, facts: NodeFacts, operation: Operation) -> Explanation:
    title = operation.request.get("title") or KINDS[operation.kind].title
    step, names = operation.current, [call.label for call in operation.steps]
    place = f"step {operation.cursor + 1} of {len(names)}, {step.label}" if step else "its start"
    told = replace(
        told,
        summary=f"{title} is at {place}.",
        since=operation.step_started_at or operation.created_at,
        under_way=True,
        deadline=operation.deadline,
        request_id=operation.request_id,
        steps=shown_steps(names, operation.cursor, Progress.CURRENT),
    )
    if operation.failure:
        # Which of the earlier steps failed is not recorded, so only the clean-up is shown.
        summary = f"{sentence(operation.failure)} The node is being cleaned up."
        told = replace(told, summary=summary, steps=told.steps[operation.cursor :])
    elif operation.aborted:
        told = _adding(told, "It will be aborted once this step has ended.")

    abort = [facts.advise("To give up instead, abort it.", "abort")]
    if operation.aborted or (facts.node.provision_state, Verb.ABORT) not in TRANSITIONS:
        abort = []
    if operation.phase is Phase.HELD:
        advice = [facts.advise("A hold step has paused it. Let it go on.", "unhold"), *abort]
        return replace(told, waiting_for="an operator", needs_operator=True, advice=advice)
    if operation.phase is Phase.WAITING:
        advice = [*_about_the_agent(facts.node, operation), *abort]
        return replace(told, waiting_for=operation.awaited, advice=advice)
    if operation.owner is None:
        return replace(told, waiting_for=f"a free worker of conductor {facts.conductor}")
    return replace(told, waiting_for="the step to end")


def _about_the_agent(node: Node, operation: Operation) -> list[Advice]:
    if "agent" not in (operation.awaited or ""):
        return []
    if heard := node.driver_internal_info.get(LAST_HEARTBEAT):
        when = f"{datetime.fromisoformat(heard):%Y-%m-%d %H:%M:%S} UTC"
        return [Advice(f"The agent last called at {when}. If that is long ago, see the console.")]
    text = (
        "The agent has not called yet. If the machine has had time to boot, see on its console "
        "whether it got an address, loaded the ramdisk and can reach the API. On the conductor's "
        "host, check the boot files."
    )
    return [Advice(text, "baremetal-ha doctor")]


def _at_rest(told: Explanation, facts: NodeFacts) -> Explanation:
    node, state = facts.node, facts.node.provision_state
    if state in KIND_OF_BUSY_STATE:
        summary = f"It is {state}, but there is no record of that work, as after an import."
        return replace(told, summary=summary, waiting_for="a conductor to mark it as failed")
    refused = _LOGIN_REFUSED.search(node.last_error or "")
    if state in WAYS_OUT and (node.last_error or state is not State.ENROLL):
        advice = [facts.advise(*way) for way in WAYS_OUT[state]]
        if state is State.ENROLL or (refused and not node.fault):
            advice.insert(0, facts.mend_bmc(node.last_error))
        summary = sentence(node.last_error or f"It is in state {state}")
        return replace(told, summary=summary, needs_operator=True, advice=advice)
    if node.last_error:
        told = _adding(told, f"Its last error: {sentence(node.last_error)}")
    if node.retired:
        return _adding(told, f"It is retired: {sentence(node.retired_reason or 'no reason given')}")
    if refused and not node.fault:
        return replace(told, advice=[facts.mend_login(_MEND_LOGIN)])
    # Nobody should erase a node while something else is wrong with it.
    if state in NEXT_STEPS and not (node.protected_host or node.last_error or node.maintenance):
        if state is State.MANAGEABLE and node.power_state is Power.ON:
            return replace(told, advice=[Advice(_SEE_WHAT_RUNS)])
        return replace(told, advice=[facts.advise(*NEXT_STEPS[state])])
    return told


def _braked(told: Explanation, facts: NodeFacts) -> Explanation:
    name, operation = facts.node.label, facts.operation
    keep = Advice(
        "To keep its disks, take it back.",
        command("baremetal-ha brake take-back", name),
        "show_brake",
    )
    if not (operation and progress.is_braked(operation)):
        told = _adding(told, "The brake on destruction has kept its disks from being erased.")
        return told if operation else replace(told, advice=[keep, *told.advice])
    advice = [
        Advice("See what else was to be erased.", "baremetal-ha brake show", "show_brake"),
        keep,
        Advice("To erase this node alone:", command("baremetal-ha brake release", name)),
        Advice("If all of it was meant, let every erasure go on.", "baremetal-ha brake release"),
    ]
    summary = "It is torn down. The brake on destruction holds its erasure, so its disks are whole."
    return replace(told, summary=summary, waiting_for=operation.awaited, advice=advice)


def _in_maintenance(told: Explanation, facts: NodeFacts) -> Explanation:
    node = facts.node
    reason = sentence(node.maintenance_reason or node.fault or "no reason given")
    told = _adding(
        told,
        "It is in maintenance." if reason in told.summary else f"It is in maintenance: {reason}",
    )
    if node.fault is Fault.POWER:
        told = _adding(told, "Maintenance ends once the BMC answers.")
        told = replace(told, waiting_for=told.waiting_for or "the BMC to answer")
        first = facts.mend_bmc(f"{reason} {node.last_error}")
    else:
        first = facts.advise("When the machine is sound, end maintenance.", "maintenance unset")
    needed = told.needs_operator or node.fault is not None
    return replace(told, needs_operator=needed, advice=[first, *told.advice])


def _duplicated(told: Explanation, facts: NodeFacts) -> Explanation:
    told = _adding(told, f"It is not deployed, cleaned or fenced: {facts.node.duplicate}.")
    text = "Correct the BMC's address of the node that is wrong, or delete it."
    mend = facts.mend_login(text, "address")
    return replace(told, needs_operator=True, advice=[mend])


def _protecting(told: Explanation, facts: NodeFacts, fencing: FenceState) -> Explanation:
    host, job = facts.node.protected_host or "", facts.host_job
    if fencing.held_by:
        proof = "It is proved off." if fencing.fenced_at else "It is not proved off yet."
        if facts.confirmer:
            proof = f"{facts.confirmer} has confirmed that it is off."
        proved = fencing.fenced_at or facts.confirmer
        planned = job.kind if job and job.uuid == fencing.held_by else None
        holder = planned or "recovery"
        advice = [
            Advice(
                f"To see that {holder}:",
                command("baremetal-ha explain", fencing.held_by),
                "show_host",
            ),
            Advice("Once the host is mended:", command("baremetal-ha host release", host)),
        ]
        return replace(
            told,
            summary=f"It is the machine of host {host}, and a {holder} holds it off. {proof}",
            needs_operator=not planned,
            waiting_for="the host's release" if proved else "proof that it is off",
            since=fencing.fenced_at or fencing.held_at,
            request_id=fencing.request_id,
            advice=advice if proved and not planned else advice[:1],
        )
    told = _adding(told, f"It is the machine of host {host}, so it cannot be deployed or cleaned.")
    if job:
        see = Advice("To follow that job:", command("baremetal-ha explain", host), "show_host")
        summary = told.summary.replace(_IDLE, "")
        summary = f"{summary} A {job.kind} job is working on that host."
        told = replace(told, summary=summary, advice=[see, *told.advice])
    if trouble := fencing.bmc_error or fencing.other_machine:
        check = Advice("Once the BMC is mended, check the fence.", "baremetal-ha doctor")
        told = _adding(told, f"The host cannot be fenced through it: {sentence(trouble)}")
        offered = any(each.action == "edit_bmc" for each in told.advice)
        mend = [facts.mend_bmc(fencing.bmc_error)] if fencing.bmc_error and not offered else []
        return replace(told, needs_operator=True, advice=[*mend, *told.advice, check])
    return told


def _unserved(told: Explanation, facts: NodeFacts) -> Explanation:
    node = facts.node
    group = f" in conductor group {node.conductor_group}" if node.conductor_group else ""
    start = Advice(f"Start a conductor{group} that enables {node.driver}.", "baremetal-ha status")
    return replace(
        _adding(told, f"No running conductor{group} supports driver {node.driver}."),
        waiting_for="a conductor",
        needs_operator=True,
        advice=[start],
    )


def _adding(told: Explanation, more: str) -> Explanation:
    return replace(told, summary=f"{told.summary} {more}")
