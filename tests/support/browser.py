"""Debian's Chromium, headless, for the dashboard's tests and benchmark."""

import contextlib
import shutil

from playwright.sync_api import sync_playwright

VIEWPORT = {"width": 1280, "height": 800}


@contextlib.contextmanager
def chromium():
    program = shutil.which("chromium")
    if not program:
        raise FileNotFoundError("chromium is not on PATH: install Debian's chromium package")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


def painted(page):
    """Returns once the view, and the charts that wait for its layout, are on the screen."""
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
