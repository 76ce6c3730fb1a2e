"""baremetal-ha monitor ..."""

import argparse
import io
import os
import tempfile
import zipfile
from importlib import resources
from pathlib import Path
from typing import Final

from baremetal_ha.cli.exits import BAD_NEWS
from baremetal_ha.cli.operate.context import Context, Group, ident
from baremetal_ha.model.errors import Invalid
from baremetal_ha.monitor import daemon, protocol, settings

_COLUMNS: Final = {
    "host": "Host",
    "state": "State",
    "system_uuid": "System UUID",
    "storage": "Storage",
    "storage_kind": "Kind",
    "libvirt_runs": "Watches guests",
}


def declare(group: Group) -> None:
    keys = group.add("keys", _keys, "Issue keys, and write each host's configuration file.")
    keys.add_argument("hosts", nargs="*", metavar="HOST", type=ident, help="its name in Nova")
    keys.add_argument("--all", action="store_true", help="all of Nova's compute hosts")
    keys.add_argument("--dir", required=True, type=Path, help="where to write HOST.conf")
    keys.add_argument(
        "--replace",
        action="store_true",
        help="also for hosts that have a key, which stays valid until the new one is used",
    )
    keys.add_argument(
        "--engine",
        action="append",
        type=_address,
        metavar="ADDRESS[:PORT]",
        help="where to send beats; repeat it for each engine and network (default: the addresses "
        "of the engines that run now)",
    )
    lister = group.add("list", _list, "List the monitors, and what they have found.")
    lister.add_argument("--check", action="store_true", help=f"exit {BAD_NEWS} unless all beat")
    group.add("show", _show, "Show one monitor.", host="the host's name in Nova")
    group.add("revoke", _revoke, "Revoke a host's keys at once.", host="the host's name in Nova")
    bundle = group.add_local("bundle", _bundle, "Write the monitor as one file for the hosts.")
    bundle.add_argument("file", type=Path, metavar="FILE", help="the program to write")
    daemon.declare(group.add_local("run", _run, "Run the monitor on this compute host."))


def _address(text: str) -> str:
    try:
        protocol.parse_address(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return text


def _keys(run: Context) -> None:
    args = run.args
    if bool(args.hosts) == args.all:
        raise Invalid("Name the hosts, or give --all.")

    def issue(**wanted: object) -> tuple[dict[str, str], list[str]]:
        answer = run.api.call("POST", "monitor_keys", body={"monitor_keys": wanted})
        return {each["host"]: each["key"] for each in answer["monitor_keys"]}, answer["engines"]

    # A key is shown only once, so whatever could lose it is tried first.
    engines = args.engine or issue(hosts=[])[1]
    if not engines:
        raise Invalid("No engine that runs listens for monitors. Start one, or give --engine.")
    if len(engines) > settings.MOST_ENGINES:
        raise Invalid(f"A monitor takes at most {settings.MOST_ENGINES} addresses. Give --engine.")
    _write(args.dir / ".probe", b"", 0o600).unlink()
    keys, _ = issue(replace=args.replace, **({} if args.all else {"hosts": args.hosts}))
    written = []
    for host, key in keys.items():
        text = settings.text_of(host, key, engines)
        # Nova takes any text for a host's name.
        path = _write(args.dir / f"{host.replace('/', '_')}.conf", text.encode(), 0o600)
        written.append({"host": host, "file": str(path)})
    if written or run.out.as_json:
        run.out.records(written, {"host": "Host", "file": "File"})
    if not run.out.as_json and (set(args.hosts) - set(keys) or not keys):
        which = "The other hosts have keys" if keys else "Each host has a key"
        print(f"{which} already. --replace issues new ones.")


def _write(path: Path, content: bytes, mode: int) -> Path:
    """Whole or not at all, and never readable by others on the way."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch, "draft")
            draft.write_bytes(content)
            draft.chmod(mode)
            os.replace(draft, path)
    except OSError as error:
        raise Invalid(f"Cannot write to {path.parent}: {error.strerror}.") from None
    return path


def _list(run: Context) -> int:
    monitors = sorted(run.api.every("monitors"), key=lambda monitor: monitor["host"])
    run.out.records(monitors, _COLUMNS)
    all_beat = monitors and all(monitor["state"] == "beating" for monitor in monitors)
    return BAD_NEWS if run.args.check and not all_beat else 0


def _show(run: Context) -> None:
    run.out.record(run.api.get("monitors", run.args.host)["monitor"])


def _revoke(run: Context) -> None:
    run.api.call("DELETE", "monitors", run.args.host)


def _bundle(args: argparse.Namespace) -> None:
    """The same sources give the same bytes, so that a tool can tell when to restart the monitor."""
    sources = {
        f"baremetal_ha/monitor/{each.name}": each.read_bytes()
        for each in resources.files("baremetal_ha.monitor").iterdir()
        if each.name.endswith(".py")
    }
    sources["__main__.py"] = sources.pop("baremetal_ha/monitor/__main__.py")
    sources["baremetal_ha/__init__.py"] = b""
    program = io.BytesIO()
    # The system's own Python is the one that has the libvirt binding.
    program.write(b"#!/usr/bin/python3 -I\n")
    with zipfile.ZipFile(program, "w") as archive:
        for name, source in sorted(sources.items()):
            archive.writestr(zipfile.ZipInfo(name), source)
    _write(args.file, program.getvalue(), 0o755)


def _run(args: argparse.Namespace) -> int:
    return daemon.run(args.config_file)
