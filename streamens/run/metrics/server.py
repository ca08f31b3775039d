"""/metrics, /healthz and /readyz over HTTP."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from socketserver import ThreadingTCPServer
from typing import NamedTuple

from prometheus_client import CollectorRegistry, MetricsHandler, ProcessCollector

from streamens.config.metrics import MetricsSettings
from streamens.config.schema import Config
from streamens.errors import ConfigError
from streamens.run.metrics.monitor import Monitor

CLIENT_SECONDS = 10  # a client that says nothing for this long loses its thread
STOP_SECONDS = 0.1  # the longest that stopping the server holds up an exit


class Served(NamedTuple):
    monitor: Monitor
    url: str  # of /metrics, with the port that was taken


@contextmanager
def serve(config: Config) -> Iterator[Served]:
    """Listen where `config.metrics` says, and serve what the monitor is told."""
    monitor = Monitor(config)
    try:
        server = _Server(config.metrics, monitor)
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise ConfigError(
            f"cannot serve metrics on {config.metrics.host!r}, port {config.metrics.port}: {cause}. "
            "Choose another port, or 0 for a free one, and check metrics.host"
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=[STOP_SECONDS], daemon=True).start()
        try:
            yield Served(monitor, server.url)
        finally:
            server.shutdown()


class _Server(ThreadingTCPServer):
    allow_reuse_address = True  # or a restart would have to wait out the last connections
    daemon_threads = True

    def __init__(self, settings: MetricsSettings, monitor: Monitor) -> None:
        self.checks = {"/healthz": monitor.health.why_unhealthy, "/readyz": monitor.health.why_unready}
        self.registry = CollectorRegistry(auto_describe=True)
        self.registry.register(monitor)
        ProcessCollector(registry=self.registry)
        self.address_family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        super().__init__((settings.host, settings.port), _Handler)
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        self.url = f"http://{host}:{self.server_address[1]}/metrics"


class _Handler(MetricsHandler):
    server: _Server
    timeout = CLIENT_SECONDS

    def handle(self) -> None:
        self.registry = self.server.registry
        with suppress(ConnectionError):  # a probe that gave up is not worth a traceback in the log
            super().handle()

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path == "/metrics":
            super().do_GET()
        elif path not in self.server.checks:
            self._reply(HTTPStatus.NOT_FOUND, "try /metrics, /healthz or /readyz")
        elif trouble := self.server.checks[path]():
            self._reply(HTTPStatus.SERVICE_UNAVAILABLE, trouble)
        else:
            self._reply(HTTPStatus.OK, "ok")

    def _reply(self, status: HTTPStatus, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.end_headers()
        self.wfile.write(f"{text}\n".encode())
