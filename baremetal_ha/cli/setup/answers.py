"""What `setup` needs to know: from flags, else from its last run, else by asking."""

import argparse
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from ipaddress import IPv4Address, IPv4Interface
from typing import Final, TypeVar

from baremetal_ha.cli.installation import ANSWERS
from baremetal_ha.cli.output import complain
from baremetal_ha.cli.setup.accounts import user_name
from baremetal_ha.cli.setup.network import Link, name_servers
from baremetal_ha.model.errors import Invalid

DHCP_MODES: Final = {
    "none": "start no DHCP; servers boot by virtual media, and get addresses as they do today",
    "proxy": "boot servers over the network, beside the DHCP server that gives them addresses",
    "server": "boot servers over the network, and give them addresses",
}
T = TypeVar("T")


@dataclass(frozen=True)
class Answers:
    address: str = ""
    admin: str = "admin"
    dhcp: str = "none"
    dhcp_range: str = ""
    gateway: str = ""
    dns: list[str] = field(default_factory=list)
    name: list[str] = field(default_factory=list)

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2) + "\n"


def settle(
    args: argparse.Namespace, saved: str, links: Sequence[Link], *, ask: bool
) -> tuple[Answers, Link]:
    """A later run asks only for what it cannot do without."""
    given = {each.name: value for each in fields(Answers) if (value := vars(args)[each.name])}
    answers = replace(_remembered(saved), **given)
    first = ask and not saved
    if not answers.address:
        answers = replace(answers, address=_choose_address(links, ask=ask))
    link = find_link(answers.address, links, must_exist=not args.root)
    if first and "dhcp" not in given:
        print(*(f"  {mode:8}{meaning}" for mode, meaning in DHCP_MODES.items()), sep="\n")
        answers = replace(answers, dhcp=_ask("DHCP", "none", _mode))
    if answers.dhcp != "none" and link.address.is_loopback:
        raise Invalid("DHCP needs an --address on the servers' network, not a loopback one.")
    if answers.dhcp == "server":
        answers = _complete_server(answers, link, ask=ask)
    elif stray := [name for name in ("dhcp_range", "gateway", "dns") if name in given]:
        raise Invalid(f"--{stray[0].replace('_', '-')} needs --dhcp server.")
    user_name(answers.admin)
    for name in answers.name:
        if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9.-]{0,251}[A-Za-z0-9])?", name):
            raise Invalid(f"--name {name!r} is neither a host name nor an IPv4 address.")
    return replace(answers, address=str(link.address)), link


def _remembered(saved: str) -> Answers:
    try:
        return Answers(**json.loads(saved or "{}"))
    except (ValueError, TypeError):
        raise Invalid(f"{ANSWERS} is damaged. Remove it, and give the flags again.") from None


def find_link(text: str, links: Sequence[Link], *, must_exist: bool = True) -> Link:
    """By its address, or by its interface's name."""
    for link in links:
        if text.partition("/")[0].strip() in (link.name, str(link.address.ip)):
            return link
    if not must_exist:
        try:
            return Link("eth0", IPv4Interface(text))
        except ValueError:
            pass
    raise Invalid(f"This machine has no IPv4 address {text!r}. Give --address: {_listed(links)}.")


def _listed(links: Sequence[Link]) -> str:
    return ", ".join(f"{link.address.ip} ({link.name})" for link in links)


def _choose_address(links: Sequence[Link], *, ask: bool) -> str:
    outer = [link for link in links if not link.address.is_loopback]
    if ask and links:
        print(f"This machine has {_listed(links)}.")
        question = "The address at which servers and their BMCs reach it"
        link = _ask(question, str(links[0].address.ip), lambda text: find_link(text, links))
        return str(link.address)
    if len(outer) != 1:
        raise Invalid(f"Give the --address at which servers reach this machine: {_listed(links)}.")
    return str(outer[0].address)


def _mode(text: str) -> str:
    if text.lower() not in DHCP_MODES:
        raise Invalid(f"Answer {', '.join(DHCP_MODES)}.")
    return text.lower()


def _complete_server(answers: Answers, link: Link, *, ask: bool) -> Answers:
    gateway = _host(answers.gateway, link, "--gateway") if answers.gateway else link.gateway

    def checked(text: str) -> str:
        return _range(text, link, gateway)

    if answers.dhcp_range:
        span = checked(answers.dhcp_range)
    elif ask:
        span = _ask(f"The addresses of {link.address.network} to give out, FIRST-LAST", "", checked)
    else:
        raise Invalid("--dhcp server needs --dhcp-range FIRST-LAST.")
    dns = [str(_address(each, "--dns")) for given in answers.dns for each in given.split(",")]
    return replace(answers, dhcp_range=span, dns=dns)


def offered_name_servers(answers: Answers) -> list[str]:
    return answers.dns or name_servers()


def _address(text: str, what: str) -> IPv4Address:
    try:
        return IPv4Address(text.strip())
    except ValueError:
        raise Invalid(f"{what}: {text.strip()!r} is not an IPv4 address.") from None


def _host(text: str, link: Link, what: str) -> IPv4Address:
    address, network = _address(text, what), link.address.network
    if address not in network or address in (network.network_address, network.broadcast_address):
        raise Invalid(f"{what}: {address} is not a host's address in {network}.")
    return address


def _range(text: str, link: Link, gateway: IPv4Address | None) -> str:
    ends = re.split(r"\s*[-,\u2013]\s*|\s+", text.strip())
    if len(ends) != 2:
        raise Invalid(f"--dhcp-range: {text!r} is not FIRST-LAST.")
    if ends[1].isdecimal():
        ends[1] = f"{ends[0].rpartition('.')[0]}.{ends[1]}"
    first, last = (_host(end, link, "--dhcp-range") for end in ends)
    if first > last:
        raise Invalid(f"--dhcp-range: {first} comes after {last}.")
    for taken, whose in ((link.address.ip, "this machine's"), (gateway, "the gateway's")):
        if taken and first <= taken <= last:
            raise Invalid(f"--dhcp-range holds {taken}, which is {whose} address.")
    return f"{first}-{last}"


def _ask(question: str, default: str, understand: Callable[[str], T]) -> T:
    while True:
        try:
            return understand(
                input(f"{question}{default and f' [{default}]'}: ").strip() or default
            )
        except Invalid as error:
            complain(error)
