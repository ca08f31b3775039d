"""The page, its verdicts, metrics and health checks over HTTP, and who may ask for them."""

import json
import re
import socket
import threading
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from hmac import compare_digest
from http import HTTPStatus
from ipaddress import ip_address
from socketserver import ThreadingTCPServer
from typing import Protocol
from urllib.parse import unquote, urlsplit

from prometheus_client import CollectorRegistry, MetricsHandler

from streamens.config.prometheus import ListenSettings
from streamens.errors import ConfigError
from streamens.run.secrets import read_secret
from streamens.run.watch import page
from streamens.run.watch.board import Board
from streamens.run.watch.metrics import Condition

CLIENT_SECONDS = 10  # a client that says nothing for this long loses its thread
STOP_SECONDS = 0.1
STYLE_HASH = b64encode(sha256(page.STYLE.encode()).digest()).decode()
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; img-src data:; form-action 'self'; base-uri 'none'; "
    f"frame-ancestors 'none'; style-src 'sha256-{STYLE_HASH}'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class RefusedError(Exception):
    def __init__(self, status: HTTPStatus, text: str) -> None:
        super().__init__(text)
        self.status = status


class Watched(Protocol):
    name: str
    board: Board
    registry: CollectorRegistry

    def condition(self) -> Condition: ...

    def judge(self, id_: str, verdict: str) -> None:
        """Returns once the verdict would survive a restart. Raises RefusedError."""


class Server(ThreadingTCPServer):
    """It takes its address at once, and answers while `serving`."""

    allow_reuse_address = True  # or a restart would have to wait out the last connections
    daemon_threads = True
    watched: Watched

    def __init__(self, settings: ListenSettings) -> None:
        self.settings = settings
        self.token = read_secret("prometheus.listen.token", settings.token_env, settings.token_file)
        try:
            (self.address_family, *_, address), *_ = socket.getaddrinfo(
                settings.host, settings.port, type=socket.SOCK_STREAM
            )
            if not (ip_address(address[0]).is_loopback or self.token or settings.unauthenticated):
                raise ConfigError(
                    f"other machines can reach {settings.host}, so give a token with --token-file or "
                    "--token-env, or say that there is none with --unauthenticated (or the same keys in "
                    "[prometheus.listen])"
                )
            super().__init__(address, _Handler)  # type: ignore[arg-type]
        except (OSError, UnicodeError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise ConfigError(f"cannot listen on {settings.host!r}, port {settings.port}: {cause}") from None
        host = socket.gethostname() if ip_address(address[0]).is_unspecified else settings.host
        self.local_url = f"http://{f'[{host}]' if ':' in host else host}:{self.server_address[1]}/"
        self.url = (settings.external_url or self.local_url).rstrip("/") + "/"

    @contextmanager
    def serving(self, watched: Watched) -> Iterator[None]:
        self.watched = watched
        threading.Thread(target=self.serve_forever, args=[STOP_SECONDS], daemon=True).start()
        try:
            yield
        finally:
            self.shutdown()


class _Handler(MetricsHandler):
    server: Server
    timeout = CLIENT_SECONDS

    def handle(self) -> None:
        self.registry = self.server.watched.registry
        with suppress(ConnectionError):  # a probe that gave up is not worth a traceback in the log
            super().handle()

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        try:
            if path not in ("/healthz", "/readyz"):
                self._admit(path)
            if self.command == "POST":
                self._judge(path)
            else:
                self._show(path)
        except RefusedError as error:
            asks = error.status == HTTPStatus.UNAUTHORIZED
            self._reply(
                error.status,
                f"{error}\n",
                **({"WWW-Authenticate": 'Basic realm="streamens"'} if asks else {}),
            )

    do_POST = do_GET

    def _show(self, path: str) -> None:
        watched = self.server.watched
        condition, html = watched.condition(), "text/html"
        if path in ("/healthz", "/readyz"):
            trouble = condition.unhealthy if path == "/healthz" else condition.unready
            self._reply(HTTPStatus.SERVICE_UNAVAILABLE if trouble else HTTPStatus.OK, f"{trouble or 'ok'}\n")
        elif path == "/metrics":
            super().do_GET()
        elif path == "/incidents.json":
            listed = [entry.event | {"verdict": entry.verdict} for entry in watched.board.entries()]
            self._reply(HTTPStatus.OK, json.dumps(listed), "application/json")
        elif path == "/":
            text = page.overview(watched.name, watched.board.entries(), condition.status, condition.troubles)
            self._reply(HTTPStatus.OK, text, html)
        elif match := re.fullmatch("/incidents/([^/]+)", path):
            entry = next(
                (each for each in watched.board.entries() if each.event["id"] == unquote(match[1])), None
            )
            text = page.incident(watched.name, entry, condition.status, condition.troubles)
            self._reply(HTTPStatus.OK if entry else HTTPStatus.NOT_FOUND, text, html)
        else:
            raise RefusedError(HTTPStatus.NOT_FOUND, "try /, /incidents.json, /metrics, /healthz or /readyz")

    def _judge(self, path: str) -> None:
        if not (match := re.fullmatch(f"/incidents/([^/]+)/({'|'.join(page.VERDICTS)})", path)):
            raise RefusedError(HTTPStatus.NOT_FOUND, f"post to /incidents/ID/{' or '.join(page.VERDICTS)}")
        self.server.watched.judge(unquote(match[1]), match[2])
        self._reply(HTTPStatus.SEE_OTHER, "done\n", Location=f"../../{page.path_of(unquote(match[1]))}")

    def _admit(self, path: str) -> None:
        server, headers = self.server, self.headers
        # A link from a chat or a pager may be followed. Nothing else may come from another site.
        is_link = self.command == "GET" and headers.get("Sec-Fetch-Dest") == "document"
        is_foreign = headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        own = (None, *(f"{scheme}://{headers['Host']}" for scheme in ("http", "https")), _origin(server.url))
        if (is_foreign and not is_link) or headers["Origin"] not in own:
            raise RefusedError(HTTPStatus.FORBIDDEN, "requests from other sites are refused")
        if server.token is not None:
            if not compare_digest(self._offered_token(), server.token.encode(errors="surrogateescape")):
                raise RefusedError(HTTPStatus.UNAUTHORIZED, "give the token, as a bearer or as the password")
        elif not (self._is_own_host() or (path == "/metrics" and server.settings.unauthenticated)):
            raise RefusedError(HTTPStatus.FORBIDDEN, "to use this host name, put it in --external-url")

    def _offered_token(self) -> bytes:
        """A browser cannot send a bearer token, but asks for a password."""
        scheme, _, value = self.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "basic":
            with suppress(ValueError):
                return b64decode(value).partition(b":")[2]
        return value.encode("latin-1", errors="replace") if scheme.lower() == "bearer" else b""

    def _is_own_host(self) -> bool:
        """Another site can point a name of its own at this address, and would then be the same origin."""
        try:
            host = urlsplit(f"//{self.headers.get('Host', 'localhost')}").hostname or ""
            names = (
                "localhost",
                *(urlsplit(url).hostname for url in (self.server.url, self.server.local_url)),
            )
            return host in names or ip_address(host) is not None
        except ValueError:
            return False

    def _reply(self, status: HTTPStatus, text: str, kind: str = "text/plain", /, **headers: str) -> None:
        body = text.encode(errors="replace")
        self.send_response(status)
        own = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (HEADERS | own | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _origin(url: str) -> str:
    return "{}://{}".format(*urlsplit(url))
