from collections.abc import Collection, Iterator, Sequence
from typing import ClassVar, Final

import requests
from sushy.exceptions import HTTPError

from baremetal_ha.drivers.bmc.fields import Fields
from baremetal_ha.drivers.raid_record import record_created
from baremetal_ha.drivers.redfish import raid_plan
from baremetal_ha.drivers.redfish.bmc import Bmc, connect
from baremetal_ha.drivers.redfish.documents import count, dig, entries, is_present, link, links
from baremetal_ha.drivers.redfish.interface import RedfishInterface
from baremetal_ha.drivers.redfish.jobs import BmcJob, Change
from baremetal_ha.drivers.redfish.raid_plan import GIB, LEVELS, Drive, LogicalDisk
from baremetal_ha.drivers.steps import ON_REQUEST, Argument, Step, StepRun
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.steps import Done, Kind, Resume, StepCall, StepResult

APPLY_TIME: Final = "@Redfish.OperationApplyTime"
# Controllers round a volume to their stripes, and keep some room for themselves.
SIZE_TOLERANCE: Final = 0.02


def _volumes(bmc: Bmc, storage: JsonObject) -> Iterator[JsonObject]:
    """Without the entries that stand for a bare drive."""
    for volume in bmc.members(storage, "Volumes"):
        kinds = {volume.get("RAIDType"), volume.get("VolumeType")} - {None, "None"}
        if kinds and "RawDevice" not in kinds:
            yield volume


def _level(volume: JsonObject) -> str | None:
    """For an old BMC, the lowest level of the volume's type."""
    kind = volume.get("RAIDType") or volume.get("VolumeType")
    fitting = (
        name for name, level in LEVELS.items() if kind in (level.raid_type, level.volume_type)
    )
    return next(fitting, None)


def raid_types_of(bmc: Bmc, storage: JsonObject) -> list[str] | None:
    """None if the controller does not say."""
    controllers = entries(storage, "StorageControllers") or bmc.members(storage, "Controllers")
    listed = [each["SupportedRAIDTypes"] for each in controllers if "SupportedRAIDTypes" in each]
    return [kind for each in listed for kind in each or ()] if listed else None


def _needs_reboot(collection: JsonObject) -> bool:
    times = dig(collection, f"{APPLY_TIME}Support", "SupportedValues") or ()
    return "OnReset" in times and "Immediate" not in times


def _record(run: StepRun, bmc: Bmc, new_root: str | None = None) -> None:
    earlier = run.node.raid_config.get("logical_disks") or ()
    roots = [
        (disk.get("controller"), disk.get("id")) for disk in earlier if disk.get("is_root_volume")
    ]
    disks = [
        {
            "id": volume["Id"],
            "name": volume.get("Name"),
            "controller": storage["Id"],
            "raid_level": _level(volume),
            "size_gb": count(volume, "CapacityBytes") // GIB,
            "is_root_volume": volume["@odata.id"] == new_root
            if new_root
            else (storage["Id"], volume["Id"]) in roots,
        }
        for storage in bmc.members(bmc.system(), "Storage")
        for volume in _volumes(bmc, storage)
    ]
    if disks:
        record_created(run, {"logical_disks": disks})
    else:
        run.update_node(raid_config={})


class DeleteVolume(BmcJob):
    name = "delete_volume"

    def plan(self, run: StepRun, bmc: Bmc) -> Change | None:
        path, collection = run.args["volume"], bmc.read(run.args["collection"])
        if path not in bmc.paths(collection):
            return None
        return Change(f"the deletion of {path}", path, {}, None, _needs_reboot(collection))

    def send(self, run: StepRun, bmc: Bmc, change: Change) -> requests.Response:
        return bmc.delete(change.target)

    def lacking(self, run: StepRun, bmc: Bmc, change: Change) -> str | None:
        remains = change.target in bmc.paths(bmc.read(run.args["collection"]))
        return f"{change.target} is still there" if remains else None

    def record(self, run: StepRun, bmc: Bmc, change: Change | None) -> None:
        _record(run, bmc)


class CreateVolume(BmcJob):
    name = "create_volume"

    def plan(self, run: StepRun, bmc: Bmc) -> Change:
        path, body = run.args["collection"], run.args["request"]
        collection = bmc.read(path)
        if reboots := _needs_reboot(collection):
            body = body | {APPLY_TIME: "OnReset"}
        title = f"the creation of a {body['RAIDType']} volume"
        return Change(title, path, body, bmc.paths(collection), reboots)

    def send(self, run: StepRun, bmc: Bmc, change: Change) -> requests.Response:
        try:
            return bmc.post(change.target, change.body)
        except HTTPError as refusal:
            if refusal.status_code != 400:
                raise
            # Newer BMCs refuse VolumeType. Older ones refuse RAIDType, and want Drives at the top.
            body = dict(change.body)
            if "VolumeType" in str(refusal):
                del body["VolumeType"]
            elif "RAIDType" in str(refusal):
                del body["RAIDType"]
                body |= body.pop("Links")
            else:
                raise
            try:
                return bmc.post(change.target, body)
            except HTTPError:
                raise refusal from None

    def lacking(self, run: StepRun, bmc: Bmc, change: Change) -> str | None:
        return None if self._created(bmc, change) else "no such volume is there"

    def record(self, run: StepRun, bmc: Bmc, change: Change | None) -> None:
        _record(run, bmc, self._created(bmc, change) if change and run.args["is_root"] else None)

    def _created(self, bmc: Bmc, change: Change) -> str | None:
        raid_type, size = change.body["RAIDType"], change.body["CapacityBytes"]
        new = [path for path in bmc.paths(bmc.read(change.target)) if path not in change.expected]
        for volume in bmc.each(new):
            kind = volume.get("RAIDType") or volume.get("VolumeType")
            close = abs(count(volume, "CapacityBytes") - size) <= max(GIB, size * SIZE_TOLERANCE)
            if close and kind in (raid_type, change.body["VolumeType"]):
                return str(volume["@odata.id"])
        return None


def _plan(
    bmc: Bmc, disks: Sequence[LogicalDisk], *, delete_existing: bool, only: Collection[str] = ()
) -> tuple[list[StepCall], list[StepCall], list[str]]:
    """The deletions, the creations and their drives. All is planned before anything is deleted."""
    deletions: list[StepCall] = []
    creations: list[StepCall] = []
    chosen: list[str] = []
    drives: list[Drive] = []
    collections, offered = {}, {}
    for storage in bmc.members(bmc.system(), "Storage"):
        collection, raid_types = link(storage, "Volumes"), raid_types_of(bmc, storage)
        if collection is None or raid_types in ([], ["None"]):
            continue
        collections[storage["Id"]], offered[storage["Id"]] = collection, raid_types or []
        taken: list[str] = []
        for volume in _volumes(bmc, storage):
            if delete_existing:
                args = {"collection": collection, "volume": volume["@odata.id"]}
                deletions.append(StepCall("raid", DeleteVolume.name, args))
            else:
                # A volume that does not name its drives may be on any of them.
                taken += links(volume, "Links", "Drives") or links(storage, "Drives")
        free = [path for path in links(storage, "Drives") if path not in taken]
        free = [path for path in free if path in only or not only]
        drives += [_drive(each, storage) for each in bmc.each(free) if _usable(each)]
    for planned in raid_plan.plan(disks, drives, offered):
        args = {
            "collection": collections[planned.drives[0].controller],
            "request": raid_plan.volume_request(planned),
            "is_root": planned.disk.is_root,
        }
        creations.append(StepCall("raid", CreateVolume.name, args))
        chosen += [drive.path for drive in planned.drives]
    return deletions, creations, list(dict.fromkeys(chosen))


def _usable(drive: JsonObject) -> bool:
    failing = dig(drive, "Status", "Health") == "Critical"
    return is_present(drive) and count(drive, "CapacityBytes") > 0 and not failing


def _drive(drive: JsonObject, storage: JsonObject) -> Drive:
    return Drive(
        path=drive["@odata.id"],
        id=drive["Id"],
        controller=storage["Id"],
        size=count(drive, "CapacityBytes"),
        media=str(drive.get("MediaType")).lower(),
        protocol=str(drive.get("Protocol")).lower(),
        spare=drive.get("HotspareType") not in (None, "None"),
    )


class _Planning(Step):
    resume = Resume.REPEAT

    def __init__(self, interface: "RedfishRaid") -> None:
        self._interface = interface


class CreateConfiguration(_Planning):
    name = "create_configuration"
    priorities = {Kind.CLEAN: 0}
    arguments = {
        "create_root_volume": Argument("Whether to create the root volume. Default: true."),
        "create_nonroot_volumes": Argument("Whether to create the others. Default: true."),
        "delete_existing": Argument("Whether to delete all volumes first. Default: false."),
    }
    others_by_default: ClassVar[bool] = True

    def validate(self, node: Node, args: JsonObject) -> None:
        self._wanted(node, args)

    def start(self, run: StepRun) -> StepResult:
        disks, delete_existing = self._wanted(run.node, run.args)
        prepared = () if run.call.listed else run.args.get("prepared_drives", ())
        with connect(run) as bmc:
            deletions, creations, drives = _plan(
                bmc, disks, delete_existing=delete_existing, only=prepared
            )
            preparations = [] if prepared else self._interface.prepare_drives(bmc, drives)
        if not preparations:
            return Done(then=[*deletions, *creations])
        # Preparing a drive may change its size, so the volumes are planned again on these drives.
        args = run.args | {"delete_existing": False, "prepared_drives": drives}
        return Done(then=[*deletions, *preparations, StepCall("raid", self.name, args)])

    def _wanted(self, node: Node, args: JsonObject) -> tuple[list[LogicalDisk], bool]:
        config, flags = args.get("raid_config", node.target_raid_config), Fields(args, "the step")
        if not config:
            raise Invalid(f"Node {node.label} has no target RAID configuration.")
        root = flags.flag("create_root_volume", default=True)
        others = flags.flag("create_nonroot_volumes", default=self.others_by_default)
        disks = [d for d in raid_plan.read_logical_disks(config) if (root if d.is_root else others)]
        if not disks:
            raise Invalid(
                "create_root_volume and create_nonroot_volumes leave no volume of node "
                f"{node.label} to create."
            )
        return disks, flags.flag("delete_existing", default=False)


class ApplyConfiguration(CreateConfiguration):
    name = "apply_configuration"
    priorities = {Kind.DEPLOY: 0, Kind.SERVICE: 0}
    arguments = CreateConfiguration.arguments | {
        "raid_config": Argument("The RAID configuration to apply.", required=True),
        "create_nonroot_volumes": Argument("Whether to create the others. Default: false."),
    }
    others_by_default = False


class DeleteConfiguration(_Planning):
    name = "delete_configuration"
    priorities = ON_REQUEST

    def start(self, run: StepRun) -> StepResult:
        with connect(run) as bmc:
            deletions, _, _ = _plan(bmc, (), delete_existing=True)
            more = self._interface.after_deletion(bmc)
        if not deletions:
            run.update_node(raid_config={})
        return Done(then=[*deletions, *more])


class RedfishRaid(RedfishInterface):
    def steps(self) -> Sequence[Step]:
        planning = (CreateConfiguration(self), ApplyConfiguration(self), DeleteConfiguration(self))
        return (*planning, CreateVolume(), DeleteVolume())

    def prepare_drives(self, bmc: Bmc, paths: list[str]) -> Sequence[StepCall]:
        """A vendor's steps that make these drives fit for the volumes that are planned on them."""
        return ()

    def after_deletion(self, bmc: Bmc) -> Sequence[StepCall]:
        """A vendor's steps that end `delete_configuration`."""
        return ()
