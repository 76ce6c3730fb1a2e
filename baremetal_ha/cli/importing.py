"""The `import` command."""

import argparse
from collections.abc import Sequence
from typing import Final

from oslo_config import cfg

from baremetal_ha.cli import installation, wiring
from baremetal_ha.cli.exits import BAD_NEWS
from baremetal_ha.cli.output import Output, harmless, table
from baremetal_ha.cli.progress import ProgressLines
from baremetal_ha.cli.service_commands import add_config_option
from baremetal_ha.cluster.bus import DirectBus
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.conf import read_files
from baremetal_ha.db.database import Database
from baremetal_ha.importer.mirror import Choices
from baremetal_ha.importer.report import Outcome, Report
from baremetal_ha.importer.run import Import
from baremetal_ha.model.errors import ConfigurationError

NAMES_SHOWN: Final = 20


def main(argv: list[str]) -> int:
    parser = _parser()
    args = parser.parse_args(argv[1:])
    if not (args.ironic or args.masakari):
        parser.error("give --ironic, --masakari or both")
    sources = [_database_of(given) if given else None for given in (args.ironic, args.masakari)]
    conf = wiring.load_config(files := installation.config_files(args.config_file))
    db = Database(conf)
    try:
        runtime = Runtime(conf, db, db.clock, DirectBus())
        choices = Choices(overwrite=args.overwrite, prune=args.prune)
        with installation.on_behalf_of_service(files), installation.signed_by_login():
            report = Import(runtime, choices, ProgressLines(), args.dry_run).run(*sources)
    finally:
        db.close()
    if args.json:
        Output(as_json=True).json(vars(report) | {"dry_run": args.dry_run})
    else:
        _show(report, dry_run=args.dry_run)
    return BAD_NEWS if report.left_out else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="baremetal-ha import",
        description="Copy the records of Ironic and Masakari into the database that --config-file "
        "names. Their databases are only read, and no BMC is touched.",
    )
    for service in ("ironic", "masakari"):
        parser.add_argument(
            f"--{service}",
            action="append",
            metavar="PATH",
            help=f"{service}.conf, for its [database] connection; repeatable, and later files win",
        )
    add_config_option(parser)
    for flag, meaning in {
        "--dry-run": "report what would happen, and store nothing",
        "--overwrite": "take the source's record even where ours was changed since the last import",
        "--prune": "delete what an earlier import brought and the source no longer has",
        "--json": "print JSON, with the name of every record",
    }.items():
        parser.add_argument(flag, action="store_true", help=meaning)
    return parser


def _database_of(files: Sequence[str]) -> str:
    """Only this option is read, so nothing else in the files can be in the way."""
    conf = cfg.ConfigOpts()
    # Unset, it is a directory that only the other service knows.
    conf.register_opt(cfg.StrOpt("state_path", default="$pybasedir"))
    conf.register_opt(cfg.StrOpt("connection", secret=True), group="database")
    read_files(conf, files)
    try:
        connection: str | None = conf.database.connection
    except cfg.Error:
        raise ConfigurationError(
            "[database] connection has a $ that names no option which these files set."
        ) from None
    if not connection:
        raise ConfigurationError(f"{' and '.join(files)} must set [database] connection.")
    return connection


def _show(report: Report, *, dry_run: bool) -> None:
    rows = ([noun, *(str(counts[o]) for o in Outcome)] for noun, counts in report.counts.items())
    print(table(["Record", *(outcome.capitalize() for outcome in Outcome)], rows))
    for heading, entries in (("Left out", report.left_out), ("Note", report.notes)):
        for reason, names in entries.items():
            more = len(names) - NAMES_SHOWN
            rest = f", and {more} more that --json lists" if more > 0 else ""
            print(f"\n{heading}: {harmless(', '.join(names[:NAMES_SHOWN]))}{rest}")
            print(f"  {harmless(reason)}")
    if dry_run:
        print("\nThis was a dry run: nothing was stored.")
