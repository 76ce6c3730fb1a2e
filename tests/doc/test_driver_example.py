"""The manual's driver, loaded through its entry points."""

import threading
import tomllib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from baremetal_ha.cluster import plugins
from baremetal_ha.sim.cloud.cloud import SimCloud
from tests.harness.deployment import write_config
from tests.harness.simulated_site import SimulatedSite

EXAMPLE = Path(__file__).parents[2] / "doc/examples/smart-plug"


class Plugs(BaseHTTPRequestHandler):
    """/NAME/state, /NAME/on and /NAME/off, for each machine of the rack."""

    def do_GET(self):
        _, name, command = self.path.split("/")
        machine = self.server.rack[name]
        if self.command == "POST":
            machine.obey("redfish", {"on": "On", "off": "ForceOff"}[command])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"on" if machine.is_on else b"off")

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def plugs(rack):
    with ThreadingHTTPServer(("127.0.0.1", 0), Plugs) as server:
        server.rack = rack
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    metadata = tmp_path / "site/smart_plug-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: smart-plug\nVersion: 1.0\n")
    write_config(metadata / "entry_points.txt", project["entry-points"])
    for folder in (metadata.parent, EXAMPLE):
        monkeypatch.syspath_prepend(folder)
    plugins.installed.cache_clear()
    plugins._all_entry_points.cache_clear()
    yield
    monkeypatch.undo()
    plugins.installed.cache_clear()
    plugins._all_entry_points.cache_clear()


def test_the_example_driver_powers_a_node(deploy, rack, plugs):
    api, machine = deploy().api, rack.add()
    node = api.enroll("smart-plug")
    assert "needs plug_url" in api.get(f"/v1/nodes/{node}/validate")["power"]["reason"]
    api.edit(node, driver_info={"plug_url": f"{plugs}/{machine.name}"})

    assert api.move(node, "manage")["power_state"] == "power off"
    assert api.power(node, "power on")["power_state"] == "power on"
    assert machine.actions == ["On"]


def test_the_example_driver_fences_a_linked_host(deploy, rack, plugs):
    class PluggedSite(SimulatedSite):
        def plug_in(self, name, driver):
            super().plug_in(name)
            return {"plug_url": f"{plugs}/{name}"}

    with SimCloud() as cloud:
        site = PluggedSite(deploy, cloud, rack).start(driver="smart-plug")
        server = site.add_server("compute-1")
        assert site.host("compute-1")["standing"] == "protected"

        site.hang("compute-1")
        recovery = site.report("compute-1")

        site.ends(recovery)
        site.assert_moved(server)
        assert not site.is_on("compute-1")
        assert site.host("compute-1")["standing"] == "fenced"
        site.assert_no_harm()
