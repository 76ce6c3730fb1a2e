"""Runs the demo, and reports its outcome."""

import argparse
import shlex
import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Final

from baremetal_ha.cli.demo.control_server import ControlServer
from baremetal_ha.cli.demo.controls import Controls
from baremetal_ha.cli.demo.stage import DemoFailed, Stage
from baremetal_ha.cli.demo.story import SEGMENT, VICTIM, Story
from baremetal_ha.model.errors import Error

LOG_LINES: Final = 30
INTRODUCTION: Final = """\
Real:       the service (`baremetal-ha serve`, on SQLite), driven through its public APIs.
Simulated:  three servers with their Redfish and IPMI BMCs, boot loader, ramdisk agent and disk;
            Keystone, Nova and Placement. They speak the real protocols, on loopback, but no VM
            runs and the times say nothing about real hardware."""
KEPT: Final = f"""
Everything keeps running until you press Ctrl-C. Cut a host's power or kill a conductor, and watch:

  {{dashboard}}

Or, in another terminal:

  . {{openrc}}
  baremetal-ha recovery timeline {VICTIM}
  baremetal-ha host drain compute-2
  baremetal-ha segment capacity {SEGMENT}
  openstack baremetal node list         # pip install python-openstackclient python-ironicclient
  openstack notification list           # pip install python-masakariclient
  openstack server list --all-projects -n

The service's log is {{log}}."""


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="baremetal-ha demo",
        description="Deploy servers, recover a dead host and drain another, on a simulated rack.",
    )
    parser.add_argument(
        "--keep",
        action="store_true",
        help="then leave it running, with its dashboard, until Ctrl-C",
    )
    args = parser.parse_args(argv[1:])
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    print(INTRODUCTION, "Starting the service...", sep="\n\n", flush=True)
    with ExitStack() as cleanup:
        home = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="baremetal-ha-demo-")))
        try:
            started = time.monotonic()
            server = ControlServer(cleanup) if args.keep else None
            stage = Stage(home, cleanup, server.url if server else None)
            if server:
                print(f"Watch it at {stage.dashboard_url}", flush=True)
            _play(Story(stage, started))
            print(f"\nThe demo passed in {time.monotonic() - started:.0f} s.", flush=True)
            if server:
                server.controls = Controls(stage)
                _keep(stage, home / "openrc")
        except Error as error:
            _show_log(home / "service.log")
            print(f"\nThe demo failed. {error}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            return 130
        except BrokenPipeError:
            return 141
    return 0


def _play(story: Story) -> None:
    story.play()
    verdicts = story.verdicts()
    print("\nCheck the outcome against the simulated hardware and Nova")
    for claim, holds in verdicts.items():
        print(f"  {'ok' if holds else 'FAILED':>7}  {claim}")
    if not all(verdicts.values()):
        raise DemoFailed("A check does not hold.")


def _show_log(log: Path) -> None:
    lines = log.read_text(errors="replace").splitlines()
    news = [line for line in lines if not (" GET " in line and ": 200 " in line)]
    print("\nThe service's log ends with:", *news[-LOG_LINES:], sep="\n  ", file=sys.stderr)


def _keep(stage: Stage, openrc: Path) -> None:
    # Whatever the shell held for a real cloud must not mix with these.
    lines = ["unset $(env | sed -n 's/^\\(OS_[A-Z_0-9]*\\)=.*/\\1/p') OS_CLOUD"]
    lines += [f"export OS_{k.upper()}={shlex.quote(v)}" for k, v in stage.credentials.items()]
    openrc.write_text("\n".join(lines) + "\n")
    try:
        print(
            KEPT.format(
                openrc=shlex.quote(str(openrc)), log=stage.log, dashboard=stage.dashboard_url
            ),
            flush=True,
        )
        while True:
            time.sleep(1)
            stage.check_service()
    except KeyboardInterrupt:
        print("\nStopping.")
