"""Headless Chromium, which talks to nothing but loopback."""

import os
import shutil
from contextlib import contextmanager

_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    # rebound.test stands for a site that has pointed its name at the dashboard.
    "--host-resolver-rules=MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.*",
]


def find_chromium():
    """The browser that CHROMIUM names, which must exist. Otherwise any on PATH, or None."""
    if name := os.environ.get("CHROMIUM"):
        assert shutil.which(name), f"CHROMIUM={name} cannot be run"
        return shutil.which(name)
    return next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=_FLAGS)
        yield browser
        browser.close()
