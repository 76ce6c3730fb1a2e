"""baremetal-ha inventory export."""

import argparse
import io
import json
import sys
from functools import partial
from pathlib import Path
from typing import Any, Final

from baremetal_ha.api.bulk.client import label
from baremetal_ha.cli.client import Refused
from baremetal_ha.cli.exits import BAD_NEWS
from baremetal_ha.cli.fleet.batch import FAILED, Batch, outcome
from baremetal_ha.cli.fleet.drift import read_afresh
from baremetal_ha.cli.fleet.report import print_results
from baremetal_ha.cli.fleet.selection import add_command, add_selection, connect, selected
from baremetal_ha.cli.output import complain, write_csv
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject

_OF_NODE: Final = ("provision_state", "power_state", "maintenance", "driver", "resource_class")
_COLUMNS: Final = (
    *("name", "uuid", "manufacturer", "model", "serial"),
    *("cpu_model", "cpu_architecture", "cpu_sockets", "cpu_threads", "memory_mib"),
    *("disk_count", "disks_total_gb", "disks", "macs"),
    *("bios_version", "bmc_version", "other_firmware", *_OF_NODE, "inspected_at", "error"),
)


def declare(commands: Any) -> None:
    summary = "Write each node's model, serial, CPUs, memory, disks, MACs, firmware and state."
    parser = add_command(commands, "export", _export, summary)
    add_selection(parser, dry_run="list the nodes, and write nothing", parallel=8)
    meaning = "write here, not to standard output; a name that ends in .json implies --json"
    parser.add_argument("--output", "-o", type=Path, metavar="FILE", help=meaning)
    parser.add_argument("--refresh", action="store_true", help="read firmware from the BMCs first")


def _export(args: argparse.Namespace) -> int:
    api = connect(args).baremetal
    nodes = selected(api, args, changes=False)
    if args.dry_run:
        named = [{"uuid": n["uuid"], "name": n["name"]} | outcome("to export") for n in nodes]
        print_results(named, as_json=args.json)
        return 0
    if args.output and not args.output.parent.is_dir():
        raise Invalid(f"There is no folder {args.output.parent}.")
    batch = Batch(api, args.parallel)
    rows = batch.run(nodes, partial(_describe, batch, refresh=args.refresh), "nodes read")
    for row in rows:
        if row.pop("result", None) == FAILED:
            row["error"] = row.pop("note")
        if row["error"]:
            complain(f"{label(row)}: {row['error']}")
    _write(rows, args)
    return BAD_NEWS if any(row["error"] for row in rows) else 0


def _write(rows: list[JsonObject], args: argparse.Namespace) -> None:
    as_json = args.json or (args.output and args.output.suffix.lower() == ".json")
    text = io.StringIO()
    if as_json:
        print(json.dumps(rows, indent=2), file=text)
    else:
        write_csv(text, _COLUMNS, map(_flat, rows))
    if args.output is None:
        sys.stdout.write(text.getvalue())
        return
    try:
        # Without the byte-order mark, Excel takes the file for a Windows code page.
        args.output.write_text(text.getvalue(), "utf-8" if as_json else "utf-8-sig", newline="")
    except OSError as error:
        raise Invalid(f"Cannot write {args.output}: {error.strerror}.") from None


def _describe(batch: Batch, listed: JsonObject, *, refresh: bool) -> JsonObject:
    problem = read_afresh(batch, listed) if refresh else None
    if refresh and not problem:
        problem = batch.ask("POST", listed, "baseline", "check", body={"models": {}})["read_error"]
    node, components = batch.ask("GET", listed), batch.ask("GET", listed, "firmware")["firmware"]
    inventory, properties = _inventory(batch, listed), node["properties"]
    vendor, cpu, memory = (_object(inventory, key) for key in ("system_vendor", "cpu", "memory"))
    system: JsonObject = next((each for each in components if each["component"] == "bios"), {})
    ports = batch.patiently(partial(batch.api.every, "ports", node=node["uuid"]))
    macs = [port["address"] for port in ports]
    macs += [str(nic.get("mac_address") or "").lower() for nic in _objects(inventory, "interfaces")]
    return {
        "manufacturer": vendor.get("manufacturer") or system.get("vendor"),
        "model": system.get("model") or vendor.get("product_name"),
        "serial": vendor.get("serial_number") or system.get("serial_number"),
        "cpu_model": cpu.get("model_name"),
        "cpu_architecture": cpu.get("architecture") or properties.get("cpu_arch"),
        "cpu_sockets": cpu.get("socket_count"),
        "cpu_threads": cpu.get("count") or properties.get("cpus"),
        "memory_mib": memory.get("physical_mb") or properties.get("memory_mb"),
        "disks": [
            {key: disk.get(key) for key in ("name", "size", "model", "serial", "rotational")}
            for disk in _objects(inventory, "disks")
        ],
        "macs": sorted(set(macs) - {""}),
        "firmware": {each["component"]: each["current_version"] for each in components},
        **{key: node[key] for key in _OF_NODE},
        "inspected_at": node["inspection_finished_at"],
        "error": problem and f"Its firmware could not be read afresh. {problem}",
    }


def _inventory(batch: Batch, node: JsonObject) -> JsonObject:
    try:
        return _object(batch.ask("GET", node, "inventory"), "inventory")
    except Refused as refusal:
        if refusal.status != 404:
            raise
        return {}


def _object(parent: JsonObject, key: str) -> JsonObject:
    """An agent's inventory is stored as it came, whatever its shape."""
    return value if isinstance(value := parent.get(key), dict) else {}


def _objects(parent: JsonObject, key: str) -> list[JsonObject]:
    value = parent.get(key)
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _flat(row: JsonObject) -> JsonObject:
    disks, firmware = row.get("disks", []), dict(row.get("firmware", {}))
    sizes = [disk["size"] if isinstance(disk["size"], int) else 0 for disk in disks]
    described = (
        " ".join(
            map(str, filter(None, (d["name"], f"{size // 10**9} GB", d["model"], d["serial"])))
        )
        for d, size in zip(disks, sizes, strict=True)
    )
    return row | {
        "disk_count": len(disks) or None,
        "disks_total_gb": sum(sizes) // 10**9 or None,
        "disks": " | ".join(described),
        "macs": " ".join(row.get("macs", ())),
        "bios_version": firmware.pop("bios", None),
        "bmc_version": firmware.pop("bmc", None),
        "other_firmware": " | ".join(f"{name} {version}" for name, version in firmware.items()),
    }
