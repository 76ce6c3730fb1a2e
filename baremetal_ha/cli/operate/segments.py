"""baremetal-ha segment ..."""

import argparse
from functools import partial
from typing import Final

from baremetal_ha.cli.exits import BAD_NEWS
from baremetal_ha.cli.operate import job_batches
from baremetal_ha.cli.operate.context import Context, Group
from baremetal_ha.cli.output import harmless
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.part_health import HardwareResponse
from baremetal_ha.model.power import Power
from baremetal_ha.model.segment import Maintenance

SEGMENT: Final = "the segment's name or UUID"
SWITCHES: Final = {
    "observe": "record what would be done, and do nothing",
    "fence_on_silence": "fence a silent host that no monitor reports",
    "require_confirmation": "evacuate a host with no link only on an operator's word",
    "auto_release": "return a recovered host to service",
    "rebuild": "rebuild a server whose disk no other host sees, which loses the data on it",
    "shared_storage": "vouch that the hosts share their instance storage",
}
NUMBERS: Final = {
    "max_down_percent": "the brake: fence no running host once this share is down",
    "flap_limit": "most failures of a host that are released automatically",
    "survive_failures": "raise an alarm unless so many hosts could fail together; 0 for none",
}
RESPONSES: Final = {
    "on_hardware_warning": "what follows, beside the alarm, when a host's part has a warning",
    "on_hardware_critical": "what follows, beside the alarm, when a host's part is critical",
}
INHERITED: Final = ("fence-on-silence", "max-down-percent")


def declare(group: Group) -> None:
    group.add("show", _show, "Show a segment's settings.", segment=SEGMENT)
    setter = group.add("set", _set, "Change a segment's settings.", segment=SEGMENT)
    for name, meaning in SWITCHES.items():
        setter.add_argument(_flag(name), action=argparse.BooleanOptionalAction, help=meaning)
    for name, meaning in NUMBERS.items():
        setter.add_argument(_flag(name), type=int, metavar="N", help=meaning)
    for name, meaning in RESPONSES.items():
        setter.add_argument(_flag(name), choices=list(map(str, HardwareResponse)), help=meaning)
    setter.add_argument(
        "--inherit",
        choices=INHERITED,
        action="append",
        default=[],
        help="leave a setting to the service's configuration",
    )
    pause, resume = (partial(_change, {"paused": paused}) for paused in (True, False))
    group.add("pause", pause, "Make the segment's recoveries wait.", segment=SEGMENT)
    group.add("resume", resume, "Let the segment's recoveries go on.", segment=SEGMENT)
    summary = "Power on the segment's hosts that are off, a few at a time."
    starter = group.add("start", _start, summary, segment=SEGMENT)
    meaning = "also those that a person has disabled or put on maintenance"
    starter.add_argument("--force", action="store_true", help=meaning)
    job_batches.add_arguments(starter)
    summary = f"Tell which host failures would fit. Exits {BAD_NEWS} if one would not."
    group.add("capacity", _capacity, summary, segment=SEGMENT)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _show(run: Context) -> None:
    run.out.record(run.api.get("segments", run.args.segment, "settings")["settings"])


def _set(run: Context) -> None:
    given = {name: getattr(run.args, name) for name in (*SWITCHES, *NUMBERS, *RESPONSES)}
    settings = {name: value for name, value in given.items() if value is not None}
    for name in (name.replace("-", "_") for name in run.args.inherit):
        if settings.get(name) is not None:
            raise Invalid(f"Either set {_flag(name)} or inherit it, not both.")
        settings[name] = None
    if not settings:
        raise Invalid("Name a setting to change. --help lists them.")
    _change(settings, run)


def _change(settings: JsonObject, run: Context) -> None:
    path, body = ("segments", run.args.segment, "settings"), {"settings": settings}
    run.out.record(run.api.call("PUT", *path, body=body)["settings"])


def _start(run: Context) -> int:
    hosts = run.api.every("hosts", segment=run.args.segment, sort_key="name", sort_dir="asc")
    # A host whose BMC does not answer may be off too, so the table has to name it.
    off = [
        host
        for host in hosts
        if host["power"] == Power.OFF or (host["down_since"] and not host["power"])
    ]
    set_aside = {
        host["name"]: f"It has failed. Run `baremetal-ha host release {host['name']}`."
        if host["maintenance_cause"] == Maintenance.FAILURE
        else "It is on maintenance. --force starts it all the same."
        for host in off
        if host["maintenance_cause"] == Maintenance.FAILURE
        or (host["on_maintenance"] and not host["maintenance_cause"] and not run.args.force)
    }
    return job_batches.run_on(
        run, [host["name"] for host in off], "power_on", set_aside, {"force": run.args.force}
    )


def _capacity(run: Context) -> int:
    capacity = run.api.get("segments", run.args.segment, "capacity")["capacity"]
    if run.out.as_json:
        run.out.json(capacity)
    else:
        hosts = [
            host | {"to": ", ".join(f"{n} to {name}" for name, n in host["destinations"].items())}
            for host in capacity["hosts"]
        ]
        columns = {"host": "If this fails", "servers": "Servers", "fits": "Fits", "to": "Moves"}
        run.out.records(hosts, columns)
        stranded = [server | {"host": h["host"]} for h in hosts for server in h["stranded"]]
        if stranded:
            columns = {"host": "Host", "id": "Stranded server", "name": "Name", "reason": "Reason"}
            run.out.records(stranded, columns)
        room = capacity["room"]
        if wanted := room["survive_failures"]:
            has = "no room" if room["shortfall"] else "room"
            verdict = f"There is {has} for {wanted} host failure{'s' * (wanted > 1)}."
            print(harmless(f"{verdict} {room['shortfall'] or ''}".strip()))
    return 0 if capacity["fits"] else BAD_NEWS
