"""`recovery-drill` against a real Keystone, Nova and Placement, beside Nova alone."""

import os
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from benchmarks.row import Figure, Row
from benchmarks.stage import TESTBEDS, drill
from tests.peers.testbeds import rig


@contextmanager
def _cloud(stage):
    """BAREMETAL_HA_CLOUD names a running mini-cloud to use. Its servers are deleted."""
    if given := os.environ.get("BAREMETAL_HA_CLOUD"):
        yield Path(given)
        return
    with stage.folder("cloud") as home:
        up = ["up", f"--dir={home}", f"--port={stage.ports(14)}"]
        subprocess.run([sys.executable, TESTBEDS / "mini-cloud", *up], check=True)
        yield home


@cache
def _floor(cloud, servers, *how):
    """The better of two, since the first warms the cloud up. Once a run for each size."""
    words = "--cloud", cloud, "--floor", "--servers", servers, *how
    runs = [drill("recovery-drill", *words, timeout=1200) for _ in range(2)]
    return min(runs, key=lambda run: run["seconds"])


def recover(stage, case, *words, settings=()):
    cloud = stage.shared(_cloud)
    auth = rig.Cloud(cloud).info["auth"]
    token = auth | {"www_authenticate_uri": auth["auth_url"], "interface": "public"}
    settings = (
        "DEFAULT.auth_strategy=keystone",
        *(f"nova.{name}={value}" for name, value in auth.items()),
        *(f"keystone_authtoken.{name}={value}" for name, value in token.items()),
        *settings,
    )
    with stage.folder(case.subject) as home:
        site = stage.site(case.subject, home, *settings)
        site.start("serve")
        rig.wait_for("the service", lambda: "Ready" in (home / "serve.log").read_text())
        urls = "--baremetal", site.url, "--ha", f"http://127.0.0.1:{site.port + 1}"
        words = "--cloud", cloud, *urls, "--servers", case.size, *words
        return drill("recovery-drill", *words, timeout=1200)


def recover_beside_floor(stage, case, *words, settings=()):
    how = [word for word in words if word == "--drain"]
    floor = _floor(stage.shared(_cloud), case.size, *how)
    figures = recover(stage, case, *words, settings=settings)
    return figures | {
        "floor_s": floor["seconds"],
        "times_floor": round(figures["seconds"] / floor["seconds"], 2),
        "over_floor_s": round(figures["seconds"] - floor["seconds"], 1),
        "floor_cloud_cpu_s": floor.get("cloud_cpu_s"),
    }


TIMES = (
    Figure("seconds", "until all servers run elsewhere", "s"),
    Figure("floor_s", "Nova alone, the floor", "s"),
)
CUT = (
    *TIMES,
    Figure("times_floor", "times the floor", limit=1.1),
    Figure("first_evacuate_s", "from the report to the first evacuate call", "s", limit=1),
)


def _over_floor(limit):
    return (*TIMES, Figure("over_floor_s", "over the floor", "s", limit=limit))


def _row(name, title, order, figures, *words, sizes=(30, 3), settings=(), usual=False):
    def measure(stage, case):
        return recover_beside_floor(stage, case, *words, settings=settings)

    return Row(name, title, measure, figures, sizes, needs=_cloud, usual=usual, order=order)


ROWS = (
    _row("cut", "Recover a host that lost power", 50, CUT, usual=True),
    _row("hang", "Recover a frozen host", 52, _over_floor(30), "--fault=hang"),
    # It has no floor: given 100 servers at once, Nova is slower than with a recovery's 32.
    Row(
        "cut-100",
        "Recover a full host that lost power",
        recover,
        (TIMES[0], CUT[-1]),
        sizes=(100,),
        needs=_cloud,
        order=51,
    ),
    _row(
        "cut-unreported", "Notice a loss of power, and recover", 56, _over_floor(20), "--unreported"
    ),
    _row(
        "hang-unreported",
        "Notice a frozen host, and recover",
        58,
        _over_floor(35),
        "--fault=hang",
        "--unreported",
        settings=("host_failure.fence_on_silence=true",),
    ),
    _row(
        "drain",
        "Drain a host",
        59,
        (*TIMES, Figure("times_floor", "times the floor", limit=1.2)),
        "--drain",
    ),
    _row("cut-ipmi", "Recover a host that lost power, over IPMI", 60, CUT, "--bmc=ipmi"),
    _row(
        "hang-ipmi",
        "Recover a frozen host, over IPMI",
        62,
        _over_floor(30),
        "--fault=hang",
        "--bmc=ipmi",
    ),
)
