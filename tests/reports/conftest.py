import shutil

import pytest

from pyca.config.state import StatePaths
from tests.reports.ledgers import busy_world, saved

_FLAGS = (
    "--no-sandbox --disable-quic --disable-background-networking --disable-component-update --no-first-run"
)


@pytest.fixture(scope="session")
def busy():
    """Not to be changed."""
    return busy_world()


@pytest.fixture
def paths(busy, tmp_path) -> StatePaths:
    return saved(busy, tmp_path)


@pytest.fixture(scope="package")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=_FLAGS.split())


@pytest.fixture
def serious_findings():
    """What axe-core holds against a page."""
    axe = pytest.importorskip("axe_playwright_python.sync_playwright").Axe()
    return lambda page: [
        (finding["id"], finding["nodes"][0]["html"])
        for finding in axe.run(page).response["violations"]
        if finding["impact"] in ("serious", "critical")
    ]


@pytest.fixture
def visit(browser):
    """Open a file with the network off, or a URL. Any console message or further request fails the test."""
    complaints, contexts = [], []

    def open_page(address, width=1200, scheme="light", fake_clock=False, **device):
        is_file = not isinstance(address, str)
        url = address.as_uri() if is_file else address
        size = {"width": width, "height": 800}
        contexts.append(browser.new_context(viewport=size, color_scheme=scheme, offline=is_file, **device))
        page = contexts[-1].new_page()
        page.set_default_timeout(30_000)
        if fake_clock:
            page.clock.install()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("request", lambda request: request.url == url or complaints.append(request.url))
        page.goto(url)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    open_page.complaints = complaints
    yield open_page
    for context in contexts:
        context.close()
    assert not complaints
