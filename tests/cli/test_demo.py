import os
import re
import signal
import subprocess

import pytest
from playwright.sync_api import expect

from baremetal_ha.cli.main import main
from baremetal_ha.sim.cloud.compute import Compute
from tests.harness.browser import browser, new_tab  # noqa: F401
from tests.harness.clients import Client
from tests.harness.kept_demo import COMMAND, kept_demo


@pytest.mark.long
@pytest.mark.timeout(400)
def test_the_demo_passes_and_can_be_kept_for_commands_and_a_visitor(tmp_path, request):
    # Neither a proxy, nor the credentials of a real cloud, nor an odd path may get in the way.
    scratch = tmp_path / "a $folder"
    scratch.mkdir()
    env = os.environ | {"TMPDIR": str(scratch), "OS_CLOUD": "production"}
    with kept_demo(env | {"http_proxy": "http://127.0.0.1:9"}) as demo:
        assert "Simulated:" in demo.shown
        assert re.search(r"proved.*db-1: succeeded.*web-1: evacuating", demo.shown, re.DOTALL)
        assert re.search(
            r"ok  compute-\d was drained.*ok  its \d VMs moved live", demo.shown, re.DOTALL
        )

        source = re.search(r"^  (\. .*)$", demo.shown, re.MULTILINE)[1]
        script = f'{source}; "$@" host list'
        listed = subprocess.check_output(["sh", "-c", script, "-", *COMMAND], env=env, text=True)
        assert listed.count("protected") == 3

        order = {"name": "compute-2", "order": "Cut power"}
        assert Client(demo.url, {}).send("POST", "/dashboard/demo", order).status_code == 401
        # Asked for late, so that the rest is checked even where there is no browser.
        visit(request.getfixturevalue("new_tab")(demo.url))
    assert list(scratch.iterdir()) == []


def break_host(tab, order, name):
    """From the page of the services, to that of the recovery."""
    # The controls shift whenever a host changes state, so a click could miss its button.
    tab.button(f"{order}: {name}").press("Enter")
    expect(tab.page).not_to_have_url(re.compile("#/services$"))
    # The demo gives up waiting for a recovery that is slow to open, and shows the fleet.
    if tab.page.url.endswith("#/"):
        tab.open("recoveries").panel("Failures").get_by_role("link", name=name).first.click()
    tab.is_at(f"Recovery of {name}")


def visit(tab):
    controls = tab.page.get_by_label("Demo controls")
    tab.open("services").press("Sign in")
    expect(tab.row("conductor-2")).to_contain_text("alive")
    break_host(tab, "Cut power", "compute-2")
    tab.shows("is finished")

    tab.button("Deploy: spare servers").press("Enter")
    tab.is_at("Fleet")
    tab.button("Kill: conductor-2").press("Enter")
    expect(tab.row("conductor-2")).to_contain_text("down")
    break_host(tab, "Unplug", "compute-3")
    expect(tab.button(re.compile("^(Approve|Confirm) fence$")).first).to_be_visible()
    tab.button("Plug in: compute-3").press("Enter")
    expect(controls).to_contain_text("6 disks written")
    tab.open().shows("9 active")
    tab.button("Start: conductor-2").press("Enter")
    expect(controls).to_contain_text("running")


def test_the_demo_fails_if_nova_only_says_that_the_servers_run(monkeypatch, capsys):
    monkeypatch.setattr(Compute, "run_guest", lambda *_: None)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setenv("no_proxy", "")

    assert main(["demo"]) == 1

    assert "FAILED  all 6 VMs run on the other hosts" in capsys.readouterr().out
