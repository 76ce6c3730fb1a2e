"""Fake interfaces whose steps take time, and change only the node's record."""

import random
from collections.abc import Sequence
from datetime import datetime, timedelta

from baremetal_ha.db.database import Tx
from baremetal_ha.db.queries.hardware import BIOS_SETTINGS, replace_bios_settings
from baremetal_ha.drivers.interfaces.base import Interface
from baremetal_ha.drivers.interfaces.deploy import DeployInterface
from baremetal_ha.drivers.steps import ON_REQUEST, Argument, Step, StepRun
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.hardware import BiosSetting
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import Operation
from baremetal_ha.model.steps import Done, Kind, Resume, StepCall, StepResult, Waiting

LONGEST_NAME = 255


class Delay(Step):
    """Takes the `[fake]` delay of its interface."""

    name = "delay"
    resume = Resume.REPEAT

    def start(self, run: StepRun) -> StepResult:
        now = run.runtime.clock.now()
        if run.checkpoint:
            ends = datetime.fromisoformat(run.checkpoint["ends"])
        else:
            delays = run.conf.fake[f"{run.call.interface}_delay"] or [0]
            ends = now + timedelta(seconds=random.uniform(min(delays), max(delays)))
        if now < ends:
            return Waiting({"ends": ends.isoformat()}, (ends - now).total_seconds(), reserved=True)
        self.finish(run)
        return Done()

    def finish(self, run: StepRun) -> None:
        pass


class Deploy(Delay):
    name = "deploy"
    priorities = {Kind.DEPLOY: 100}


def _pairs(args: JsonObject, key: str, value: str) -> dict[str, str]:
    try:
        pairs = {entry[key]: str(entry[value]) for entry in args["settings"]}
    except (KeyError, TypeError):
        raise Invalid(f"settings must be a list of objects with {key} and {value}.") from None
    if not all(isinstance(name, str) and 0 < len(name) <= LONGEST_NAME for name in pairs):
        raise Invalid(f"Each {key} in settings must be text of 1 to {LONGEST_NAME} characters.")
    return pairs


class ApplyBiosSettings(Delay):
    name = "apply_configuration"
    priorities = ON_REQUEST
    arguments = {"settings": Argument("The settings, each with a name and a value.", True)}
    needs_ramdisk = True

    def validate(self, node: Node, args: JsonObject) -> None:
        _pairs(args, "name", "value")

    def finish(self, run: StepRun) -> None:
        asked = _pairs(run.args, "name", "value")
        settings = [BiosSetting(name=name, value=value) for name, value in asked.items()]

        def store(tx: Tx) -> None:
            earlier = BIOS_SETTINGS.select(tx, node_uuid=run.node.uuid)
            replace_bios_settings(tx, run.node.uuid, [*earlier, *settings])

        run.write(store)


class ResetBios(Delay):
    name = "factory_reset"
    priorities = ON_REQUEST
    needs_ramdisk = True

    def finish(self, run: StepRun) -> None:
        run.write(lambda tx: replace_bios_settings(tx, run.node.uuid, []))


class UpdateFirmware(Delay):
    name = "update"
    priorities = ON_REQUEST
    arguments = {"settings": Argument("The components, each with the URL of its image.", True)}

    def validate(self, node: Node, args: JsonObject) -> None:
        _pairs(args, "component", "url")


class CreateRaid(Delay):
    name = "create_configuration"
    priorities = ON_REQUEST
    arguments = {
        "create_root_volume": Argument("Whether to create the root volume."),
        "create_nonroot_volumes": Argument("Whether to create the other volumes."),
    }

    def finish(self, run: StepRun) -> None:
        run.edit_node(lambda node: {"raid_config": node.target_raid_config})


class DeleteRaid(Delay):
    name = "delete_configuration"
    priorities = ON_REQUEST

    def finish(self, run: StepRun) -> None:
        run.update_node(raid_config={})


class FakeDeploy(DeployInterface):
    has_disks = False

    def steps(self) -> Sequence[Step]:
        return (Deploy(),)


class FakeBios(Interface):
    def steps(self) -> Sequence[Step]:
        return (ApplyBiosSettings(), ResetBios())


class FakeFirmware(Interface):
    def steps(self) -> Sequence[Step]:
        return (UpdateFirmware(),)


class FakeRaid(Interface):
    def steps(self) -> Sequence[Step]:
        return (CreateRaid(), DeleteRaid())


class FakeInspect(Interface):
    def steps(self) -> Sequence[Step]:
        return (Delay(),)

    def before(self, node: Node, operation: Operation) -> Sequence[StepCall]:
        return (StepCall("inspect", Delay.name),)


class FakeRescue(Interface):
    def steps(self) -> Sequence[Step]:
        return (Delay(),)

    def before(self, node: Node, operation: Operation) -> Sequence[StepCall]:
        wanted = operation.kind in (Kind.RESCUE, Kind.UNRESCUE)
        return (StepCall("rescue", Delay.name),) if wanted else ()
