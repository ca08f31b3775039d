"""`streamens serve` as a process, and a client for it."""

import json
import os
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

from tests.broker.site import PATIENCE, Command, eventually
from tests.run.metrics.scraping import Scrape


def results_in(answers, *also_dropped):
    """Less the fields that only a service gives."""
    dropped = {"stale", "repeat", *also_dropped}
    return [{name: value for name, value in each.items() if name not in dropped} for each in answers]


def write_whole(path, text):
    """Dated in the past, so that nobody waits for it to settle."""
    (partial := path.with_suffix(".partial")).write_text(text)
    os.utime(partial, (0, 0))
    partial.replace(path)


class Service(Command):
    def __init__(self, log, *arguments, **options):
        super().__init__(["serve", *arguments, "--port", 0], log, **options)
        eventually(lambda: self.logged("listening") or self.poll() is not None)
        assert self.poll() is None, self.errors_text
        self.url = self.logged("listening")[0]["url"]

    def connect(self):
        return closing(HTTPConnection(urlsplit(self.url).netloc, timeout=PATIENCE))

    def ask(self, path, body=None, headers=None):
        """The status, and the JSON or the text."""
        with self.connect() as connection:
            connection.request("GET" if body is None else "POST", path, body, headers or {})
            response = connection.getresponse()
            is_json, text = response.getheader("Content-Type") == "application/json", response.read().decode()
            return response.status, json.loads(text) if is_json else text

    def score(self, value, **headers):
        return self.ask("/v1/score", value if isinstance(value, bytes) else json.dumps(value), headers)

    def post(self, route, value):
        """The answer, which must be no refusal."""
        status, answer = self.ask(f"/v1/{route}", json.dumps(value))
        assert status == 200, answer
        return answer

    def await_ready(self):
        eventually(lambda: self.ask("/readyz")[0] == 200)
        return self

    def scrape(self):
        return Scrape.of(f"{self.url}/metrics")
