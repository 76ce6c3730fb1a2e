"""`baremetal-ha setup`: asks, shows what it will change, changes it, and runs `doctor`."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from baremetal_ha.cli import programs
from baremetal_ha.cli.installation import ANSWERS, CLOUDS, ETC
from baremetal_ha.cli.output import agrees, harmless
from baremetal_ha.cli.setup import network, units
from baremetal_ha.cli.setup.accounts import read_password
from baremetal_ha.cli.setup.answers import DHCP_MODES, Answers, settle
from baremetal_ha.cli.setup.changes import Tree
from baremetal_ha.cli.setup.plan import UNFINISHED, Plan, make_plan
from baremetal_ha.images.ramdisks import current_build
from baremetal_ha.model.errors import Conflict, Error, Invalid


def main(argv: list[str]) -> int:
    args = _parser().parse_args(argv[1:])
    umask = os.umask(0o022)
    try:
        return _run(args)
    except EOFError:
        raise Invalid("There was no answer, and nothing has changed.") from None
    except UnicodeError:
        raise Invalid(f"A file in {ETC} is not UTF-8 text. Save it as that.") from None
    except OSError as error:
        raise Error(f"Cannot use {error.filename or ETC}: {error.strerror}.") from error
    finally:
        os.umask(umask)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="baremetal-ha setup",
        description="Take this Debian machine to a running service. It asks for what the flags "
        "leave open, and shows what it will change before it does. Run it again to change an "
        "answer; it remembers the others. It ends with `doctor`, and exits as that does.",
    )
    add = parser.add_argument
    add("--address", help="the IPv4 address, or interface, at which servers reach this machine")
    add("--name", action="append", help="another name for the certificate; repeatable")
    add("--admin", metavar="USER", help="the first user (default: admin)")
    add(
        "--password-file",
        metavar="PATH",
        help="its password; - is standard input (default: random)",
    )
    modes = ". ".join(f"{mode}: {meaning}" for mode, meaning in DHCP_MODES.items())
    add("--dhcp", type=str.lower, choices=DHCP_MODES, help=f"{modes} (default: none)")
    add("--dhcp-range", metavar="FIRST-LAST", help="the addresses that the DHCP server gives out")
    add("--gateway", metavar="ADDRESS", help="the router that it names (default: this machine's)")
    add("--dns", metavar="ADDRESS", action="append", help="a name server, likewise; repeatable")
    add("--yes", "-y", action="store_true", help="ask nothing")
    add("--dry-run", action="store_true", help="only show what would change")
    add("--root", type=Path, metavar="DIR", help="only write the files, under DIR; run nothing")
    return parser


def _run(args: argparse.Namespace) -> int:
    tree, ask = Tree(args.root), sys.stdin.isatty() and not args.yes
    if not tree.root:
        _require_fit_machine()
    answers, link = settle(args, tree.text(ANSWERS), network.links(), ask=ask)
    password = read_password(args.password_file) if args.password_file else None
    plan = make_plan(tree, answers, link, password)
    _show(plan, link)
    if args.dry_run:
        return 0
    if plan.changes and not args.yes:
        if not ask:
            raise Invalid("Nothing has changed: there is no terminal to ask at. Give --yes.")
        if not agrees("Go on?"):
            raise Invalid("Nothing has changed.")
    if not tree.root:
        _refuse_second_dhcp_server(answers, link)
    _apply(tree, plan)
    if tree.root:
        return 0
    if not units.systemd_runs():
        print("\nsystemd is not running. The service starts at the next boot.")
        return 0
    return _examine(plan)


def _require_fit_machine() -> None:
    if os.geteuid():
        raise Invalid("`setup` needs root. Use sudo.")
    for program in ("apt-get", "systemctl", "ip"):
        if not programs.is_installed(program):
            raise Invalid(f"`setup` needs Debian with systemd and iproute2, and has no {program}.")
    units.require_reachable_program()


def _show(plan: Plan, link: network.Link) -> None:
    print("\nThis will:" if plan.changes else "There is nothing to change.")
    for change in plan.changes:
        print(f"  {change.summary}")
        for line in change.details:
            print(f"      {harmless(line)}")
    if plan.host != str(link.address.ip):
        print(f"Your own [api] host_ip wins: the API listens on {plan.host}.")
    if link.is_leased:
        print(f"{link.address.ip} comes from DHCP. Reserve it, since servers are sent to it.")
    sys.stdout.flush()


def _refuse_second_dhcp_server(answers: Answers, link: network.Link) -> None:
    if answers.dhcp != "server":
        return
    other = network.dhcp_server_on(link)
    if other and not (other == str(link.address.ip) and units.is_running(units.DHCP)):
        raise Conflict(
            f"{other} gives out addresses on {link.name} already, and a second DHCP server would "
            "break that network. Nothing has changed. Use --dhcp proxy, or stop that server."
        )


def _apply(tree: Tree, plan: Plan) -> None:
    if not plan.changes:
        return
    tree.at(ETC).mkdir(parents=True, exist_ok=True)
    tree.at(UNFINISHED).touch()
    for number, change in enumerate(plan.changes, 1):
        print(f"[{number}/{len(plan.changes)}] {change.summary}", flush=True)
        change.make()
    tree.at(UNFINISHED).unlink()


def _examine(plan: Plan) -> int:
    conf = plan.conf
    print("\nWaiting for the service...", flush=True)
    units.wait_for_api(plan.host, conf.api.port)
    status = subprocess.run([units.PROGRAM, "doctor"], check=False).returncode
    print(f"\nThe dashboard is at {plan.url}/dashboard/.")
    if conf.auth_strategy == "http_basic":
        print(f"The admin's password is in {CLOUDS}, where the commands find it.")
    if not (conf.conductor.deploy_ramdisk or current_build(conf, None)):
        print("Next, run: sudo baremetal-ha ramdisk build")
    return status
