"""Software RAID and a partition image, with the real agent kept on the fast track."""

import hashlib
import shutil
import subprocess

from tests.harness.provisioning import ImageServer
from tests.peers.agent import rig

MIRROR = {"size_gb": "MAX", "raid_level": "1", "controller": "software"}
RAID_MAGIC = bytes.fromhex("fc4e2ba9")


def partition_image(home):
    """A root file system whose /boot/efi holds all of the tiny system."""
    (esp := home / "root/boot/efi").mkdir(parents=True)
    (home / "root/sys").mkdir()
    subprocess.run(["mcopy", "-si", rig.BUILT / "esp.img", "::EFI", esp], check=True)
    for name in ("kernel", "instance.initrd"):
        shutil.copy(rig.BUILT / name, esp / "EFI")
    (esp / "EFI/BOOT/grub.cfg").write_text(
        "linux /EFI/kernel console=ttyS0 quiet\ninitrd /EFI/instance.initrd\nboot\n"
    )
    subprocess.run(["mkfs.ext4", "-qd", home / "root", home / "root.img", "32M"], check=True)
    return (home / "root.img").read_bytes()


def in_an_array(disk):
    with disk.open("rb") as file:
        file.seek(551 << 20)  # The agent leaves room for an EFI system partition.
        return RAID_MAGIC in file.read(1 << 20)


def test_software_raid_and_then_a_partition_image(lab):
    lab.start(deploy={"fast_track": True}, agent={"enable_bios_bootloader_install": True})
    guest = lab.add_guest("uefi", disk_mib=2048, disks=2)
    server, content = ImageServer(rig.HOST), partition_image(lab.home)
    info = {
        "image_source": server.put("root.img", content),
        "image_checksum": hashlib.sha256(content).hexdigest(),
        "image_type": "partition",
        "root_gb": 1,
        "swap_mb": 16,
    }
    lab.enroll(
        boot_interface="redfish-virtual-media",
        raid_interface="agent",
        automated_clean=False,
        instance_info=info,
    )
    lab.api.put(f"/v1/nodes/{lab.node}/states/raid", {"logical_disks": [MIRROR]})

    def raid(step):
        return lab.move("clean", "manageable", clean_steps=[{"interface": "raid", "step": step}])

    assert raid("create_configuration")["raid_config"]["logical_disks"][0]["raid_level"] == "1"
    assert all(map(in_an_array, guest.disks))
    assert raid("delete_configuration")["raid_config"] == {}
    assert not any(map(in_an_array, guest.disks))

    lab.api.edit(lab.node, **{"instance_info/root_device": {"name": "/dev/vda"}})
    lab.move("provide", "available")
    lab.move("active", "active", configdrive={"user_data": "partitioned"})
    server.stop()

    guest.wait_for("INSTANCE-BOOTED partitioned END")
    assert [boot.device for boot in guest.machine.boots] == ["cdrom", "disk"]


def test_the_record_of_an_erasure_has_the_disks_that_the_agent_went_over(lab):
    lab.start()
    guest = lab.add_guest("bios", disk_mib=64, disks=2)
    for disk in guest.disks:
        with disk.open("r+b") as file:
            file.seek(10 << 20)
            file.write(b"a tenant's data")
    lab.enroll(properties={"skip_block_devices": [{"serial": "DISK1"}]})

    lab.move("provide", "available")

    metadata, whole = lab.api.get("/v1/erasures")["erasures"]
    assert (metadata["outcome"], whole["outcome"]) == ("succeeded", "succeeded")
    assert [disk["in_result"] for disk in metadata["disks"]] == [None, None]
    reported = [(disk["name"], disk["serial"], disk["in_result"]) for disk in whole["disks"]]
    assert reported == [("/dev/vda", "DISK0", True), ("/dev/vdb", "DISK1", False)]
    assert [b"a tenant's data" in disk.read_bytes() for disk in guest.disks] == [False, True]
