import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.rig.needs import missing

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def page():
    """A page in a real browser that can reach nothing but loopback."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        missing("no chromium on PATH")
    with sync_playwright() as playwright:
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=chromium, args=[*_QUIET, rules])
        page = browser.new_page(viewport={"width": 1500, "height": 950})
        page.set_default_timeout(60_000)
        yield page
        browser.close()
