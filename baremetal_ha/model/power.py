from dataclasses import dataclass
from enum import StrEnum


class Power(StrEnum):
    ON = "power on"
    OFF = "power off"


class PowerAction(StrEnum):
    ON = "power on"
    OFF = "power off"
    REBOOT = "rebooting"
    SOFT_OFF = "soft power off"
    SOFT_REBOOT = "soft rebooting"

    @property
    def ends(self) -> Power:
        return Power.OFF if self in (PowerAction.OFF, PowerAction.SOFT_OFF) else Power.ON

    @property
    def soft(self) -> bool:
        return self in (PowerAction.SOFT_OFF, PowerAction.SOFT_REBOOT)


@dataclass(frozen=True)
class PowerReading:
    # None while the machine is between states: PoweringOff is no proof of off.
    power: Power | None
    # The system's UUID or serial, if the BMC gives one.
    identity: str | None = None
    # OK, Warning or Critical, if the same request shows it.
    health: str | None = None
    # The system says off, and a chassis that holds it alone does not.
    chassis_on: bool = False
