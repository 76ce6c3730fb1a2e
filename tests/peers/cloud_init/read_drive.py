"""Prints what cloud-init makes of a config drive. It runs with cloud-init on its path.

Usage: read_drive.py FOLDER MAC...
"""

import json
import sys
import tempfile
from pathlib import Path

from cloudinit import distros, helpers, sources, util
from cloudinit.distros import ug_util
from cloudinit.net import eni, netplan, network_manager, network_state, networkd
from cloudinit.sources.DataSourceConfigDrive import read_config_drive
from cloudinit.sources.helpers.openstack import convert_net_json

DEFAULTS = {"default_user": {"name": "debian", "sudo": ["ALL=(ALL) NOPASSWD:ALL"]}}


def rendered(network_data, macs):
    names = {mac: f"eno{number}" for number, mac in enumerate(macs, 1)}
    config = convert_net_json(network_data, known_macs=names)
    files = {}
    for module in (netplan, eni, networkd, network_manager):
        state = network_state.parse_net_config_data(config, skip_broken=False)
        with tempfile.TemporaryDirectory() as root:
            # Newer releases write netplan's default path as it is, outside the target.
            options = {"postcmds": False, "netplan_path": "netplan.yaml"}
            module.Renderer(config=options).render_network_state(state, target=root)
            texts = [path.read_text() for path in sorted(Path(root).rglob("*")) if path.is_file()]
        files[module.__name__.rpartition(".")[2]] = "\n".join(texts)
    return files


def main(folder, *macs):
    # The networkd renderer gives its files to a user whom this machine may not have.
    util.chownbyname = lambda *_: None
    drive = read_config_drive(folder)
    vendor = util.load_yaml(sources.convert_vendordata(drive.get("vendordata2")) or "{}")
    distro = distros.fetch("debian")("debian", DEFAULTS, helpers.Paths({}))
    users, _ = ug_util.normalize_users_groups({"users": ["default"]} | vendor, distro)
    meta = drive["metadata"]
    told = {
        "instance": meta["instance-id"],
        "hostname": meta.get("local-hostname"),
        "keys": sources.normalize_pubkey_data(meta.get("public_keys")),
        "user": ug_util.extract_default(users),
        "config": util.load_yaml(drive["userdata"] or "{}"),
        "network": drive.get("networkdata") and rendered(drive["networkdata"], macs),
    }
    print(json.dumps(told))


if __name__ == "__main__":
    main(*sys.argv[1:])
