"""A real Alertmanager and a webhook, both on loopback, and events to send them."""

import json
import subprocess
import threading
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from streamens.outcome import Cause, IncidentEvent
from streamens.run.delivery.events import event_of
from tests.broker.server import free_ports
from tests.broker.site import eventually
from tests.run.metrics.scraping import get, tool

LONG_AGO = 1_400_000_000.0


def event(name, what="opened", partition=0, **changes):
    cause = Cause("load", 500.0, 20.0, 17.0, 23.0, "load is 500")
    times = LONG_AGO, LONG_AGO, LONG_AGO if what == "closed" else None
    incident = IncidentEvent(
        name, what, "anomaly", "web", *times, None, "warning", 9.0, LONG_AGO, {"row": 7}, [cause], cause.text
    )
    return event_of(incident._replace(**changes), partition)


def fires(alert):
    """Whether an alert, as it was posted, lasts into the future."""
    return datetime.fromisoformat(alert["endsAt"]) > datetime.now(UTC)


class Alertmanager:
    def __init__(self, directory, routes="{route: {receiver: none}, receivers: [{name: none}]}", tls=None):
        self._directory, self._address = directory, f"127.0.0.1:{free_ports(1)[0]}"
        self.url = f"http://{self._address}"
        (directory / "alertmanager.yml").write_text(routes)
        web = {"tls_server_config": {"cert_file": str(tls[0]), "key_file": str(tls[1])}} if tls else {}
        (directory / "web.yml").write_text(json.dumps(web))
        self._ready = 400 if tls else 200  # as an answer to plain HTTP
        self.start()

    def start(self):
        program = tool("prometheus-alertmanager", package="prometheus-alertmanager")
        options = ["--config.file=alertmanager.yml", "--storage.path=data", "--log.level=error"]
        listening = [
            f"--web.listen-address={self._address}",
            "--cluster.listen-address=",
            "--web.config.file=web.yml",
        ]
        self._process = subprocess.Popen([program, *options, *listening], cwd=self._directory)
        eventually(self._is_ready)

    def _is_ready(self):
        assert self._process.poll() is None
        with suppress(OSError):
            return get(f"{self.url}/-/ready")[0] == self._ready

    def alerts(self):
        """Those that are firing."""
        return json.loads(get(f"{self.url}/api/v2/alerts")[1])

    def firing(self, *labels):
        return sorted(tuple(alert["labels"][name] for name in labels) for alert in self.alerts())

    def close(self):
        self._process.kill()
        self._process.wait()


class Request(NamedTuple):
    path: str
    headers: dict[str, str]
    json: object
    status: int


class Hook(ThreadingHTTPServer):
    """`answer` gives the status for a request's JSON."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.requests, self.answer = [], lambda body: 200
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def taken(self):
        return [(each.json["id"], each.json["event"]) for each in self.requests if each.status == 200]

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        status = self.server.answer(body)
        self.server.requests.append(Request(self.path, dict(self.headers), body, status))
        self.send_response(status, f"{self.path} {self.headers['Authorization']}")  # as a careless one might
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *arguments):
        pass
