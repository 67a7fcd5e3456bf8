"""Take the README's screenshot of the HTML report with headless Chromium: `make screenshot`."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SCREENSHOT_PATH = ROOT / "docs" / "report.png"
WIDTH, HEIGHT = 1200, 1060
BROWSERS = ("chromium", "chromium-browser", "google-chrome")


def write_report(page: Path) -> None:
    scan = ["scan", "kdb/before/gfx942.kdb", "--source", "miopen", "-o", str(page)]
    subprocess.run([sys.executable, "-m", "kdbcheck", *scan], cwd=ROOT / "fixtures")
    if not page.exists():
        sys.exit("The scan wrote no report.")


def take_screenshot(browser: str, page: Path) -> None:
    flags = [
        "--headless",
        "--hide-scrollbars",
        f"--user-data-dir={page.parent / 'profile'}",
        f"--window-size={WIDTH},{HEIGHT}",
        f"--screenshot={SCREENSHOT_PATH}",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")  # Chromium has no sandbox for root.
    result = subprocess.run([browser, *flags, page.as_uri()], capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{browser} failed:\n{result.stderr}")


if __name__ == "__main__":
    browser_path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if browser_path is None:
        sys.exit("Chromium is not installed. On Debian: apt-get install chromium")
    with tempfile.TemporaryDirectory() as directory:
        report = Path(directory) / "report.html"
        write_report(report)
        take_screenshot(browser_path, report)
