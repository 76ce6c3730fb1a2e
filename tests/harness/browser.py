"""Headless Chromium on the dashboard. A test module imports the two fixtures that it needs."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness.servers import require

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE = 60_000
WIDE, NARROW = {"width": 1440, "height": 900}, {"width": 375, "height": 740}
MISFITS = """(narrow) => [...document.querySelectorAll("body *:not(pre, .unseen, .skip, option)")]
    .filter((element) => {
        const { right, height } = element.getBoundingClientRect();
        const small = narrow && element.matches("button") && height && height < 44;
        // The buttons of a selection scroll sideways.
        return (right > innerWidth + 1 && !element.matches(".bulk button")) || small;
    })
    .map((element) => element.outerHTML.slice(0, 100))"""


@contextmanager
def chromium(*flags):
    # The shell is the same engine without the browser's own windows, and costs far less.
    program = shutil.which("chromium-headless-shell") or require("chromium", "chromium")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*FLAGS, *flags])


class Tab:
    """It fails a test in which a script throws, the policy is broken or another origin is used."""

    def __init__(self, browser, url, **options):
        self.url, self.faults = url, []
        options = {"viewport": WIDE, "reduced_motion": "reduce", "locale": "en-GB"} | options
        self.page = page = browser.new_context(**options).new_page()
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("console", self._note_message)
        page.on("request", self._note_request)
        self.main, self.dialog = page.locator("main"), page.locator("dialog")

    def _note_message(self, message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.faults.append(message.text)

    def _note_request(self, request):
        if not request.url.startswith(f"{self.url}/"):
            self.faults.append(f"a request for {request.url}")

    def open(self, address="", title=None):
        self.page.goto(f"{self.url}/dashboard/#/{address}")
        if title:
            self.is_at(title)
        return self

    def sign_in(self, **fields):
        for name, value in fields.items():
            self.main.locator(f"[name={name}]").fill(value)
        self.page.keyboard.press("Enter")

    def is_at(self, title):
        expect(self.page.get_by_role("heading", level=1)).to_have_text(title)

    def shows(self, text, within=None):
        expect(self.panel(within) if within else self.main).to_contain_text(text)

    def panel(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def row(self, text):
        return self.main.get_by_role("row").filter(has_text=text)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def reach(self, control):
        """By the Tab key alone."""
        expect(control).to_be_visible()
        for _ in range(150):
            if control.evaluate("element => element === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        pytest.fail(f"Tab does not reach {control}")

    def press(self, control):
        self.reach(self.button(control) if isinstance(control, str) else control)
        self.page.keyboard.press("Enter")

    def order(self, control, typing=None):
        """Press a button, and agree to its question, all by keyboard."""
        self.press(control)
        expect(self.dialog).to_be_visible()
        if typing:
            self.page.keyboard.type(typing)
        self.press(self.dialog.locator("[type=submit]"))
        expect(self.dialog).to_be_hidden()

    def click(self, button):
        self.button(button).click()

    def begin(self, button, **fields):
        """Open a question by the mouse, and fill its fields in."""
        self.click(button)
        expect(self.dialog).to_be_visible()
        self.fill(**fields)

    def fill(self, **fields):
        self.dialog.evaluate("d => d.querySelectorAll('details').forEach(e => e.open = true)")
        for name, value in fields.items():
            field = self.dialog.locator(f"[name={name}]")
            if isinstance(value, bool):
                field.set_checked(value)
            elif isinstance(value, dict):
                field.set_input_files(value | {"mimeType": "text/plain"})
            elif isinstance(value, tuple):
                field.select_option(label=value[0])
            else:
                field.fill(value)

    def submit(self, says):
        """For a check, and for what is refused."""
        self.dialog.locator("[type=submit]").click()
        expect(self.dialog).to_contain_text(says)

    def agree(self, typed=None):
        if typed:
            self.fill(typed=typed)
        self.dialog.locator("[type=submit]").click()
        expect(self.dialog).to_be_hidden()

    def do(self, button, typed=None, **fields):
        self.begin(button, **fields)
        self.agree(typed)

    def look(self, name):
        """Nothing may stick out, and on a phone no button may be small. See SCREENSHOTS."""
        size = "narrow" if self.page.viewport_size == NARROW else "wide"
        if folder := os.environ.get("SCREENSHOTS"):
            whole = not self.dialog.count()
            self.page.screenshot(path=f"{folder}/{name}-{size}.png", full_page=whole)
        assert self.page.evaluate(MISFITS, size == "narrow") == [], (name, size)

    def close(self):
        self.page.context.close()
        assert self.faults == [], self.faults


# Playwright keeps an event loop running in the test's thread, so it must not outlast a module.
@pytest.fixture(scope="module")
def browser():
    # The names let a test play another site, on the same loopback address.
    with chromium("--host-resolver-rules=MAP *.test 127.0.0.1") as launched:
        yield launched


@pytest.fixture
def new_tab(browser):
    tabs = []

    def open_tab(url, **options):
        tabs.append(Tab(browser, url, **options))
        return tabs[-1]

    yield open_tab
    for tab in tabs:
        tab.close()
