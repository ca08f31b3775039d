"""OAuth tokens for the brokers. No error quotes a secret, a token or a reply."""

import pkgutil
import time
from base64 import b64encode
from functools import cache
from http.client import HTTPException
from threading import Lock
from urllib.error import HTTPError
from urllib.parse import quote_plus, urlencode
from urllib.request import Request, build_opener

import msgspec

from streamens.config.kafka import SaslSettings
from streamens.errors import ConfigError
from streamens.run.secrets import NoRedirects, read_secret
from streamens_connectors.kafka.interface import FatalError, RetriableError, Token

TIMEOUT_SECONDS = 10
MOST_REPLY_BYTES = 1 << 20
# Sooner than either library asks again, which is after four fifths of a token's life or more.
RENEW_AFTER = 0.5
LATEST_EXPIRY = 1e11  # in seconds, the year 5138; in milliseconds, 1973


class _Reply(msgspec.Struct):
    access_token: str
    expires_in: float = 300  # optional in RFC 6749


class Tokens:
    """One token serves all of a process's connections, until it is half spent."""

    def __init__(self, settings: SaslSettings) -> None:
        self._settings = settings
        self._lock = Lock()
        self._token, self._renew_at = Token("", 0), 0.0

    def __call__(self) -> Token:
        with self._lock:
            if (now := time.time()) >= self._renew_at:
                try:
                    self._token = self._from_callback() if self._settings.token_callback else self._request()
                    self._renew_at = now + RENEW_AFTER * (self._token.expires_at - now)
                except RetriableError:
                    if time.time() >= self._token.expires_at:
                        raise
            return self._token

    def _from_callback(self) -> Token:
        key = "kafka.sasl.token_callback"
        try:
            callback = pkgutil.resolve_name(self._settings.token_callback or "")
        except (ImportError, AttributeError) as error:
            raise ConfigError(f"{key}: {error}") from None
        try:
            given = callback()
        except Exception as error:
            raise RetriableError(f"{key} raised {type(error).__name__}") from None
        match given:
            case (str(value), int(expiry) | float(expiry)) if time.time() < expiry < LATEST_EXPIRY:
                return Token(value, expiry)
        raise ConfigError(f"{key} must return a token and the time of its expiry, in seconds since 1970")

    def _request(self) -> Token:
        """The client credentials grant of RFC 6749."""
        settings, key = self._settings, "kafka.sasl.token_url"
        secret = read_secret("kafka.sasl.password", settings.password_env, settings.password_file)
        pair = ":".join(quote_plus(part or "") for part in (settings.username, secret))
        form = {"grant_type": "client_credentials"} | ({"scope": settings.scope} if settings.scope else {})
        headers = {
            "Authorization": f"Basic {b64encode(pair.encode()).decode()}",
            "Accept": "application/json",
        }
        request = Request(settings.token_url or "", urlencode(form).encode(), headers)
        asked_at = time.time()
        try:
            with build_opener(NoRedirects).open(request, timeout=TIMEOUT_SECONDS) as response:
                reply = msgspec.json.decode(response.read(MOST_REPLY_BYTES), type=_Reply, strict=False)
        except HTTPError as error:
            error.close()
            if error.code < 500 and error.code not in (408, 429):
                advice = "check the URL, the username, the password and the scope"
                raise FatalError(f"{key}: refused with HTTP {error.code}; {advice}") from None
            raise RetriableError(f"{key}: HTTP {error.code}") from None
        except (OSError, HTTPException) as error:
            raise RetriableError(f"{key}: {getattr(error, 'reason', type(error).__name__)}") from None
        except msgspec.MsgspecError:
            raise RetriableError(f"{key}: the reply is not JSON with an access_token") from None
        return Token(reply.access_token, asked_at + reply.expires_in)


def tokens_for(settings: SaslSettings) -> Tokens:
    return _shared(msgspec.json.encode(settings))


@cache
def _shared(settings: bytes) -> Tokens:
    return Tokens(msgspec.json.decode(settings, type=SaslSettings))
