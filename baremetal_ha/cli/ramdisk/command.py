"""Parses `baremetal-ha ramdisk build`, and makes or fetches the two files."""

import argparse
import os
import re
import shutil
from pathlib import Path
from typing import Final

from baremetal_ha.cli import installation, programs
from baremetal_ha.cli.ramdisk import debian, published, shelf
from baremetal_ha.cli.service_commands import add_config_option
from baremetal_ha.cli.wiring import load_config
from baremetal_ha.conf import Config
from baremetal_ha.images.ramdisks import KERNEL, RAMDISK, architecture_name
from baremetal_ha.images.sources import shown
from baremetal_ha.model.errors import Error, Invalid

ROOM_GIB: Final = 3
_PUBLISHED: Final = ("kernel", "kernel_checksum", "ramdisk", "ramdisk_checksum")
_RECIPE: Final = ("suite", "mirror", "agent", "package", "overlay", "san")


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="baremetal-ha ramdisk")
    summary = "make the agent's kernel and ramdisk, and install them as the default"
    actions = parser.add_subparsers(metavar="ACTION", required=True)
    _declare(build := actions.add_parser("build", help=summary, description=summary))
    args = parser.parse_args(argv[1:])
    if given := [name for name in _PUBLISHED if vars(args)[name]]:
        if lacking := [f"--{name.replace('_', '-')}" for name in _PUBLISHED if name not in given]:
            build.error(f"published images also need {' and '.join(lacking)}")
        if extra := [name for name in _RECIPE if vars(args)[name]]:
            build.error(f"--{extra[0]} cannot change a published image")
    conf = load_config(installation.config_files(args.config_file))
    folder = Path(args.output or conf.conductor.ramdisk_path).absolute()
    try:
        result = _make(conf, args, folder)
    except OSError as error:
        advice = " Use sudo." if isinstance(error, PermissionError) else ""
        raise Error(f"Cannot use {error.filename or folder}: {error.strerror}.{advice}") from error
    size = (result / RAMDISK).stat().st_size >> 20
    print(f"The kernel and the ramdisk ({size} MiB) are in {result}.")
    if not args.output:
        print(_summary(conf, args.architecture))
    return 0


def _declare(build: argparse.ArgumentParser) -> None:
    add_config_option(build)
    build.add_argument(
        "--architecture",
        type=architecture_name,
        choices=debian.ARCHITECTURES,
        default=architecture_name(None),
        help="of the servers (default: this machine's)",
    )
    build.add_argument(
        "--output", metavar="DIR", help="put them there instead of [conductor] ramdisk_path"
    )
    add = build.add_argument_group("from Debian's packages, as root").add_argument
    add("--suite", type=_name, help=f"the Debian release (default: {debian.SUITE})")
    add("--mirror", metavar="URL", help="a Debian mirror (default: Debian's own)")
    add("--agent", metavar="REQUIREMENT", help=f"what pip installs (default: {debian.AGENT})")
    add("--package", type=_name, action="append", help="one more Debian package; repeatable")
    add("--overlay", type=Path, metavar="DIR", help="files to copy over the ramdisk's root")
    add(
        "--san",
        action="store_true",
        help="keep Fibre Channel and iSCSI adapters' drivers: cleaning then erases SAN volumes too",
    )
    add = build.add_argument_group("or from published images, such as OpenStack's").add_argument
    for name in (KERNEL, RAMDISK):
        add(f"--{name}", metavar="URL", help="an address, or a file")
        add(f"--{name}-checksum", metavar="SUM", help="a digest, or the URL of a file of them")


def _name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9.+-]+", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a name that Debian uses")
    return text


def _make(conf: Config, args: argparse.Namespace, folder: Path) -> Path:
    recipe = None if args.kernel else _recipe(args)
    with shelf.workshop(folder) as work:
        (output := work / "output").mkdir()
        if recipe:
            _prepare_machine(work)
            debian.build(recipe, work, output, _tell)
        else:
            for name in (KERNEL, RAMDISK):
                source, checksum = vars(args)[name], vars(args)[f"{name}_checksum"]
                _tell(f"Fetching {shown(source)}")
                published.fetch(conf, source, checksum, work, output / name)
                published.require_kernel_for(args.architecture, output)
        return shelf.install(folder, args.architecture, output)


def _recipe(args: argparse.Namespace) -> debian.Recipe:
    if args.overlay and not args.overlay.is_dir():
        raise Invalid(f"--overlay {args.overlay} is not a directory.")
    if os.geteuid():
        raise Invalid("Building a Debian system needs root. Use sudo.")
    return debian.Recipe(
        args.architecture,
        args.suite or debian.SUITE,
        args.mirror or "",
        args.agent or debian.AGENT,
        args.package or (),
        args.overlay,
        args.san,
    )


def _prepare_machine(work: Path) -> None:
    if (free := shutil.disk_usage(work).free / 2**30) < ROOM_GIB:
        raise Invalid(f"The build needs {ROOM_GIB} GiB in {work.parent}, which has {free:.1f}.")
    lacking = [package for tool, package in debian.TOOLS.items() if not programs.is_installed(tool)]
    if lacking and not programs.is_installed("apt-get"):
        raise Invalid(
            f"The build needs {' and '.join(lacking)}. Install that, or give published images "
            "with --kernel and --ramdisk."
        )
    if lacking:
        _tell(f"Installing {' and '.join(lacking)} on this machine")
        programs.install_packages(lacking)


def _tell(step: str) -> None:
    print(f"{step}...", flush=True)


def _summary(conf: Config, architecture: str) -> str:
    if conf.conductor.deploy_ramdisk or architecture in conf.conductor.deploy_ramdisk_by_arch:
        return "[conductor] names another deploy_kernel and deploy_ramdisk. Remove those to use it."
    if not conf.config_file:
        return (
            "This user's `baremetal-ha serve` boots them from now on, if it has no --config-file."
        )
    return f"Nodes with {architecture} boot them from now on. The service needs no restart."
