"""`bmc check`: what will and will not work on a machine, found by reading only."""

import argparse
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any, Final

from baremetal_ha import conf as options
from baremetal_ha.api.bulk.enroll import probes
from baremetal_ha.api.bulk.enroll.addresses import one_address
from baremetal_ha.api.bulk.enroll.machines import Reader
from baremetal_ha.cli.bmc import recording
from baremetal_ha.cli.bmc.features import Feature, Report, ipmi_report, redfish_report
from baremetal_ha.cli.enroll import logins
from baremetal_ha.cli.exits import BAD_NEWS
from baremetal_ha.cli.output import Output, harmless, table
from baremetal_ha.drivers.redfish.access import node_access
from baremetal_ha.model.errors import BmcError, Invalid
from baremetal_ha.model.node import Node

UNREAD_SHOWN: Final = 10
_WORKS: Final = {True: "yes", False: "no", None: "unknown"}


def declare(commands: Any) -> None:
    parser = commands.add_parser(
        "check",
        help="say what will and will not work on a machine, by reading only",
        description="Ask a BMC what it offers, and say what will and will not work on its "
        "machine. Nothing is changed, and no service is needed. The exit status is 3 if the "
        "machine cannot be powered or told what to boot.",
    )
    add = parser.add_argument
    add("address", metavar="ADDRESS", help="the BMC's, with http:// or ipmi:// if it is not HTTPS")
    logins.add_login_options(parser)
    add("--json", action="store_true", help="print JSON")
    add(
        "--record",
        type=Path,
        metavar="FILE",
        help="save its Redfish tree, with serials, addresses and secrets replaced, for a bug "
        "report; a name that ends in .xz is compressed",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    conf, login = options.load(), logins.Logins(args)
    if args.record:
        recording.check_free(args.record)
    found = probes.probe(one_address(args.address), conf, login.verify)
    if found.untrusted:
        raise BmcError(
            f"The certificate of {found.name} is not trusted. Name its CA with --bmc-ca, or give "
            "--insecure-bmc."
        )
    if found.driver is None:
        silent = f"No BMC answers there over Redfish or IPMI. {found.hint}"
        raise BmcError(f"{found.name}: {found.problem or silent}")
    if args.record and found.driver != "redfish":
        raise Invalid(f"{found.name} answers only IPMI, which has no tree to record.")
    if not args.username:
        raise Invalid(f"{found.name} is a BMC. Give --username to log in to it.")
    info = login.completed(found.driver, found.info or {})
    node = Node(name=found.name, driver=found.driver, driver_info=info)
    with closing(Reader(conf)) as reader:
        if found.driver != "redfish":
            return _show(args, [ipmi_report(reader, node)])
        access = node_access(node, conf)
        with reader.connect(access) as bmc:
            bmc.read(f"{access.service.root}/Systems")  # A refused login shows here, and only once.
            if args.record:
                # First, because a report is wanted most of a BMC on which the check breaks.
                recording.save(args.record, bmc, access.service)
            with bmc.tolerant():
                systems = [bmc.system()] if access.path else bmc.hosts()
            if not systems:
                raise BmcError(f"BMC {bmc.name} lists no system that can be read.")
            return _show(args, [redfish_report(bmc, system) for system in systems])


def _show(args: argparse.Namespace, reports: list[Report]) -> int:
    if args.json:
        Output(as_json=True).json({"systems": [asdict(report) for report in reports]})
    for report in () if args.json else reports:
        print(harmless(f"{report.machine}, at {report.system}. Use the driver {report.driver}."))
        print(table(["Feature", "Works", "Detail"], map(_row, report.features)))
        if report.unread:
            print(f"Resources that the BMC links to, and does not give: {len(report.unread)}")
        for path, why in list(report.unread.items())[:UNREAD_SHOWN]:
            print(harmless(f"  {path}: {why}"))
    if not args.json:
        print("Nothing was changed, so a yes means that the BMC offers it, not that it was tried.")
    broken = (f.essential and f.works is False for each in reports for f in each.features)
    return BAD_NEWS if any(broken) else 0


def _row(feature: Feature) -> list[str]:
    return [feature.name, _WORKS[feature.works], harmless(feature.detail)]
