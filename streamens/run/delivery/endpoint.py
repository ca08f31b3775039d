"""Posting JSON to one URL. No error quotes the URL, a header or the reply: any may hold a secret."""

import json
from collections.abc import Callable
from hashlib import sha256

from streamens.config.notify import NotifySettings
from streamens.errors import ConfigError
from streamens.run import logs
from streamens.run.backoff import Backoff
from streamens.run.http import Client, NoAnswerError, Reply

TIMEOUT_SECONDS = 10
TRY_LATER = (408, 425, 429)


class DeliveryError(Exception):
    """A refusal may be of the event, or of every request, as with an expired token or a proxy's bad day."""

    def __init__(self, cause: str, is_refusal: bool = False) -> None:
        super().__init__(cause)
        self.is_refusal = is_refusal


class Endpoint:
    """`name` stands for it in the log and in metrics."""

    def __init__(self, name: str, url: Callable[[], str], settings: NotifySettings) -> None:
        self.name, self._url = name, url
        self._client = Client(settings, "notify", TIMEOUT_SECONDS)
        self.backoff = Backoff()
        self.requests = {"taken": 0, "refused": 0, "failed": 0}
        self.cause: str | None = None  # of the last request's failure
        url()  # a secret that is missing at the start is a mistake, not an outage

    def post(self, payload: object) -> None:
        try:
            self.send(payload)
        except DeliveryError as error:
            self.requests["refused" if error.is_refusal else "failed"] += 1
            self.cause = str(error)
            if self.backoff.fail():
                logs.warn(
                    "receiver_failed", receiver=self.name, cause=self.cause, failures=self.backoff.failures
                )
            raise
        self.requests["taken"] += 1
        self.cause = None
        if failures := self.backoff.succeed():
            logs.info("receiver_recovered", receiver=self.name, failures=failures)

    def send(self, payload: object) -> None:
        """As `post`, with no record kept."""
        body = json.dumps(payload).encode()
        headers = {"Content-Type": "application/json", "Idempotency-Key": sha256(body).hexdigest()}
        if not (reply := self._request("POST", body, headers)).is_ok:
            is_refusal = 400 <= reply.status < 500 and reply.status not in TRY_LATER and not reply.wants_tls
            raise DeliveryError(reply.cause, is_refusal)

    def reach(self) -> None:
        """Ask something that no server acts on. Many refuse it, which still shows that they are there."""
        if (reply := self._request("OPTIONS", None, {})).wants_tls:
            raise DeliveryError(reply.cause)

    def _request(self, method: str, body: bytes | None, headers: dict[str, str]) -> Reply:
        try:
            return self._client.request(method, self._url(), body, headers, most=0)
        except (NoAnswerError, ConfigError) as error:
            raise DeliveryError(str(error)) from None
