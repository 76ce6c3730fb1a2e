"""Checks of this service itself: its configuration, storage, members, webhook and clock."""

import os
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Final

from baremetal_ha.cli import wiring
from baremetal_ha.cli.doctor.examination import Examination, Finding, Result, Skip
from baremetal_ha.cli.doctor.health import finding
from baremetal_ha.cluster.ring import RingCache
from baremetal_ha.conf import unknown_options
from baremetal_ha.db.admin import encryption, key_choice, schema
from baremetal_ha.db.database import DatabaseUnavailable, Tx, server_time
from baremetal_ha.db.keys import NO_KEY
from baremetal_ha.db.queries import alarms
from baremetal_ha.db.queries.alarms import SITE, key
from baremetal_ha.db.queries.recovery import ALARMS
from baremetal_ha.model.alarm import AlarmKind
from baremetal_ha.model.errors import Error
from baremetal_ha.model.explanation import counted
from baremetal_ha.model.health import Part
from baremetal_ha.model.member import Role
from baremetal_ha.recovery.reporting.health import DISK, assess

# An HTTP Date has whole seconds.
SKEW_WARNING: Final = timedelta(seconds=3)
SKEW_FAILURE: Final = timedelta(seconds=60)


def configuration(exam: Examination) -> Iterator[Finding]:
    conf, sound = exam.runtime.conf, []
    for name in exam.services:
        try:
            # Each service checks its settings as it is built, and touches nothing until it starts.
            wiring.build_service(name, exam.runtime)
        except Error as error:
            yield Finding(Result.FAILED, str(error), name)
        else:
            sound.append(name)
    if sound:
        source = ", ".join(conf.config_file) or "The defaults"
        yield Finding(Result.OK, f"{source}: good for {', '.join(sound)}.")
    for option in unknown_options(conf):
        yield Finding(Result.WARNING, f"{option} is not an option, and is ignored.")
    if not is_writable(conf.state_path):
        yield Finding(Result.FAILED, f"This user cannot write to state_path, {conf.state_path}.")


def is_writable(directory: str) -> bool:
    """Or could be created."""
    path = Path(directory).absolute()
    nearest = next(each for each in (path, *path.parents) if os.path.exists(each))
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)


def disk(exam: Examination) -> Iterator[Finding]:
    if not exam.disks:
        raise Skip(f"There is no {exam.runtime.conf.state_path} yet.")
    for each in exam.disks:
        result = Result.FAILED if each.full else Result.WARNING if each.is_low() else Result.OK
        yield Finding(result, each.describe())


def database(exam: Examination) -> Iterator[Finding]:
    if exam.missing_database:
        advice = "`baremetal-ha serve` creates it. If a service runs, give its --config-file."
        yield Finding(Result.WARNING, f"There is no {exam.missing_database}. {advice}")
        return
    db = exam.runtime.db
    url = db.engine.url
    where = f"{url.database} on {url.host}" if url.host else str(url.database)
    if any(each.full and each.holds_database for each in exam.disks):
        yield Finding(Result.FAILED, "It can store nothing, because its disk is full.", where)
        return
    try:
        schema.check(db)
    except DatabaseUnavailable as error:
        cause = getattr(error.__cause__, "orig", None)
        reason = f" {cause.args[-1]}." if cause and cause.args else ""
        yield Finding(Result.FAILED, f"{error}{reason}", where)
        return
    encryption.require_keys(db)
    exam.database_works = True
    if db.engine.dialect.name != "sqlite":
        exam.clocks["the database"] = db.read(lambda tx: server_time(tx.sql) - datetime.now(UTC))
    yield Finding(Result.OK, "It answers, and its schema fits this release.", where)


def keys(exam: Examination) -> Iterator[Finding]:
    exam.require_database()
    db = exam.runtime.db
    choice, counts = db.read(key_choice.chosen), encryption.usage(db)
    for name in encryption.keys_needed(db):
        db.keyring.require(name)
    if choice == NO_KEY:
        yield Finding(Result.WARNING, "An operator has chosen to store passwords as plain text.")
    elif choice is None:
        alarm = db.read(lambda tx: ALARMS.find(tx, open_key=key(AlarmKind.UNENCRYPTED, SITE)))
        if alarm is None:
            raise Skip("No service has chosen a key yet.")
        yield Finding(Result.WARNING, alarm.message)
    elif counts[NO_KEY]:
        plain = f"{counted(counts[NO_KEY], 'value')} in plain text"
        yield Finding(
            Result.WARNING, f"The database holds {plain}. Run `baremetal-ha db key use {choice}`."
        )
    else:
        yield Finding(Result.OK, f"Passwords are encrypted. Keep a copy of {db.keyring.path}.")


def members(exam: Examination) -> Iterator[Finding]:
    exam.require_database()

    def look(tx: Tx) -> Iterator[Finding]:
        rings = {role: RingCache(exam.runtime, role).ring(tx) for role in Role}
        for role, ring in rings.items():
            if names := ", ".join(sorted(member.name for member in ring.members)):
                yield Finding(Result.OK, f"Running: {names}.", role)
            elif role is Role.NETWORKING and "networking" in exam.services:
                yield Finding(
                    Result.FAILED, "None is running, so no switch port is configured.", role
                )
        problems = assess(tx, exam.runtime.conf, [Part.SERVICES]).problems
        roles = {f"{role}s": role.value for role in Role}
        for problem in (each for each in problems if each.kind != DISK):
            yield replace(finding(problem), subject=roles.get(problem.subject, problem.subject))

    yield from exam.runtime.db.read(lambda tx: list(look(tx)))


def webhook(exam: Examination) -> Iterator[Finding]:
    if not exam.runtime.conf.alarm_webhook.url:
        raise Skip("[alarm_webhook] url is not set.")
    exam.require_database()

    def look(tx: Tx) -> Finding:
        hook = alarms.webhook(tx)
        if hook and hook.last_error:
            waiting = counted(len(alarms.unannounced(tx, hook)), "event")
            return Finding(Result.FAILED, f"{hook.last_error} Not delivered: {waiting}.")
        for role in (Role.CONDUCTOR, Role.ENGINE):
            for member in RingCache(exam.runtime, role).ring(tx).members:
                if hook and hook.owner == member.session:
                    text = f"The {role} {member.name} sends the alarms. No test message is sent."
                    return Finding(Result.OK, text)
        return Finding(Result.FAILED, "No running conductor or engine has it in its configuration.")

    yield exam.runtime.db.read(look)


def clock(exam: Examination) -> Iterator[Finding]:
    if not exam.clocks:
        raise Skip("There is no database server, Keystone or Nova to compare it with.")
    for peer, ahead in exam.clocks.items():
        if abs(ahead) < SKEW_WARNING:
            yield Finding(Result.OK, f"It is within {SKEW_WARNING.seconds} s of {peer}.")
            continue
        side = "behind" if ahead > timedelta() else "ahead of"
        yield Finding(
            Result.WARNING if abs(ahead) < SKEW_FAILURE else Result.FAILED,
            f"It is {abs(ahead).total_seconds():.0f} s {side} {peer}. Check NTP on both hosts.",
        )
