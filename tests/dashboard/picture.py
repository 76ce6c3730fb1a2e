"""Remakes doc/images/dashboard.png from the demo's own recovery."""

from pathlib import Path

from tests.harness.browser import Tab, chromium
from tests.harness.kept_demo import kept_demo

PICTURE = Path(__file__).parents[2] / "doc/images/dashboard.png"

if __name__ == "__main__":
    with kept_demo() as demo, chromium() as browser:
        tab = Tab(browser, demo.url, viewport={"width": 1280, "height": 720}, color_scheme="dark")
        tab.open("recoveries").press("Sign in")
        tab.panel("Failures").get_by_role("link", name="compute-1").click()
        tab.shows("6 of 6 done")
        # A real site has no such controls.
        tab.page.get_by_label("Demo controls").evaluate("aside => aside.remove()")
        tab.page.mouse.move(0, 0)
        tab.page.screenshot(path=PICTURE)
