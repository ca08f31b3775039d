"""Headless Chromium, driven through its DevTools pipe."""

import base64
import fcntl
import json
import os
import signal
from itertools import count

from tests.broker.site import eventually
from tests.evaluation.report.browser import QUIET
from tests.run.metrics.scraping import tool

ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"


class Browser:
    def __init__(self, profile):
        flags = ["--headless", *QUIET, ONLY_LOOPBACK, "--no-proxy-server", f"--user-data-dir={profile}"]
        flags += ["--no-sandbox"] * (os.geteuid() == 0)  # Chromium will not start as root without it
        (commands, to_it), (from_it, answers) = os.pipe(), os.pipe()
        ends = [fcntl.fcntl(each, fcntl.F_DUPFD_CLOEXEC, 10) for each in (commands, answers)]
        actions = [(os.POSIX_SPAWN_DUP2, end, number) for number, end in enumerate(ends, 3)]
        actions.append((os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0))
        command = [tool("chromium", package="chromium"), *flags, "--remote-debugging-pipe"]
        self._pid = os.posix_spawnp(command[0], command, os.environ, file_actions=actions, setpgroup=0)
        for each in (commands, answers, *ends):
            os.close(each)
        self._to_it, self._from_it, self._unread = to_it, from_it, b""
        self._ids, self._session = count(1), {}
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **tab, flatten=True)

    def call(self, method, **params):
        asked = {"id": next(self._ids), "method": method, "params": params} | self._session
        os.write(self._to_it, json.dumps(asked).encode() + b"\0")
        while True:
            while b"\0" not in self._unread:
                more = os.read(self._from_it, 1 << 20)
                assert more, "Chromium has gone"
                self._unread += more
            message, _, self._unread = self._unread.partition(b"\0")
            if (answer := json.loads(message)).get("id") == asked["id"]:
                return answer.get("result", {})

    def visit(self, url, width=1000, height=800):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.call("Page.navigate", url=url)
        eventually(lambda: self.value("document.readyState") == "complete")

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        return answer.get("result", {}).get("value")

    @property
    def text(self):
        return self.value("document.body.innerText") or ""

    def press(self, words):
        self.value(
            f"[...document.querySelectorAll('a, button')].find(e => e.innerText.includes({words!r})).click()"
        )

    def picture(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def close(self):
        os.killpg(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)
        os.close(self._to_it)
        os.close(self._from_it)
