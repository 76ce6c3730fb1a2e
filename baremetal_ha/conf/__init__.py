"""Options. Each module here is one area, and its OPTIONS lists them by group."""

import importlib
import os
import pkgutil
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from string import Template
from typing import Final

from keystoneauth1 import exceptions, loading
from oslo_config import cfg, iniparser

from baremetal_ha.model.errors import ConfigurationError

Config = cfg.ConfigOpts

# Libraries register these groups' options only in the services that use them.
_LIBRARY_GROUPS: Final = ("keystone_authtoken", "oslo_")
_MESSAGING_OPTIONS: Final = ("control_exchange", "executor_thread_pool_size", "rpc_conn_pool_size")
# Values that only Ironic or Masakari has, by group and option, and what serves in their place.
_STAND_INS: Final = {
    ("agent", "image_download_source"): {"swift": "local"},
    ("DEFAULT", "auth_strategy"): {"noauth2": "noauth"},
}


def _parse_as_utf8(parser: cfg.ConfigParser) -> None:
    with open(parser.filename, encoding="utf-8-sig") as lines:
        iniparser.BaseParser.parse(parser, lines.readlines())


# oslo.config reads in the locale's encoding, and has no setting for it. Windows editors begin a
# file with a byte-order mark, which it would take for part of the first line.
cfg.ConfigParser.parse = _parse_as_utf8  # type: ignore[method-assign,assignment]


def list_options() -> list[tuple[str, list[cfg.Opt]]]:
    groups: defaultdict[str, list[cfg.Opt]] = defaultdict(list)
    for found in pkgutil.iter_modules(__path__, f"{__name__}."):
        for group, options in importlib.import_module(found.name).OPTIONS.items():
            groups[group].extend(options)
    return sorted(groups.items())


def load(config_files: Sequence[str] = (), conf: Config | None = None) -> Config:
    """Read the files, of which later ones win, and check every value now rather than at use."""
    conf = cfg.ConfigOpts() if conf is None else conf
    groups = list_options()
    for group, options in groups:
        conf.register_opts(options, group=None if group == "DEFAULT" else group)
    read_files(conf, config_files)
    _refuse_stray_dollars(conf)
    if any(name.lower() == "keystone_authtoken" and given for name, given in written_values(conf)):
        # Upstream's default, which its files rely on. Behind a proxy, ours would let anybody in.
        conf.set_default("auth_strategy", "keystone")
    for group, name, _, ours in stand_ins(conf):
        conf.set_override(name, ours, None if group == "DEFAULT" else group)
    try:
        for group, options in groups:
            section = conf if group == "DEFAULT" else conf[group]
            for option in options:
                section[option.dest]
    except cfg.Error as error:
        plain = re.sub(r"from LocationInfo\(.*?detail='(.*?)'\)", r"in \1", str(error))
        raise ConfigurationError(plain) from error
    if conf.state_path.startswith("~"):
        conf.set_override("state_path", os.path.expanduser(conf.state_path))
    return conf


def read_files(conf: Config, config_files: Sequence[str]) -> None:
    try:
        conf(
            [f"--config-file={path}" for path in config_files],
            project="baremetal-ha",
            default_config_files=[],
            default_config_dirs=[],
        )
    except cfg.ConfigFileParseError as error:
        # The message ends with the whole line, which may hold a password.
        raise ConfigurationError(re.sub(r""": ['"].*""", ".", error.msg or "")) from None
    except cfg.Error as error:
        raise ConfigurationError(str(error)) from error
    except OSError as error:
        raise ConfigurationError(f"Cannot read {error.filename}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ConfigurationError(f"Save {' and '.join(config_files)} as UTF-8.") from None


def written_values(conf: Config) -> Iterator[tuple[str, dict[str, list[str]]]]:
    """Each section of each file, as it was typed."""
    for path in conf.config_file:
        sections: dict[str, dict[str, list[str]]] = {}
        cfg.ConfigParser(str(Path(path).expanduser()), sections).parse()
        yield from sections.items()


def stand_ins(conf: Config) -> Iterator[tuple[str, str, str, str]]:
    """The group, name, written value and our value of each option that `load` has replaced."""
    last = {
        (section if section == "DEFAULT" else section.lower(), name): texts[-1]
        for section, values in written_values(conf)
        for name, texts in values.items()
    }
    for (group, name), ours in _STAND_INS.items():
        if (theirs := last.get((group, name))) in ours:
            yield group, name, theirs, ours[theirs]


def is_read(conf: Config, section: str, values: dict[str, list[str]], name: str) -> bool:
    """Whether anything reads this option of a section that has these values."""
    group = section.lower()
    if group.startswith(_LIBRARY_GROUPS):
        return True
    if "auth_type" in values and _is_for_login(values["auth_type"][-1], name):
        return True
    # oslo.config ignores the letter case of every group's name except DEFAULT.
    if group == "default" and section != "DEFAULT":
        return False
    known = conf if group == "default" else getattr(conf, group, ())
    return name in known or (group, name) in _other_names()


def unknown_options(conf: Config) -> Iterator[str]:
    """The options in the configuration files that nothing reads, as `[group] name`."""
    for section, values in written_values(conf):
        ignored = (name for name in values if not is_read(conf, section, values, name))
        yield from (f"[{section}] {name}" for name in ignored)


def _is_for_login(auth_type: str, name: str) -> bool:
    try:
        options = loading.get_auth_plugin_conf_options(auth_type)
    except exceptions.NoMatchingPlugin:
        return True  # Whoever logs in will name that mistake.
    former = [str(old.name) for option in options for old in option.deprecated_opts]
    names = ("auth_type", *former, *(option.name for option in options))
    return name in {each.replace("-", "_") for each in names}


@cache
def _other_names() -> set[tuple[str, str]]:
    return {
        ((old.group or group).lower(), old.name or option.dest)
        for group, options in list_options()
        for option in options
        for old in option.deprecated_opts
    } | {("default", name) for name in _MESSAGING_OPTIONS}


def _refuse_stray_dollars(conf: Config) -> None:
    """oslo.config's own error, at first use, would show the rest of what may be a password."""
    written = list(written_values(conf))
    has_my_ip = any(section == "DEFAULT" and "my_ip" in values for section, values in written)
    for section, values in written:
        known = {*conf, *values, *getattr(conf, section.lower(), ())}
        for name, texts in values.items():
            named = set(Template(" ".join(texts)).get_identifiers())
            if not named or not is_read(conf, section, values, name):
                continue
            if "my_ip" in named and not has_my_ip:
                raise ConfigurationError(f"[{section}] {name} needs [DEFAULT] my_ip to be set.")
            if "pybasedir" in named:
                raise ConfigurationError(
                    f"[{section}] {name} names a path inside $pybasedir, where Ironic or Masakari "
                    "is installed. Remove the line, or give the whole path."
                )
            if not known >= named:
                raise ConfigurationError(
                    f"[{section}] {name} has a $ that names no option. Write it as $$."
                )
