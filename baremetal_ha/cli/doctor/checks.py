"""The checks, in an order in which each comes after those that it needs."""

import logging
import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Final

from baremetal_ha.cli import wiring
from baremetal_ha.cli.doctor import access, boot, broker, cloud, fences, health, services
from baremetal_ha.cli.doctor.examination import Examination, Finding, Result, Skip
from baremetal_ha.db.admin.disks import state_disks
from baremetal_ha.db.database import missing_file
from baremetal_ha.model.errors import Error

CHECKS: Final[dict[str, Callable[[Examination], Iterator[Finding]]]] = {
    "configuration": services.configuration,
    "disk": services.disk,
    "database": services.database,
    "encryption": services.keys,
    "services": services.members,
    "broker": broker.broker,
    "keystone": cloud.keystone,
    "nova": cloud.nova,
    "clock": services.clock,
    "boot files": boot.boot_files,
    "access": access.access,
    "webhook": services.webhook,
    "fences": fences.fences,
    "health": health.health,
}


def examine(
    config_files: Sequence[str], only: list[str] | None, timeout: float
) -> Iterator[tuple[str, Finding]]:
    with ExitStack() as cleanup:
        # Without a handler, what libraries log would land between the findings.
        logging.getLogger().addHandler(silence := logging.NullHandler())
        cleanup.callback(logging.getLogger().removeHandler, silence)
        try:
            exam = _prepare(config_files, only, timeout, cleanup)
        except Error as error:
            first, *others = CHECKS
            yield first, Finding(Result.FAILED, str(error))
            yield from ((c, Finding(Result.SKIPPED, "It needs the configuration.")) for c in others)
            return
        for name, check in CHECKS.items():
            try:
                for finding in check(exam):
                    yield name, finding
            except Skip as skip:
                yield name, Finding(Result.SKIPPED, str(skip))
            except (Error, OSError) as error:
                yield name, Finding(Result.FAILED, str(error))


def _prepare(
    config_files: Sequence[str], only: list[str] | None, timeout: float, cleanup: ExitStack
) -> Examination:
    conf = wiring.load_config(config_files)
    conf.set_override("timeout", timeout, "database")
    conf.set_override("call_timeout", timeout, "cluster")
    conf.set_override("webserver_connection_timeout", math.ceil(timeout))
    # A look must not leave a database behind, least of all one that belongs to root.
    missing, disks = missing_file(conf), state_disks(conf)
    if missing:
        scratch = cleanup.enter_context(tempfile.TemporaryDirectory())
        conf.set_override("connection", f"sqlite:///{scratch}/stand-in", "database")
    runtime = wiring.build_runtime(conf)
    cleanup.callback(runtime.db.close)
    cleanup.callback(runtime.bus.close)
    names = only or wiring.embedded_services(conf)
    return Examination(runtime, names, timeout, str(missing) if missing else None, disks=disks)
