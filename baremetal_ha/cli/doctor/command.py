"""Runs the checks in order, and prints each finding as it comes."""

import argparse
from collections import Counter
from contextlib import suppress

from baremetal_ha.cli import installation
from baremetal_ha.cli.exits import BAD_NEWS
from baremetal_ha.cli.output import Output, labelled
from baremetal_ha.cli.service_commands import SERVICES, add_config_option


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="baremetal-ha doctor",
        description="Try the configuration, database, broker, Keystone, Nova, clock, boot files "
        "and each host's fence, and list what `status` lists. "
        "Run it on a service's host, as its user, with its files; "
        "after `setup`, sudo is enough. "
        f"It powers nothing on or off. Exits {BAD_NEWS} if a check fails.",
    )
    add_config_option(parser)
    parser.add_argument(
        "--service",
        action="append",
        choices=SERVICES,
        help="the files need to suit only this service; repeatable",
    )
    parser.add_argument(
        "--timeout",
        type=_seconds,
        default=20,
        metavar="SECONDS",
        help="how long to wait for each answer (default: 20)",
    )
    parser.add_argument("--strict", action="store_true", help="count a warning as a failure")
    parser.add_argument("--json", action="store_true", help="print JSON")
    return _run(parser.parse_args(argv[1:]))


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 1 <= (seconds := float(text)) <= 3600:
            return seconds
    raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to 3600")


def _run(args: argparse.Namespace) -> int:
    # Imported late, so that --help is quick.
    from baremetal_ha.cli.doctor.checks import examine
    from baremetal_ha.cli.doctor.examination import Result

    files = installation.config_files(args.config_file)
    installation.become_service_user(files)
    findings = []
    for check, finding in examine(files, args.service, args.timeout):
        findings.append({"check": check, **vars(finding)})
        if not args.json:
            word = finding.result.upper() if finding.result is Result.FAILED else finding.result
            subject = f"{finding.subject}: " if finding.subject else ""
            print(labelled(f"{word:9}{check:15}", subject + finding.message), flush=True)
    counts = Counter(finding["result"] for finding in findings)
    if args.json:
        Output(as_json=True).json(findings)
    else:
        print("\n" + ", ".join(f"{result}: {counts[result]}" for result in Result))
    return BAD_NEWS if counts[Result.FAILED] or (args.strict and counts[Result.WARNING]) else 0
