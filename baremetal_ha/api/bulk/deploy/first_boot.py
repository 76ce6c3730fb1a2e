"""What cloud-init is given at the first boot, apart from the network: names, keys and user data."""

import json
import re
from pathlib import Path
from typing import Final

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_ssh_public_identity

from baremetal_ha.api.bulk.deploy.user_data import check_user_data
from baremetal_ha.api.bulk.deploy.wish import Wish
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject

LARGEST_FILE_KIB: Final = 1024
_LABEL: Final = "[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
_HOST_NAME: Final = re.compile(rf"(?![0-9.]+$)(?!.{{254}}){_LABEL}(\.{_LABEL})*")
# In an authorized_keys file, options may stand before it.
_KEY: Final = re.compile(r"(?:^|\s)((?:sk-)?(?:ssh|ecdsa)-\S+\s+\S+)")
_SECOND_KEY: Final = re.compile(r"[\s,;|]+(?=(?:sk-)?(?:ssh|ecdsa)-\S+\s+AAAA)")


def host_name(wish: Wish, node: JsonObject) -> str:
    if given := wish.one("hostname"):
        name = given.lower().removesuffix(".")
        if not _HOST_NAME.fullmatch(name):
            raise Invalid(
                f"'{given[:80]}' is no host name. It takes letters, digits and inner hyphens, "
                "up to 63 between dots."
            )
        return name
    # A node's name may hold signs that a host name may not.
    name = re.sub("[_~]", "-", (node["name"] or "").lower())
    return name if _HOST_NAME.fullmatch(name) else f"node-{node['uuid'][:8]}"


def ssh_keys(wish: Wish) -> list[str]:
    keys = []
    for given in wish.values.get("ssh_key", ()):
        if _KEY.search(given) or "PRIVATE KEY" in given:
            keys += _keys_in(_SECOND_KEY.sub("\n", given), "The SSH key")
            continue
        for name in filter(None, map(str.strip, re.split("[,;|\n]", given))):
            path = wish.path("ssh_key", name)
            keys += _keys_in(_text_of(path), str(path))
    return list(dict.fromkeys(keys))


def user_data(wish: Wish) -> str | None:
    given = wish.one("user_data")
    if given is None:
        return None
    if given.startswith("#") and "\n" in given:
        text, source = given.replace("\r\n", "\n") + "\n", "The user data"
    else:
        path = wish.path("user_data", given)
        text, source = _text_of(path), str(path)
    check_user_data(text, source)
    return text


def vendor_data(wish: Wish) -> JsonObject | None:
    """The user's name goes here, so that the user data stays as it was written, and wins."""
    user = wish.one("user")
    if user is None:
        return None
    if not re.fullmatch("[a-z_][a-z0-9_.-]{0,31}", user):
        raise Invalid(f"'{user[:40]}' is no user name. It takes up to 32 small letters and digits.")
    config = {"user": {"name": user}} if user != "root" else {"disable_root": False}
    return {"cloud-init": f"#cloud-config\n{json.dumps(config)}\n"}


def _text_of(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LARGEST_FILE_KIB * 1024 + 1)
    except UnicodeError:
        raise Invalid(f"{path} is not text in UTF-8.") from None
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise Invalid(f"Cannot read {str(path)[:200]}: {cause}.") from None
    if len(text) > LARGEST_FILE_KIB * 1024:
        raise Invalid(f"{path} is larger than {LARGEST_FILE_KIB} KiB.")
    return text


def _keys_in(text: str, source: str) -> list[str]:
    if "PRIVATE KEY" in text or text.startswith("PuTTY-User-Key-File"):
        raise Invalid(f"{source} is a private key. Give the public one, which ends in .pub.")
    lines = [line for line in map(str.strip, text.splitlines()) if line and line[0] != "#"]
    if not lines:
        raise Invalid(f"{source} holds no key.")
    for line in lines:
        found = _KEY.search(line)
        try:
            load_ssh_public_identity(found[1].encode() if found else b"")
        except (ValueError, UnsupportedAlgorithm):
            raise Invalid(
                f"{source} is not a whole public key on one line, as OpenSSH writes it."
            ) from None
    return lines
