"""Posting JSON to one URL. No error quotes the URL, a header or the reply: any may hold a secret."""

import json
import re
import ssl
from base64 import b64encode
from collections.abc import Callable
from hashlib import sha256
from http.client import HTTPException, responses
from importlib.metadata import version
from urllib.error import HTTPError, URLError
from urllib.request import Request, build_opener

from streamens.config.notify import NotifySettings
from streamens.errors import ConfigError
from streamens.run import logs
from streamens.run.backoff import Backoff
from streamens.run.secrets import NoRedirects, read_secret

TIMEOUT_SECONDS = 10
ABOUT_THE_BODY = (400, 409, 413, 422)
TRY_LATER = (408, 425, 429)


class DeliveryError(Exception):
    def __init__(self, cause: str, status: int = 0) -> None:
        super().__init__(cause)
        self.is_refusal = 400 <= status < 500 and status not in TRY_LATER
        # Any other refusal may be of every request, as with an expired token or a wrong path.
        self.is_about_the_body = status in ABOUT_THE_BODY


class Endpoint:
    """`name` stands for it in the log. Secrets are read for each request, so their files can be rotated."""

    def __init__(self, name: str, url: Callable[[], str], settings: NotifySettings) -> None:
        self._name, self._url, self._settings = name, url, settings
        self._opener = build_opener(NoRedirects)
        self._opener.addheaders = [("User-Agent", f"streamens/{version('streamens')}")]
        self.backoff = Backoff()
        self._request(b"")  # a secret that is missing at the start is a mistake, not an outage

    def post(self, payload: object) -> None:
        try:
            self._exchange(json.dumps(payload).encode())
        except DeliveryError as error:
            if not error.is_about_the_body and self.backoff.fail():
                failures = self.backoff.failures
                logs.warn("receiver_failed", receiver=self._name, cause=str(error), failures=failures)
            raise
        if failures := self.backoff.succeed():
            logs.info("receiver_recovered", receiver=self._name, failures=failures)

    def _exchange(self, body: bytes) -> None:
        try:
            self._opener.open(self._request(body), timeout=TIMEOUT_SECONDS).close()
        except HTTPError as error:
            error.close()
            cause = f"HTTP {error.code} {responses.get(error.code, '')}".rstrip()
            raise DeliveryError(cause, error.code) from None
        except ConfigError as error:
            raise DeliveryError(str(error)) from None
        except (OSError, HTTPException, ValueError) as error:
            raise DeliveryError(_cause(error.reason if isinstance(error, URLError) else error)) from None

    def _request(self, body: bytes) -> Request:
        headers = {"Content-Type": "application/json", "Idempotency-Key": sha256(body).hexdigest()}
        return Request(self._url(), body, headers | _authorization(self._settings))


def _authorization(settings: NotifySettings) -> dict[str, str]:
    if token := read_secret("notify.token", settings.token_env, settings.token_file):
        if not re.fullmatch(r"[!-~]+", token):
            key = "token_file" if settings.token_env is None else "token_env"
            raise ConfigError(f"notify.{key}: a token is one line of ASCII with no spaces")
        return {"Authorization": f"Bearer {token}"}
    if password := read_secret("notify.password", settings.password_env, settings.password_file):
        pair = f"{settings.username}:{password}".encode(errors="surrogateescape")
        return {"Authorization": f"Basic {b64encode(pair).decode()}"}
    return {}


def _cause(error: object) -> str:
    if isinstance(error, TimeoutError):
        return f"no answer in {TIMEOUT_SECONDS} s"
    if isinstance(error, ssl.SSLError):
        return f"TLS: {error.reason}"
    return error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__
