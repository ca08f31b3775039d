"""A real Prometheus with a made-up history, and a proxy that spoils its answers. All on loopback."""

import json
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import numpy as np

from streamens import labelsets
from tests.broker.server import free_ports
from tests.broker.site import eventually
from tests.run.metrics.scraping import get, promtool, tool

SCRAPE = 15
PODS = {f"{service}-{number}": (service, team) for service, team in
        (("checkout", "payments"), ("search", "discovery")) for number in range(3)}  # fmt: skip


class Fleet:
    """Two teams' pods, scraped every 15 s. `values` has each series' samples, and NaN for a missed one."""

    def __init__(self, start, end, seed=0):
        self.times = np.arange(start // SCRAPE * SCRAPE, end, SCRAPE)
        random, count = np.random.default_rng(seed), len(self.times)
        self.values = {}
        for pod in PODS:
            self.values[self.name("up", pod)] = np.ones(count)
            self.values[self.name("http_requests_total", pod)] = (
                random.poisson(40 * SCRAPE, count).cumsum() * 1.0
            )
            self.values[self.name("queue_latency_seconds", pod)] = random.normal(0.2, 0.008, count)
            self.values[self.name("process_resident_memory_bytes", pod)] = random.normal(
                3e8, 2e6, count
            ).round()

    @staticmethod
    def name(metric, pod, **more):
        service, team = PODS[pod]
        return labelsets.text({"__name__": metric, "job": service, "team": team, "instance": pod} | more)

    def slow_down(self, pods, start, end, factor=5):
        for pod in pods:
            self.values[self.name("queue_latency_seconds", pod)][self.between(start, end)] *= factor

    def between(self, start, end):
        return (self.times >= start) & (self.times < end)

    def lines(self, until=np.inf):
        for name, values in sorted(self.values.items()):
            is_kept = ~np.isnan(values) & (self.times < until)
            yield from (f"{name} {v} {t}" for v, t in zip(values[is_kept], self.times[is_kept], strict=True))


class Prometheus:
    def __init__(self, directory, history=(), settings=None, options=()):
        self._directory, self._options = directory, options
        directory.mkdir(exist_ok=True)
        self.address = f"127.0.0.1:{free_ports(1)[0]}"
        self.url = f"http://{self.address}"
        (directory / "prometheus.yml").write_text(json.dumps(settings or {}))
        if history:
            with (text := directory / "history.txt").open("w") as file:
                file.writelines(f"{line}\n" for line in history)
                file.write("# EOF\n")
            blocks = ["openmetrics", "--max-block-duration=1000h", text, directory / "data"]
            promtool("tsdb", "create-blocks-from", *blocks)
        self.start()

    def start(self):
        options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=error"]
        command = [tool("prometheus"), *options, f"--web.listen-address={self.address}", *self._options]
        self.process = subprocess.Popen(command, cwd=self._directory)
        eventually(self._is_ready)

    def _is_ready(self):
        assert self.process.poll() is None
        with suppress(OSError):
            return get(f"{self.url}/-/ready")[0] in (200, 400)  # 400 is its TLS port's answer

    def query(self, expression):
        status, text = get(f"{self.url}/api/v1/query?{urlencode({'query': expression})}")
        assert status == 200, text
        return json.loads(text)["data"]["result"]

    def close(self):
        self.process.kill()
        self.process.wait()


class Proxy(ThreadingHTTPServer):
    """`spoil` is given what was asked and the answer's JSON, and returns a status and JSON."""

    def __init__(self, target, prefix=""):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.target, self.prefix, self.url = target, prefix, f"http://127.0.0.1:{self.server_port}{prefix}"
        self.requests = []
        self.mend()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def mend(self):
        self.spoil = lambda asked, answer: (200, answer)

    def close(self):
        self.shutdown()
        self.server_close()


class _Forwarder(BaseHTTPRequestHandler):
    def do_GET(self):
        parts = urlsplit(self.path.removeprefix(self.server.prefix))
        form = parts.query or self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.requests.append((asked := dict(parse_qsl(form)), dict(self.headers)))
        status, text = get(f"{self.server.target}{parts.path}?{form}")
        answer = json.loads(text)
        if status == 200:
            status, answer = self.server.spoil(asked, answer)
        with suppress(ConnectionError):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


def hours_ago(hours):
    """On a whole minute."""
    return int(time.time() - hours * 3600) // 60 * 60
