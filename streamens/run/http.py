"""Requests to a server that wants credentials. No error quotes a URL or a header, which may be secret."""

import re
import ssl
from base64 import b64encode
from collections.abc import Mapping
from email.message import Message
from http.client import HTTPException, responses
from importlib.metadata import version
from typing import NamedTuple
from urllib.error import HTTPError, URLError
from urllib.request import HTTPSHandler, Request, build_opener

from streamens.config.access import Access
from streamens.errors import ConfigError
from streamens.run.secrets import NoRedirects, read_secret

MOST_ERROR_BYTES = 4096
TLS_ADVICE = "it speaks TLS, begin the URL with https://"


class NoAnswerError(Exception):
    """The server was not reached, or did not finish."""

    def __init__(self, cause: str, is_timeout: bool = False) -> None:
        super().__init__(cause)
        self.is_timeout = is_timeout


class Reply(NamedTuple):
    status: int
    headers: Message
    body: bytes

    @property
    def is_ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def wants_tls(self) -> bool:
        """What Go's and nginx's TLS ports answer to plain HTTP."""
        return self.status == 400 and bool(re.search(rb"HTTP request (was sent )?to (an )?HTTPS", self.body))

    @property
    def cause(self) -> str:
        advice = f". As {TLS_ADVICE}" if self.wants_tls else ""
        return f"HTTP {self.status} {responses.get(self.status, '')}".rstrip() + advice


class Client:
    """`table` is where `access` is set. Secrets are read for each request, so their files can be rotated."""

    def __init__(self, access: Access, table: str, timeout: float) -> None:
        self._access, self._table, self._timeout = access, table, timeout
        self._user_agent = f"streamens/{version('streamens')}"
        # The system's certificates are slow to load and rarely change. Named files are read each time.
        self._system = None if access.ca_file or access.cert_file else ssl.create_default_context()
        self._tls()  # a file that is missing at the start is a mistake, not an outage
        self._authorization()

    def request(
        self, method: str, url: str, body: bytes | None, headers: Mapping[str, str], most: int | None
    ) -> Reply:
        """At most `most` bytes of a success are read."""
        try:
            opener = build_opener(NoRedirects, HTTPSHandler(context=self._tls()))
            headers = {"User-Agent": self._user_agent, **headers, **self._authorization()}
            request = Request(url, body, dict(headers), method=method)
            try:
                with opener.open(request, timeout=self._timeout) as answer:
                    return Reply(answer.status, answer.headers, answer.read(most))
            except HTTPError as error:
                with error:
                    return Reply(error.code, error.headers, error.read(MOST_ERROR_BYTES))
        except ConfigError as error:
            raise NoAnswerError(str(error)) from None
        except (OSError, HTTPException, ValueError) as error:
            raise self._no_answer(error.reason if isinstance(error, URLError) else error, url) from None

    def _tls(self) -> ssl.SSLContext:
        if self._system:
            return self._system
        access, key = self._access, "ca_file"
        try:
            context = ssl.create_default_context(cafile=access.ca_file)
            if access.cert_file is not None:
                key = "cert_file" if access.key_file is None else "cert_file and key_file"
                context.load_cert_chain(access.cert_file, access.key_file, password="")  # never a prompt
        except OSError as error:
            cause = "not PEM that can be used" if isinstance(error, ssl.SSLError) else error.strerror
            raise ConfigError(f"{self._table}.{key}: {cause}") from None
        return context

    def _authorization(self) -> dict[str, str]:
        access, table = self._access, self._table
        if token := read_secret(f"{table}.token", access.token_env, access.token_file):
            if not re.fullmatch(r"[!-~]+", token):
                key = "token_file" if access.token_env is None else "token_env"
                raise ConfigError(f"{table}.{key}: a token is one line of ASCII with no spaces")
            return {"Authorization": f"Bearer {token}"}
        if password := read_secret(f"{table}.password", access.password_env, access.password_file):
            pair = f"{access.username}:{password}".encode(errors="surrogateescape")
            return {"Authorization": f"Basic {b64encode(pair).decode()}"}
        return {}

    def _no_answer(self, error: object, url: str) -> NoAnswerError:
        if isinstance(error, TimeoutError):
            return NoAnswerError(f"no answer in {self._timeout:g} s", is_timeout=True)
        if isinstance(error, ssl.SSLError):
            return NoAnswerError(f"TLS: {error.reason}")
        if isinstance(error, ConnectionResetError | BrokenPipeError) and url.startswith("http:"):
            return NoAnswerError(f"it hung up. If {TLS_ADVICE}")  # Go's 400 often comes too late to be read
        has_words = isinstance(error, OSError) and error.strerror
        return NoAnswerError(str(has_words or type(error).__name__))
