"""Just enough of iPXE, ISOLINUX and GRUB to follow our real boot scripts and ISOs."""

import io
import re
import shlex
from dataclasses import dataclass, field
from typing import Final
from urllib.parse import urljoin

import pycdlib
import requests

TIMEOUT: Final = 60
_MAX_CHAIN: Final = 5


@dataclass(frozen=True)
class Loaded:
    kernel: bytes
    ramdisk: bytes
    parameters: dict[str, str]
    # The other files of the ISO, by path.
    files: dict[str, bytes] = field(default_factory=dict)


def download(url: str) -> bytes:
    response = requests.get(url, timeout=TIMEOUT)
    response.raise_for_status()
    return response.content


def boot_from_network(url: str, macs: tuple[str, ...], uuid: str) -> Loaded | None:
    """Return None if the script sends the machine on to its disk."""
    settings = {f"net{index}/mac": mac for index, mac in enumerate(macs)} | {"netX/mac": macs[0]}
    settings |= {f"{name}:hexhyp": mac.replace(":", "-") for name, mac in settings.items()}
    settings["uuid"] = uuid
    for _ in range(_MAX_CHAIN):
        script = re.sub(r"\$\{(.*?)}", lambda m: settings.get(m[1], ""), download(url).decode())
        lines = (re.split(r" (?:\|\||&&)(?: |$)", line)[0].split() for line in script.splitlines())
        commands = {words[0]: _without_options(words[1:]) for words in lines if words}
        if "kernel" in commands:
            kernel, *parameters = commands["kernel"]
            ramdisk = download(urljoin(url, commands["initrd"][0]))
            return Loaded(download(urljoin(url, kernel)), ramdisk, _parse(parameters))
        if "sanboot" in commands:
            return boot_from_iso(urljoin(url, commands["sanboot"][0]))
        following = commands.get("chain") or commands.get("imgfetch")
        # iPXE reads whatever precedes the first colon as a scheme.
        if not following or not re.match(r"https?:|[^:]*$", following[0]):
            break
        url = urljoin(url, following[0])
    return None


def boot_from_iso(url: str, mode: str | None = None) -> Loaded | None:
    iso = pycdlib.PyCdlib()
    iso.open_fp(io.BytesIO(download(url)))
    files = {}
    for folder, _, names in iso.walk(rr_path="/"):
        for name in names:
            path = f"{folder.rstrip('/')}/{name}"
            iso.get_file_from_iso_fp(content := io.BytesIO(), rr_path=path)
            files[path] = content.getvalue()
    for path, loader_mode in (("/isolinux/isolinux.cfg", "bios"), ("/EFI/BOOT/grub.cfg", "uefi")):
        if path in files and mode in (None, loader_mode):
            lines = map(shlex.split, files[path].decode().splitlines())
            commands = {words[0]: words[1:] for words in lines if words}
            kernel, *parameters = commands.get("linux") or commands["kernel"] + commands["append"]
            return Loaded(files[kernel], files[commands["initrd"][0]], _parse(parameters), files)
    return None


def _without_options(words: list[str]) -> list[str]:
    while words and words[0].startswith("--"):
        words = words[2 if words[0] == "--name" else 1 :]
    return words


def _parse(parameters: list[str]) -> dict[str, str]:
    return {name: value for name, _, value in (word.partition("=") for word in parameters)}
