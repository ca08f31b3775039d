"""`make demo-prometheus`: a made-up fleet, Prometheus, Alertmanager and `watch`, all on this machine."""

import json
import shlex
import shutil
import signal
import sys
import threading
import time
from contextlib import ExitStack, closing, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests.broker.site import Command, eventually
from tests.run.notify.receivers import Alertmanager
from tests.run.prometheus.servers import PODS, SCRAPE, Fleet, Prometheus

ROUTES = Path(__file__).parents[3] / "deploy/alertmanager/alertmanager.yml"
HOUR = 3600


class Exporter(HTTPServer):
    """Carries the fleet's history on into the present. A pod's metrics are at its name."""

    def __init__(self, fleet):
        super().__init__(("127.0.0.1", 0), _Metrics)
        self.fleet = fleet
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def job(self):
        targets = [
            {
                "targets": [f"127.0.0.1:{self.server_port}"],
                "labels": {"job": job, "team": team, "instance": pod, "__metrics_path__": f"/{pod}"},
            }
            for pod, (job, team) in PODS.items()
        ]
        return {"job_name": "pods", "scrape_interval": f"{SCRAPE}s", "static_configs": targets}


class _Metrics(BaseHTTPRequestHandler):
    def do_GET(self):
        fleet = self.server.fleet
        own = [name for name in fleet.values if f'"{self.path[1:]}"' in name and not name.startswith("up{")]
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        for name in own:
            value = np.interp(time.time(), fleet.times, fleet.values[name])
            self.wfile.write(f"{name.partition('{')[0]} {value}\n".encode())

    def log_message(self, *arguments):
        pass


def say(text):
    print(text, flush=True)


def demo(directory, running):
    now = int(time.time())
    fleet = Fleet(now - 12 * HOUR, now + 12 * HOUR)
    fleet.slow_down(["search-1"], now - 3 * HOUR, now - 3 * HOUR + 900)
    fleet.slow_down([pod for pod in PODS if pod.startswith("checkout")], now + 30, now + 900)
    say("Starting Prometheus, with twelve hours of history for six made-up pods, and Alertmanager.")
    settings = {"scrape_configs": [Exporter(fleet).job()]}
    prometheus = running.enter_context(closing(Prometheus(directory, fleet.lines(until=now), settings)))
    (directory / "alerts").mkdir()
    alertmanager = running.enter_context(closing(Alertmanager(directory / "alerts", ROUTES.read_text())))
    arguments = ["watch", prometheus.url, "--query", '{team=~".+"}', "--step", "15s"]
    arguments += ["--alertmanager", alertmanager.url, "--checkpoint", str(directory / "state"), "--port", "0"]
    say(f"$ streamens {shlex.join(arguments)}")
    watch = running.enter_context(closing(Command(arguments, directory / "watch.log")))

    def while_it_runs(condition):
        return eventually(lambda: sys.exit(watch.errors_text) if watch.poll() else condition(), seconds=900)

    (following,) = while_it_runs(lambda: watch.logged("following"))
    say(f"It read {following['samples']:,} samples of {following['series']} series, with no pages.")
    say("The payments team's three pods are now slowing down. The page takes a minute or two.")
    for alert in while_it_runs(alertmanager.alerts):
        say(f"\n{alert['annotations']['summary']}\n{json.dumps(alert['labels'])}\n{alert['generatorURL']}\n")
    if sys.stdin.isatty():
        input(f"The incidents are at {watch.logged('listening')[0]['url']}. Press Enter to stop. ")


def main():
    if not all(map(shutil.which, ["prometheus", "promtool", "prometheus-alertmanager"])):
        sys.exit("On Debian: apt-get install --no-install-recommends prometheus prometheus-alertmanager")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped too
    with suppress(KeyboardInterrupt), TemporaryDirectory() as directory, ExitStack() as running:
        demo(Path(directory), running)


if __name__ == "__main__":
    main()
