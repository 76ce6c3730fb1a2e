"""Every page, empty and full, wide and narrow. With SCREENSHOTS=DIR, each is also saved there."""

import os
import re

import pytest
from playwright.sync_api import expect

from tests.harness.bad_night import BadNight
from tests.harness.browser import NARROW, WIDE

# Markup, an entity, a reversal of direction, and a word that cannot be broken.
HOSTILE = "<img src=x onerror=alert(1)>\"'><script>alert(2)</script>&amp;\u202e" + "W" * 60
# Plain text proves nothing more, but it is what a person wants to look at.
TAILS = {"hostile": HOSTILE} | ({"full": ""} if os.environ.get("SCREENSHOTS") else {})
SIGNS = {
    "fleet": "Replacing DIMM A3",
    "node-at-work": "leaf-2a",
    "node-failed": "the image's checksum",
    "node-held": "compute-1",
    "segments": "rack-a",
    "segment": "warehouse",
    "host": "did not answer",
    "audit": "r002-21",
    "recoveries": "Nova is moving the servers.",
    "recovery-stuck": "There is no proof",
    "recovery-moving": "No valid host was found.",
    "job": "The host is in service.",
    "hardware": "0 RPM",
    "reports": "gpu-1",
    "services": "ctl-3",
}


def look(tab, name):
    # The present width goes first, since each change of width costs a layout.
    ways = [(NARROW, "dark"), (WIDE, "light")]
    for viewport, theme in ways if tab.page.viewport_size == NARROW else reversed(ways):
        tab.page.set_viewport_size(viewport)
        if os.environ.get("SCREENSHOTS"):
            tab.page.emulate_media(color_scheme=theme)
        tab.look(name)


@pytest.fixture
def frozen(deploy, cloud):
    return deploy("api", nova=cloud.nova_options)


def test_an_empty_site_says_how_to_begin(frozen, new_tab):
    tab = new_tab(frozen.api.url).open()
    tab.shows("No conductor None is running, so no node can be controlled or fenced.")
    for section, text in (
        ("Segments", "No host is protected yet."),
        ("Recoveries", "No failure has been reported or detected."),
        ("Hardware", "No baseline is stored"),
        ("Reports", "Nothing failed in this period"),
        ("Audit", "Nothing has been changed yet."),
        ("Services", "No conductor has started."),
        ("Fleet", "No node is enrolled."),
    ):
        tab.link(section).click()
        tab.shows(text)
        expect(tab.link(section)).to_have_attribute("aria-current", "page")
        expect(tab.page).to_have_title(f"{section} · baremetal-ha")
        expect(tab.main).to_be_focused()
        look(tab, f"empty-{section.lower()}")
    segment = {"name": "new", "service_type": "compute", "recovery_method": "auto"}
    frozen.ha.post("/v1/segments", {"segment": segment})
    tab.open("segments/new", "new").shows("It has no hosts.")
    tab.shows("not watched")
    look(tab, "empty-segment")
    tab.open("brake").shows("The brake is not applied.")
    look(tab, "empty-brake")
    expect(tab.page.get_by_label("Demo controls")).to_have_count(0)

    for address, text in (
        ("nodes/%E0%A4", "There is no such page."),
        ("nodes/absent", "Node absent could not be found."),
        ("segments/%3Cb%3Ebold", "Segment <b>bold could not be found."),
        ("constructor", "There is no such page."),
    ):
        tab.open(address, "Not found").shows(text)
    look(tab, "empty-not-found")


@pytest.mark.parametrize("tail", TAILS.values(), ids=TAILS)
def test_every_page_fits_and_keeps_text_as_text(frozen, cloud, new_tab, tail):
    night = BadNight(frozen, cloud, size=30, say=lambda text: text + tail)
    tab, tail = new_tab(frozen.api.url), tail.replace("\u202e", "\ufffd")
    for name, address in night.pages.items():
        tab.open(address).shows(re.compile(f"{re.escape(SIGNS[name])}.*?{re.escape(tail)}"))
        expect(tab.main.locator("img, script")).to_have_count(0)
        look(tab, f"{'hostile' if tail else 'full'}-{name}")

    tab.open(night.pages["recovery-stuck"]).button("Confirm fence").click()
    expect(tab.dialog).to_contain_text(f"Is compute-2{tail} really off?")
    expect(tab.dialog.locator("img, script")).to_have_count(0)
    look(tab, f"{'hostile' if tail else 'full'}-question")


def test_the_fleet_puts_trouble_first_and_is_searched_by_keyboard(frozen, cloud, new_tab):
    BadNight(frozen, cloud, size=60)
    tab = new_tab(frozen.api.url).open(title="Fleet")
    keyboard, names = tab.page.keyboard, tab.panel("Nodes").locator("td.name")
    told = frozen.api.get("/v1/health")["health"]["problems"]
    expect(tab.panel("Needs attention").locator("li")).to_have_count(len(told))
    tab.shows("compute-2: fence unproved", within="Needs attention")
    tab.shows("Recovery of compute-1")
    assert names.all_inner_texts()[:5] == ["r001-01", "r001-02", "r002-32", "r001-03", "r002-21"]
    tab.shows("To let them go on, use Resume segment.")

    expect(tab.button("Dismiss: compute-2: fence unproved")).to_have_count(0)
    expect(tab.row("r001-03")).to_contain_text(re.compile("unknown.*compute-3 cannot be fenced"))
    tab.press(tab.link("12 available"))
    tab.shows("1 to 12 of 12")
    expect(tab.link("12 available")).to_be_focused()
    keyboard.press("/")
    keyboard.type("R004")
    expect(names).to_have_text(["r004-00", "r004-05", "r004-10", "r004-15"])
    expect(tab.link("4 available")).to_be_visible()
    tab.page.reload()
    expect(tab.page.get_by_role("searchbox")).to_have_value("R004")
    expect(names).to_have_count(4)
    keyboard.press("/")
    keyboard.type("<i>")
    tab.press(tab.link("Show all."))
    expect(tab.page.get_by_role("searchbox")).to_have_value("")
    tab.link("Next").click()
    tab.shows("51 to 72 of 72")
    expect(tab.panel("Nodes").get_by_role("heading")).to_be_in_viewport()
    for way_back in (tab.page.go_back, tab.main.get_by_role("link", name="Fleet").click):
        tab.link("r004-19").click()
        tab.is_at("r004-19")
        way_back()
        expect(tab.link("r004-19")).to_be_focused()
        expect(tab.link("r004-19")).to_be_in_viewport()
    tab.link("Previous").click()
    tab.shows("1 to 50 of 72")

    tab.button("Dark theme").click()
    tab.page.reload()
    expect(tab.page.locator("html")).to_have_css("color-scheme", "dark")
    tab.press("Skip to the content")
    expect(tab.main).to_be_focused()


def test_a_page_says_when_it_is_no_longer_live(frozen, new_tab):
    tab = new_tab(frozen.api.url).open("services", "Services")
    tab.page.route("**/v1/**", lambda request: request.abort())
    alert = tab.page.get_by_role("alert")
    expect(alert).to_contain_text("The service does not answer. This page is as it was at")
    expect(tab.page.get_by_role("banner")).to_contain_text("Not live")
    look(tab, "empty-stale")

    tab.page.unroute("**/v1/**")
    frozen.start("conductor", "first")
    expect(tab.row("first")).to_contain_text("alive")
    expect(alert).to_be_hidden()
    frozen.running("conductor")[0].kill()
    expect(tab.row("first")).to_contain_text("down")
    tab.shows("No conductor", within="Needs attention")
