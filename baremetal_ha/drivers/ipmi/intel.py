"""The `intel-ipmitool` management interface, which chooses a Speed Select performance profile."""

from collections.abc import Sequence
from typing import Final

from baremetal_ha.drivers.bmc.fields import Fields
from baremetal_ha.drivers.ipmi.bmc import connect
from baremetal_ha.drivers.ipmi.management import IpmiManagement
from baremetal_ha.drivers.steps import Argument, Step, StepRun
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.steps import Done, Kind, Resume, StepResult

# The socket's number and the profile's follow.
SET_PROFILE: Final = (0x2C, 0x41, 0x04, 0x00)
PROFILE: Final = "intel_speedselect_config"


class ConfigureSpeedSelect(Step):
    name = "configure_intel_speedselect"
    resume = Resume.REPEAT
    # Before the agent's boot, at which the profile takes effect.
    priorities = {Kind.DEPLOY: 200}
    arguments = {
        PROFILE: Argument("The profile: 0x00, 0x01 or 0x02.", required=True),
        "socket_count": Argument("How many sockets the machine has. The default is 1."),
    }

    def validate(self, node: Node, args: JsonObject) -> None:
        if not _requests(args):
            raise Fields(args, "the step").invalid(PROFILE, "is missing")

    def start(self, run: StepRun) -> StepResult:
        # A deployment that names no profile leaves the machine's as it is.
        for request in _requests(run.args):
            with connect(run) as bmc:
                bmc.command(request)
        return Done()


def _requests(args: JsonObject) -> list[tuple[int, ...]]:
    given = Fields(args, "the step")
    profile, sockets = given.number(PROFILE, 0, 2), given.number("socket_count", 1, 16) or 1
    return [] if profile is None else [(*SET_PROFILE, n, profile) for n in range(sockets)]


class IntelIpmiManagement(IpmiManagement):
    def steps(self) -> Sequence[Step]:
        return (*super().steps(), ConfigureSpeedSelect())
