"""Fixtures and helpers for tests that drive the Chromium found on PATH.

A page's console errors and uncaught exceptions fail its test, unless the test lists them with
`browser_errors.allow_errors`. The browser can resolve only loopback host names.
"""

import os
import shutil
import threading
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from geobaseline.webapp.factory import create_app
from geobaseline.webapp.server import Server

DESKTOP = {"viewport": {"width": 1366, "height": 768}}
PHONE = {"viewport": {"width": 375, "height": 667}, "is_mobile": True, "has_touch": True}

LOOPBACK_HOSTS = ("127.0.0.1", "localhost")
CHROMIUM_FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND"
    + "".join(f", EXCLUDE {host}" for host in LOOPBACK_HOSTS),
    "--no-proxy-server",
    "--disable-gpu",
    "--disable-quic",
]

expect.set_options(timeout=20_000)  # Only a failing test waits this long.


@pytest.fixture(scope="module")
def chromium():
    """A headless Chromium. If there is none, the test is skipped, or fails in CI."""
    names = ("chromium", "chromium-browser", "google-chrome")
    executable = next(filter(None, map(shutil.which, names)), None)
    if executable is None:
        abort_test = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        abort_test("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=CHROMIUM_FLAGS)


class BrowserErrors:
    """A collector of the console errors and uncaught exceptions of browser contexts."""

    def __init__(self):
        self._messages, self._allowed_fragments = [], []

    def watch_context(self, context):
        """Collect the errors of every page in `context`."""
        context.on("weberror", lambda event: self._messages.append(str(event.error)))
        context.on("console", self._record_console_message)

    def allow_errors(self, *fragments):
        """Treat errors that contain any of `fragments`, such as "409", as expected."""
        self._allowed_fragments += fragments

    def get_unexpected_errors(self):
        """Return the collected errors that were not allowed."""
        return [
            error
            for error in self._messages
            if not any(fragment in error for fragment in self._allowed_fragments)
        ]

    def _record_console_message(self, message):
        if message.type == "error":
            self._messages.append(f"{message.text} ({message.location['url']})")


@pytest.fixture
def browser_errors():
    errors = BrowserErrors()
    yield errors
    assert errors.get_unexpected_errors() == []


@pytest.fixture
def serve():
    """A function that serves a study until the test ends, and returns its base URL."""
    with ExitStack() as servers:
        yield lambda study: servers.enter_context(serve_study(study))


@pytest.fixture
def new_page(chromium, browser_errors, serve):
    """A function that opens a page in a fresh profile: `new_page()`, or `new_page(**PHONE)`.

    It depends on `serve` so that pages close before servers do.
    """
    with ExitStack() as contexts:

        def open_page(**options):
            context = contexts.enter_context(chromium.new_context(**(DESKTOP | options)))
            browser_errors.watch_context(context)
            return context.new_page()

        yield open_page


@pytest.fixture
def page(new_page):
    return new_page()


@contextmanager
def serve_study(study, port=0):
    """Serve `study` on `port` with the production server, and yield the base URL.

    Map tiles are disabled unless their server is on loopback.
    """
    if urlsplit(study.settings.map.tiles).hostname not in (None, *LOOPBACK_HOSTS):
        study.change_settings({"map": {"tiles": ""}})
    server = Server(create_app(study), "127.0.0.1", port)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.effective_port}"
    finally:
        server.stop()
        thread.join()


def assert_accessible(page):
    """Assert that axe finds no accessibility violation on `page`."""
    results = Axe().run(page, options={"preload": False})
    assert results.violations_count == 0, results.generate_report()
