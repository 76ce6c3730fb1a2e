"""Finds user data that cloud-init would pass over or fail on, where nobody would see it."""

import difflib
import email
import json
from contextlib import suppress
from typing import Any, Final

import yaml

from baremetal_ha.model.errors import Invalid

# cloud-init tells these by their first line too, and we leave their content to it.
_OTHER_KINDS: Final = (
    *("#!", "#include", "#cloud-boothook", "#part-handler", "## template: jinja"),
    *("#cloud-config-archive", "#cloud-config-jsonp"),
)
_LISTS: Final = "bootcmd fs_setup mounts packages runcmd ssh_authorized_keys write_files"
_MAPPINGS: Final = "apt chpasswd disk_setup growpart phone_home power_state ssh_keys swap yum_repos"
_FLAGS: Final = "disable_root package_update package_upgrade preserve_hostname"
_TEXTS: Final = "final_message fqdn hostname timezone"
_SHAPES: Final[dict[str, tuple[tuple[type, ...], str]]] = {
    name: (types, told)
    for names, types, told in (
        (_LISTS, (list,), "a list"),
        (_MAPPINGS, (dict,), "a mapping"),
        (_FLAGS, (bool,), "true or false"),
        (_TEXTS, (str,), "text"),
    )
    for name in names.split()
}
_OF_ANY_SHAPE: Final = ("user", "users", "groups", "password", "ssh_pwauth", "manage_etc_hosts")


def check_user_data(text: str, source: str) -> None:
    """No message quotes a value, since user data holds secrets."""
    start = text.lstrip().lower()
    if start.startswith(_OTHER_KINDS):
        return
    if start.startswith("#cloud-config"):
        _check_cloud_config(text, source)
    elif "mime-version:" in start[:4096]:
        for number, part in enumerate(email.message_from_string(text).walk()):
            content = part.get_payload(decode=True)
            if part.get_content_type() == "text/cloud-config" and isinstance(content, bytes):
                config = content.decode(errors="replace")
                check_user_data(f"#cloud-config\n{config}", f"{source}, part {number}")
    elif not _is_ignition(text):
        raise Invalid(
            f"{source} must begin with #cloud-config, or #! for a script. "
            "Otherwise cloud-init passes it over."
        )


def _is_ignition(text: str) -> bool:
    with suppress(ValueError, TypeError, RecursionError):
        return "ignition" in dict(json.loads(text))
    return False


def _check_cloud_config(text: str, source: str) -> None:
    try:
        tree, config = yaml.compose(text, yaml.SafeLoader), yaml.safe_load(text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        raise Invalid(f"{source}{line}: This is not valid YAML.") from None
    if tree is None or config is None:
        return
    if not isinstance(config, dict):
        raise Invalid(f"{source}: A cloud-config must map names to settings.")
    seen = set()
    for key, _ in tree.value:
        name = str(key.value)
        problem = f"{name[:60]} is given twice." if name in seen else _problem(name, config)
        if problem:
            raise Invalid(f"{source}, line {key.start_mark.line + 1}: {problem}")
        seen.add(name)


def _problem(name: str, config: dict[Any, Any]) -> str | None:
    value, known = config.get(name), (*_SHAPES, *_OF_ANY_SHAPE)
    if name == "network":
        return "cloud-init takes no network from user data. Use address, bond and vlan."
    if name not in known:
        # Each release of cloud-init has new keys, so only a near miss counts as a mistake.
        close = difflib.get_close_matches(name.lower().replace("-", "_"), known, 1, cutoff=0.88)
        return f"cloud-init has no {name[:60]}. Is it {close[0]}?" if close else None
    if value is None or name in _OF_ANY_SHAPE:
        return None
    types, told = _SHAPES[name]
    if not isinstance(value, types):
        return f"{name} must be {told}."
    for number, item in enumerate(value if isinstance(value, list) else (), 1):
        if name in ("runcmd", "bootcmd") and not isinstance(item, str | list | None):
            return f"Item {number} of {name} is no command. Put it in quotation marks."
        if name == "write_files" and not (isinstance(item, dict) and item.get("path")):
            return f"Item {number} of write_files has no path."
        if name == "ssh_authorized_keys" and not isinstance(item, str):
            return f"Item {number} of ssh_authorized_keys must be text."
    return None
