"""The dashboard's own routes, and its first page in Chromium, on a large fleet."""

import statistics
import time

from baremetal_ha.cli.wiring import load_config
from baremetal_ha.db.database import Database
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.ports import PORTS
from baremetal_ha.model.node import Node
from baremetal_ha.model.port import Port
from benchmarks.row import Figure, Row
from tests.harness.browser import Tab, chromium
from tests.peers.testbeds import rig

TRIES = 9


def _fill(tx, size):
    for n in range(size):
        node = Node(
            driver="fake-hardware",
            name=f"r{n // 40:03}-{n % 40:02}",
            provision_state="deploy failed" if n % 500 == 0 else "enroll",
            description=f"Slot {n % 40} of rack {n // 40}",
            properties={f"key-{k}": "a value of ordinary length" for k in range(20)},
        )
        address = f"52:54:00:00:{n >> 8:02x}:{n & 255:02x}"
        PORTS.insert(tx, Port(node_uuid=NODES.insert(tx, node).uuid, address=address))


def _median_ms(work):
    def once():
        began = time.perf_counter()
        work()
        return 1000 * (time.perf_counter() - began)

    return round(statistics.median(once() for _ in range(TRIES)))


def fleet_page(stage, case):
    with stage.embedded(case.subject) as site, chromium() as browser:
        db = Database(load_config([str(site.home / "serve.conf")]))
        db.write(lambda tx: _fill(tx, case.size))
        db.close()
        tab = Tab(browser, site.url).open()

        def load():
            tab.page.reload()
            tab.page.wait_for_function("() => document.querySelectorAll('td.name').length == 50")

        def get(path):
            return _median_ms(lambda: rig.http("GET", f"{site.url}/v1/{path}"))

        return {
            "page_ms": _median_ms(load),
            "summary_ms": get("fleet"),
            "urgent_ms": get("fleet/nodes"),
            "search_ms": get("fleet/nodes?search=r01"),
            "members_ms": get("members"),
        }


ROWS = (
    Row(
        "dashboard",
        "Look at a fleet in the dashboard",
        fleet_page,
        (
            Figure("page_ms", "from a reload to the first 50 nodes, in Chromium", "ms"),
            Figure("summary_ms", "the counts by state", "ms"),
            Figure("search_ms", "a search", "ms"),
        ),
        sizes=(10_000, 1000),
        order=90,
    ),
)
