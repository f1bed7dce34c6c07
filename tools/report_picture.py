"""Writes docs/report.png, the first screen of a report: report/index.html, or the one named."""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import ViewportSize, sync_playwright

ROOT = Path(__file__).parents[1]
SCREEN = ViewportSize(width=1056, height=1080)


def first_screen(report: Path) -> Image.Image:
    """Down to the end of the first table."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport=SCREEN, device_scale_factor=1.5, color_scheme="light")
        page.goto(report.resolve().as_uri())
        bottom = page.locator(".table").first.evaluate("e => e.getBoundingClientRect().bottom")
        page.set_viewport_size({"width": SCREEN["width"], "height": round(bottom) + 6})
        return Image.open(io.BytesIO(page.screenshot()))


if __name__ == "__main__":
    picture = first_screen(Path(sys.argv[1]) if sys.argv[1:] else ROOT / "report" / "index.html")
    # A palette keeps the file small.
    picture.convert("RGB").quantize(method=Image.Quantize.FASTOCTREE).save(
        ROOT / "docs" / "report.png", optimize=True
    )
