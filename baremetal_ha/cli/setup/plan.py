"""Compares the machine with what the answers call for, and lists the changes, in their order."""

import os
import pwd
import secrets
import socket
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Final
from urllib.parse import urlsplit

from baremetal_ha.cli import programs
from baremetal_ha.cli.installation import ANSWERS, CLOUDS, CONFIG, ETC, NAME
from baremetal_ha.cli.setup import certificate, clouds, configuration, loaders, units
from baremetal_ha.cli.setup.accounts import Accounts
from baremetal_ha.cli.setup.answers import Answers
from baremetal_ha.cli.setup.changes import Change, Tree
from baremetal_ha.cli.setup.configuration import (
    AGENT_TRUST,
    CERTIFICATE,
    DNSMASQ,
    KEY,
    hiding_secrets,
)
from baremetal_ha.cli.setup.network import Link
from baremetal_ha.conf import Config
from baremetal_ha.model.errors import Invalid

_PUBLIC_CAS: Final = Path("/etc/ssl/certs/ca-certificates.crt")
# It stands from the first change until the last, so that a run which broke off is finished.
UNFINISHED: Final = ETC / ".setup-unfinished"


@dataclass(frozen=True)
class Plan:
    changes: list[Change]
    conf: Config
    # An address that the API listens on, and the URL by which users know it.
    host: str
    url: str


def make_plan(tree: Tree, answers: Answers, link: Link, password: str | None) -> Plan:
    old = tree.text(CONFIG)
    _, theirs = configuration.as_read(f"[DEFAULT]\n{configuration.own_part(old)}")
    text = configuration.with_block(old, configuration.service_block(answers, link, theirs))
    conf, _ = configuration.as_read(text)
    everywhere = conf.api.host_ip in ("0.0.0.0", "::")
    listens = str(link.address.ip) if everywhere else conf.api.host_ip
    host = urlsplit(conf.api.public_endpoint or "").hostname or listens

    service = [
        *tree.file(CONFIG, text, 0o640, group=NAME, shown=configuration.block_lines),
        *_certificate(tree, conf, [host, listens, *answers.name]),
        *tree.directory(configuration.TFTP, NAME),
        *_unit(tree, units.SERVICE),
    ]
    dhcp = _dnsmasq(tree, answers, link, conf, listens)
    changes = [
        *tree.file(units.USERS, units.shipped("sysusers.conf")),
        *([] if tree.root else _packages_and_user(answers)),
        *tree.file(ANSWERS, answers.to_json(), why="these answers, for the next run"),
        *_first_admin(tree, conf, host, answers.admin, password),
        *service,
        *dhcp,
        *tree.directory(loaders.IMAGES),
        *tree.link(Path("/usr/local/bin", NAME), units.PROGRAM),
    ]
    if not tree.root:
        broke_off = UNFINISHED.exists()
        changes += loaders.efi_image()
        changes += units.switch_on(units.SERVICE, changed=bool(service) or broke_off)
        if answers.dhcp == "none":
            changes += units.switch_off(units.DHCP)
        else:
            changes += units.switch_on(units.DHCP, changed=bool(dhcp) or broke_off)
    return Plan(changes, conf, listens, _url(conf, host, conf.api.port))


def _url(conf: Config, host: str, port: int) -> str:
    scheme = "https" if conf.api.enable_ssl_api else "http"
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"


def _unit(tree: Tree, name: str) -> list[Change]:
    path = units.FOLDER / name
    return tree.file(path, units.shipped(name), shown=hiding_secrets if tree.read(path) else None)


def _packages_and_user(answers: Answers) -> list[Change]:
    changes = []
    # Unlike dnsmasq, dnsmasq-base starts nothing by itself.
    dhcp = [] if answers.dhcp == "none" else ["dnsmasq-base"]
    if missing := programs.missing_packages([*loaders.PACKAGES, "qemu-utils", *dhcp]):
        install = partial(programs.install_packages, missing)
        changes.append(Change(f"install the packages {' '.join(missing)}", install))
    try:
        pwd.getpwnam(NAME)
    except KeyError:
        add = partial(programs.run, "systemd-sysusers", units.USERS)
        changes.append(Change(f"add the system user {NAME}", add))
    return changes


def _certificate(tree: Tree, conf: Config, names: list[str]) -> list[Change]:
    changes = []
    pem, key = tree.read(Path(conf.api.cert_file).absolute()) or b"", tree.read(KEY) or b""
    if conf.api.cert_file != str(CERTIFICATE):
        if not pem and conf.api.enable_ssl_api:
            raise Invalid(f"There is no {conf.api.cert_file}, which [api] cert_file names.")
    elif not (certificate.is_anothers(pem) or certificate.still_serves(pem, key, names)):
        own = [name for name in [socket.gethostname()] if name.isascii()]
        names = list(dict.fromkeys([*names, *own]))
        pem, key = certificate.self_signed(names)
        changes += tree.file(KEY, key, 0o640, group=NAME)
        changes += tree.file(CERTIFICATE, pem, why=f"a certificate for {', '.join(names)}")
    # The agent has one bundle, for the API and for the image servers that it downloads from.
    trusted = pem + b"\n" + (Tree(None).read(_PUBLIC_CAS) or b"")
    return changes + tree.file(AGENT_TRUST, trusted, why="what agents trust")


def _first_admin(
    tree: Tree, conf: Config, host: str, admin: str, password: str | None
) -> list[Change]:
    if conf.auth_strategy != "http_basic":
        return []
    user_file = Path(conf.http_basic_auth_user_file).absolute()
    group_file = Path(conf.http_basic_auth_group_file or ETC / "roles").absolute()
    accounts = Accounts(user_file, group_file, tree.text(user_file), tree.text(group_file))
    if tree.read(group_file) is None:
        # Until now they could all do everything.
        for name in accounts.hashes:
            accounts = accounts.with_role(name, "admin")
    is_new = admin not in accounts.hashes
    # A user who was removed does not come back with the password that they had.
    known = password or (None if is_new else clouds.password_of(admin, tree.text(CLOUDS)))
    if not (is_new or password or (known and accounts.accepts(admin, known))):
        raise Invalid(
            f"{user_file} has a user {admin}, whose password {CLOUDS} needs and lacks. "
            "Give it with --password-file, or name a new user with --admin."
        )
    known = known or secrets.token_urlsafe(24)
    if not accounts.accepts(admin, known):
        accounts = accounts.with_password(admin, known)
    if is_new or password:
        accounts = accounts.with_role(admin, "admin")
    urls = (_url(conf, host, port) for port in (conf.api.port, conf.masakari_api_listen_port))
    ca = str(AGENT_TRUST) if conf.api.enable_ssl_api else None
    login = clouds.document(admin, known, next(urls), next(urls), ca)
    reader = tree.at(CLOUDS).owner() if tree.read(CLOUDS) else os.environ.get("SUDO_USER")
    why = f"the login of {admin}, for {reader or 'root'} to read"
    if tree.read(CLOUDS) and clouds.password_of(admin, tree.text(CLOUDS)) is None:
        why += "; the password that is in it now is kept nowhere else"
    return [
        *tree.file(CLOUDS, login, 0o600, user=reader, why=why),
        *tree.file(group_file, accounts.group_text, 0o640, group=NAME, shown=str.splitlines),
        *tree.file(user_file, accounts.user_text, 0o640, group=NAME, why=f"{admin}'s password"),
        *tree.link(Path("/etc/openstack/clouds.yaml"), CLOUDS),
    ]


def _dnsmasq(tree: Tree, answers: Answers, link: Link, conf: Config, host: str) -> list[Change]:
    if answers.dhcp == "none":
        return []
    files = str(conf.deploy.http_url or f"http://{host}:{conf.deploy.http_port}/boot").rstrip("/")
    block = configuration.dnsmasq_block(answers, link, conf.pxe.tftp_root, f"{files}/boot.ipxe")
    text = configuration.with_block(tree.text(DNSMASQ), block)
    return [
        *tree.file(DNSMASQ, text, shown=configuration.block_lines),
        *_unit(tree, units.DHCP),
    ]
