"""Take the README's picture of the demo's page: `python -m benchmarks.page_picture`. It needs Chromium."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

OUT, WIDTH = Path("docs/images/dashboard.png"), 1140


def main() -> None:
    with TemporaryDirectory() as folder, sync_playwright() as driver:
        file = Path(folder, "page.html")
        for command in (["demo"], ["report", "--demo", "--out", str(file)]):
            subprocess.run([sys.executable, "-m", "pyca", *command, "--state-dir", folder], check=True)
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 2000}, device_scale_factor=1.5)
        page.goto(file.as_uri())
        row = page.locator(".row:has(> .inside > rule-charts [data-kind=lead])", has_text="daily-btc")
        row.locator("summary").click()
        row.locator("[data-kind=lead][aria-busy=false]").wait_for(timeout=120_000)
        bottom = page.evaluate("document.getElementById('rules').getBoundingClientRect().bottom")
        page.screenshot(path=OUT, clip={"x": 0, "y": 0, "width": WIDTH, "height": bottom + 12})


if __name__ == "__main__":
    main()
