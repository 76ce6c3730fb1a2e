"""Getting an image onto the disk, and making it bootable."""

import base64
from dataclasses import replace
from typing import Final

from baremetal_ha.drivers.agent.client import AgentClient, Command
from baremetal_ha.drivers.agent.commands import CommandStep
from baremetal_ha.drivers.agent.in_band import HardwareManagerStep
from baremetal_ha.drivers.agent.instance import (
    GLANCE_FACTS,
    WRITTEN_LAYOUT,
    InstanceImage,
    check_preserved_layout,
    instance_image,
)
from baremetal_ha.drivers.boot.firmware import choose_boot_mode
from baremetal_ha.drivers.boot.plan import IMAGE, IMAGE_PLAN, Plan, stored_plan
from baremetal_ha.drivers.boot.steps import prepare_instance
from baremetal_ha.drivers.steps import Step, StepRun
from baremetal_ha.images import catalog
from baremetal_ha.images.config_drive import config_drive_image, pack
from baremetal_ha.images.sources import Sources, is_web_url
from baremetal_ha.images.store import ImageStore
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.node import Node
from baremetal_ha.model.steps import Done, Kind, Resume, StepResult
from baremetal_ha.outbound import authors

# Keys of driver_internal_info.
VERIFIED_IMAGE: Final = "verified_image"
PARTITIONS: Final = "partition_uuids"
_MIB: Final = 1024 * 1024


def packed_config_drive(run: StepRun) -> str | None:
    given = run.node.instance_info.get("configdrive")
    if not given or (isinstance(given, str) and is_web_url(given)):
        return given or None
    return pack(config_drive_image(Sources(run.conf), run.node))


def boot_mode(run: StepRun) -> str:
    return run.node.driver_internal_info.get("deploy_boot_mode") or choose_boot_mode(run)


def _described(run: StepRun) -> InstanceImage:
    """The node's image, with what Glance knows of it where `instance_info` is silent."""
    image = instance_image(run.conf, run.node)
    if not catalog.is_glance_url(image.url):
        return image
    found = catalog.look_up(run.conf, image.url)
    image_type = "partition" if catalog.is_partition_image(found) else "whole-disk"
    run.note(**{GLANCE_FACTS: {"image_type": image_type, "rootfs_uuid": found.text("rootfs_uuid")}})
    image = instance_image(run.conf, run.node)
    check_preserved_layout(run.node, image)
    return replace(
        image,
        url=catalog.glance_url(found.id),
        checksum=image.checksum or found.checksum,
        declared_format=image.declared_format or catalog.disk_format(found),
    )


class FetchImage(Step):
    """Runs first, so that a bad image fails the deployment before the machine is touched."""

    name = "fetch_image"
    resume = Resume.REPEAT

    def start(self, run: StepRun) -> StepResult:
        packed_config_drive(run)
        image, store = _described(run), ImageStore(run.conf, authors.urls(run.node))
        checksum = (
            store.checksum(image.checksum, image.algorithm, image.url) if image.checksum else None
        )
        plan = None
        if checksum and not image.served_by_us:
            facts = (checksum.algorithm, checksum.digest, image.declared_format)
        else:
            disk = store.fetch_disk(image.url, checksum, image.declared_format)
            if image.layout and disk.virtual_size > image.layout["root_mb"] * _MIB:
                raise Invalid(f"The image needs {disk.virtual_size // _MIB} MiB: raise root_gb.")
            plan, facts = (
                Plan({IMAGE: disk.ref}).to_json(),
                ("sha256", disk.sha256, disk.disk_format),
            )
        verified = dict(zip(("os_hash_algo", "os_hash_value", "disk_format"), facts, strict=True))
        run.note(
            **{IMAGE_PLAN: plan, VERIFIED_IMAGE: verified, PARTITIONS: None},
            is_whole_disk_image=image.layout is None,
        )
        return Done()


class ReleaseImage(Step):
    name = "release_image"
    resume = Resume.REPEAT

    def start(self, run: StepRun) -> StepResult:
        run.note(**dict.fromkeys((IMAGE_PLAN, VERIFIED_IMAGE, PARTITIONS, GLANCE_FACTS)))
        return Done()


class WriteImage(HardwareManagerStep):
    name = "write_image"
    priorities = {Kind.DEPLOY: 80}

    def step(self, run: StepRun) -> JsonObject:
        node, image = run.node, instance_image(run.conf, run.node)
        info: JsonObject = node.driver_internal_info[VERIFIED_IMAGE] | {
            # The agent skips an id that it has already written.
            "id": run.operation.uuid,
            "node_uuid": node.uuid,
            "stream_raw_images": run.conf.agent.stream_raw_images,
            "image_type": "whole-disk",
            "deploy_boot_mode": boot_mode(run),
        }
        run.note(**{WRITTEN_LAYOUT: image.sizes})
        if plan := stored_plan(node, IMAGE_PLAN):
            info["urls"] = [plan.url(run.conf, node, IMAGE)]
        else:
            info |= {"urls": [image.url]} | self._access(run, image.url)
        args = {"image_info": info | (image.layout or {}), "configdrive": packed_config_drive(run)}
        return super().step(run) | {"args": args}

    def _access(self, run: StepRun, url: str) -> JsonObject:
        own = run.node.driver_info
        proxies = {name: own.get(f"image_{name}_proxy") for name in ("http", "https")}
        access: JsonObject = {
            "proxies": {name: proxy for name, proxy in proxies.items() if proxy},
            "no_proxy": own.get("image_no_proxy"),
        }
        if login := Sources(run.conf).credentials(url):
            access["image_server_auth_strategy"] = "http_basic"
            access["image_server_user"], access["image_server_password"] = login
        return access


class MakeBootable(CommandStep):
    name = "prepare_instance_boot"
    priorities = {Kind.DEPLOY: 60}

    def talk(self, run: StepRun, client: AgentClient) -> StepResult:
        if PARTITIONS not in run.node.driver_internal_info:
            found = client.ask("standby.get_partition_uuids")
            run.note(**{PARTITIONS: found}, root_uuid_or_disk_id=found.get("root uuid"))
        whole_disk = run.node.driver_internal_info.get("is_whole_disk_image")
        if whole_disk and boot_mode(run) == "bios" and not _has_software_raid(run.node):
            return Done(then=[prepare_instance()])
        return super().talk(run, client)

    def command_name(self, run: StepRun) -> str:
        return "image.install_bootloader"

    def parameters(self, run: StepRun) -> JsonObject:
        found = run.node.driver_internal_info[PARTITIONS]
        in_glance = run.node.driver_internal_info.get(GLANCE_FACTS, {}).get("rootfs_uuid")
        declared = run.node.instance_info.get("image_rootfs_uuid") or in_glance
        on_raid = _has_software_raid(run.node) and declared
        return {
            "root_uuid": on_raid or found.get("root uuid"),
            "efi_system_part_uuid": found.get("efi system partition uuid"),
            "prep_boot_part_uuid": found.get("PReP Boot partition uuid"),
            "target_boot_mode": boot_mode(run),
        }

    def succeeded(self, run: StepRun, command: Command) -> StepResult:
        return Done(then=[prepare_instance()])


class InstallContainer(HardwareManagerStep):
    name = "execute_bootc_install"
    priorities = {Kind.DEPLOY: 80}

    def step(self, run: StepRun) -> JsonObject:
        node = run.node
        secret = node.instance_info.get("image_pull_secret") or node.driver_info.get(
            "image_pull_secret"
        )
        args = {
            "image_source": node.instance_info["image_source"],
            "configdrive": packed_config_drive(run),
            "oci_pull_secret": base64.b64encode(str(secret).encode()).decode() if secret else None,
        }
        return super().step(run) | {"args": args}


def _has_software_raid(node: Node) -> bool:
    disks = node.target_raid_config.get("logical_disks", []) + node.raid_config.get(
        "logical_disks", []
    )
    return any(disk.get("controller") == "software" for disk in disks)
