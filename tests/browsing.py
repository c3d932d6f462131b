"""Headless Chromium, with a page that fails its test on any error or request to another host."""

import os
import shutil
from urllib.parse import urlsplit

import pytest

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if (program := shutil.which("chromium")) is None:
        assert not os.environ.get("CI"), "CI must have chromium"
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        running = playwright.chromium.launch(executable_path=program, args=QUIET)
        yield running
        running.close()


@pytest.fixture
def page(browser):
    """Call it for a page in a new profile; keyword arguments are those of Playwright's context."""
    faults, contexts = [], []

    def requested(request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1"):
            faults.append(f"a request to {request.url}")

    def logged(message):
        if message.type == "error" and "status of 4" not in message.text:
            faults.append(message.text)

    def new(address, **options):
        contexts.append(browser.new_context(**options))
        opened = contexts[-1].new_page()
        opened.on("request", requested)
        opened.on("console", logged)
        opened.on("pageerror", faults.append)
        opened.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        opened.goto(address)
        return opened

    yield new
    for context in contexts:
        context.close()
    assert faults == []
