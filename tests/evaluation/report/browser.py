"""Opening a page in headless Chromium."""

import html
import json
import os
import shutil
import subprocess

import pytest

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Added to a copy of the page, to learn what the browser made of it.
PROBE = """<script>addEventListener("load", () => { document.body.textContent = JSON.stringify({
    text: document.body.innerText,
    scripts: document.scripts.length - 1,
    pictures: [...document.images].map(image => image.naturalWidth),
    overflows: document.documentElement.scrollWidth > innerWidth
        || [...document.querySelectorAll(".scrolls")].some(box => box.scrollWidth > box.clientWidth),
}) })</script>"""


def look_at(path):
    """The page's text, and whether it drew and fits. Its own ban on scripts is lifted, so none is hidden."""
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
            "needs Chromium: apt-get install chromium"
        )
    probed = path.with_suffix(".probed.html")
    page = path.read_text(encoding="utf-8").replace("default-src 'none';", "")
    probed.write_text(page.replace("</head>", f"{PROBE}</head>"), encoding="utf-8")
    flags = [
        "--headless",
        *QUIET,
        f"--user-data-dir={path.with_suffix('.profile')}",
        "--window-size=1100,800",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")  # Chromium will not start as root without it
    shown = subprocess.run(
        [chromium, *flags, "--dump-dom", probed.as_uri()],
        capture_output=True,
        encoding="utf-8",
        check=True,
        timeout=120,
    )
    return json.loads(html.unescape(shown.stdout.partition("<body>")[2].partition("</body>")[0]))
