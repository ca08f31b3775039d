"""Listening, and stopping."""

import asyncio
import gc
import logging
import resource
import signal
import socket
import sys
from collections.abc import Callable
from ipaddress import ip_address
from threading import Event, Thread

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from streamens.compiled.ahead import compile_ahead
from streamens.compiled.declared import packages_for
from streamens.config.serve import ServeSettings
from streamens.errors import ConfigError
from streamens.run import logs
from streamens.run.secrets import read_secret
from streamens.run.serve.app import make_app
from streamens.run.serve.errors import HEADER_SECONDS, MOST_HEADER_BYTES
from streamens.run.serve.source import ModelSource

STOP_SECONDS = 15  # for the requests in hand, and again for the models' thread
KEEP_ALIVE_SECONDS = 75  # longer than a load balancer's usual minute, so that it is the one to hang up
OPEN_FILES = 10_240  # the most that macOS grants
SWITCH_SECONDS = 0.0005  # by default, a request would wait 5 ms for the interpreter, and more than once


def run_service(settings: ServeSettings, make_source: Callable[[], ModelSource]) -> None:
    """Until SIGTERM or Ctrl-C. The address is settled first, since loading models may take a while."""
    token = read_secret("serve.token", settings.token_env, settings.token_file)
    if token is not None and not (token.isascii() and token.isprintable() and token == token.strip()):
        raise ConfigError("the token must be one line of ASCII, with no space at either end")
    with _bound(settings, has_token=token is not None) as listener:
        logs.start_logging(verbose=False)
        logging.getLogger("uvicorn").handlers = logs.logger.handlers
        source, stopping = make_source(), Event()
        compile_ahead(packages_for(source.models.config))  # or a request would wait for it
        threads = [
            Thread(target=job, args=[stopping], daemon=True) for job in (source.run, source.look_after)
        ]
        config = uvicorn.Config(
            make_app(source, token, lambda: all(each.is_alive() for each in threads)),
            http=_TimelyHeaders,
            h11_max_incomplete_event_size=MOST_HEADER_BYTES,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level=logging.ERROR,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=STOP_SECONDS,
        )
        server = uvicorn.Server(config)
        for number in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises it again once it has stopped
            signal.signal(number, server.handle_exit)
        sys.setswitchinterval(SWITCH_SECONDS)
        gc.freeze()  # or a full collection would walk all that was imported while a request waits
        _allow_open_files()
        for thread in threads:
            thread.start()
        listener.listen()
        host, port = listener.getsockname()[:2]
        logs.info("listening", url=f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
        try:
            server.run([listener])
        finally:
            stopping.set()
            threads[0].join(STOP_SECONDS)
            source.close()
    logs.info("stopped")


def _bound(settings: ServeSettings, has_token: bool) -> socket.socket:
    listener = None
    try:
        (family, kind, protocol, _, address), *_ = socket.getaddrinfo(
            settings.host, settings.port, type=socket.SOCK_STREAM
        )
        if not (ip_address(address[0]).is_loopback or has_token or settings.unauthenticated):
            raise ConfigError(
                f"other machines can reach {settings.host}, so give a bearer token with --token-file or "
                "--token-env, or say that there is none with --unauthenticated (or the same keys in [serve])"
            )
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        if listener:
            listener.close()
        cause = error.strerror if isinstance(error, OSError) else error
        raise ConfigError(f"cannot listen on {settings.host!r}, port {settings.port}: {cause}") from None
    return listener


def _allow_open_files() -> None:
    """The usual limit of 1,024 is soon used up by connections that are waiting to time out."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < OPEN_FILES:  # no limit at all may be written as -1
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < OPEN_FILES else OPEN_FILES, hard))


class _TimelyHeaders(H11Protocol):
    """uvicorn times a connection only between a response and the next byte.

    The parser is h11, because httptools drops the body of a request that offers `Upgrade: h2c`.
    """

    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_headers(True)

    def handle_events(self) -> None:
        super().handle_events()
        is_between_requests = self.cycle is None or self.cycle.response_complete
        self._await_headers(is_between_requests and self.timeout_keep_alive_task is None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._await_headers(False)
        super().connection_lost(exc)

    def _await_headers(self, is_waiting: bool) -> None:
        if is_waiting and self._deadline is None:
            self._deadline = self.loop.call_later(HEADER_SECONDS, self.transport.close)
        elif not is_waiting and self._deadline is not None:
            self._deadline.cancel()
            self._deadline = None
