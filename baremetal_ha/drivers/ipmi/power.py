from functools import partial
from typing import Final

from baremetal_ha.drivers.bmc.errors import PowerOnRefused
from baremetal_ha.drivers.interfaces.power import PowerInterface, Probe
from baremetal_ha.drivers.ipmi import boot
from baremetal_ha.drivers.ipmi.access import IpmiInterface, node_access
from baremetal_ha.drivers.ipmi.account import IpmiAccount
from baremetal_ha.drivers.ipmi.bmc import DEVICE_ID, Bmc, Refused, WrongState, connect
from baremetal_ha.drivers.ipmi.chassis import CHASSIS_STATUS, SYSTEM_GUID, identity_in, power_in
from baremetal_ha.drivers.ipmi.probes import Probes
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.errors import BmcError, Unsupported
from baremetal_ha.model.identity import Identity, real_uuid
from baremetal_ha.model.node import Node
from baremetal_ha.model.power import Power, PowerAction, PowerReading

CHASSIS_CONTROL: Final = (0x00, 0x02)
CONTROLS: Final = {
    PowerAction.OFF: 0,
    PowerAction.ON: 1,
    PowerAction.REBOOT: 3,
    PowerAction.SOFT_OFF: 5,
}


class IpmiPower(IpmiInterface, PowerInterface):
    account = IpmiAccount()
    can_fence = True
    address_key = "ipmi_address"

    def read(self, task: NodeTask) -> PowerReading:
        with connect(task) as bmc:
            power = _power(bmc)
            if "identity" not in bmc.known:
                bmc.known["identity"] = _identity(bmc)
            return PowerReading(power, bmc.known.get("identity"))

    def glimpse(self, node: Node) -> Probe | None:
        access = node_access(node)
        if access.version != "2.0" or access.bridge or access.guarded or access.next_password:
            return None
        probes = self.context.shared(Probes)
        return partial(probes.poll, access, protected=node.protected_host is not None)

    def identify(self, task: NodeTask) -> Identity:
        # It opens the conversation that follows, and must not delay that by a whole interval.
        with Bmc(task, may_power_on=False).locked(paced=False) as bmc:
            # A BMC need not have a GUID, so only this shows that it answers at all.
            bmc.ask(DEVICE_ID)
            guid = _identity(bmc) or bmc.known.get("identity")
            bmc.known["identity"] = guid
            return Identity(uuid=real_uuid(guid))

    def send(self, task: NodeTask, action: PowerAction) -> None:
        if action not in CONTROLS:
            raise Unsupported(f"IPMI can restart node {task.node.label} softly only by way of off.")
        # A soft off presses the power button, which starts a machine that is off.
        with connect(task, may_power_on=action is not PowerAction.OFF) as bmc:
            if action.ends is Power.ON:
                boot.renew_override(task, bmc)
            if action is PowerAction.REBOOT and _power(bmc) is Power.OFF:
                action = PowerAction.ON
            if action is PowerAction.SOFT_OFF and _power(bmc) is Power.OFF:
                return
            try:
                once = action not in (PowerAction.ON, PowerAction.OFF)
                bmc.command((*CHASSIS_CONTROL, CONTROLS[action]), once=once)
            except Refused as refusal:
                if action is not PowerAction.REBOOT and _power(bmc) is action.ends:
                    return
                if action is PowerAction.ON and isinstance(refusal, WrongState):
                    raise PowerOnRefused(str(refusal)) from None
                raise

    def force_off(self, task: NodeTask) -> bool:
        with connect(task) as bmc:
            try:
                bmc.command((*CHASSIS_CONTROL, CONTROLS[PowerAction.OFF]))
            except WrongState:
                # A machine that is off gets this code, but so may one whose BMC is not ready.
                if _power(bmc) is not Power.OFF:
                    raise
                return False
            return True

    def address(self, node: Node) -> str:
        access = node_access(node)
        return access.name + "".join(f"/{part}" for part in access.bridge or ())


def _power(bmc: Bmc) -> Power:
    if (power := power_in(bmc.ask(CHASSIS_STATUS))) is None:
        raise BmcError(f"BMC {bmc.name} sent an incomplete chassis status.")
    return power


def _identity(bmc: Bmc) -> str | None:
    try:
        return identity_in(bmc.ask(SYSTEM_GUID))
    except BmcError:
        return None
