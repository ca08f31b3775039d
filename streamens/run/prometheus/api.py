"""Prometheus's HTTP API, which Thanos, Mimir and VictoriaMetrics serve too."""

import gzip
import re
import zlib
from typing import Any, Generic, NamedTuple, TypeVar
from urllib.parse import urlencode

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamens.config.prometheus import PrometheusSettings
from streamens.errors import ConfigError, InputError
from streamens.run.http import Client, NoAnswerError, Reply
from streamens.run.secrets import read_secret

Data = TypeVar("Data")

MOST_CHARACTERS = 300  # of a server's message
ABOUT_SIZE = re.compile("too many|exceed|limit|more than|too long|not enough memory", re.IGNORECASE)
_NONE = msgspec.Raw(b"[]")


class UnavailableError(InputError):
    """The server gave no answer to the query. It may later."""

    def __init__(self, message: str, is_timeout: bool = False) -> None:
        super().__init__(message)
        self.is_timeout = is_timeout


class QueryError(InputError):
    """The server will not run this query."""

    @property
    def is_about_size(self) -> bool:
        return bool(ABOUT_SIZE.search(str(self)))


class Series(msgspec.Struct):
    """Left as JSON: labels are parsed once for each series, and samples without an object for each."""

    metric: msgspec.Raw
    values: msgspec.Raw = _NONE
    histograms: msgspec.Raw = _NONE

    @property
    def labels(self) -> dict[str, str]:
        return msgspec.json.decode(self.metric, type=dict[str, str])

    @property
    def is_histogram(self) -> bool:
        return len(self.histograms) > len(_NONE)


class Matrix(NamedTuple):
    series: list[Series]
    doubt: str | None  # why some series may be left out

    def samples(self) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.float64]]:
        """For every sample: the index of its series, its time and its value."""
        texts = [bytes(each.values) for each in self.series]
        counts = np.array([text.count(b"[") - 1 for text in texts], np.int64)
        joined = b",".join(text for text, count in zip(texts, counts, strict=True) if count)
        try:
            pairs = np.fromstring(joined.translate(None, b'[]"'), sep=",").reshape(counts.sum(), 2)
        except ValueError:
            raise UnavailableError("Prometheus: the answer has samples that are not numbers") from None
        return np.repeat(np.arange(len(counts)), counts), pairs[:, 0], pairs[:, 1]


class _Result(msgspec.Struct):
    result: list[Series]


class _Answer(msgspec.Struct, Generic[Data], rename="camel"):
    data: Data
    warnings: list[str] = []
    is_partial: bool = False  # VictoriaMetrics

    @property
    def doubt(self) -> str | None:
        """Prometheus's remarks on an expression come as warnings too, and leave nothing out."""
        warnings = [text[:MOST_CHARACTERS] for text in self.warnings if not text.startswith("PromQL ")]
        return next(iter(warnings), "a store did not answer" if self.is_partial else None)


class _Failure(msgspec.Struct):
    error: str


class Api:
    def __init__(self, settings: PrometheusSettings) -> None:
        if settings.url is None:
            raise ConfigError("name the server: give its URL, or set prometheus.url")
        self.url = settings.url.rstrip("/").removesuffix("/api/v1")
        self._settings = settings
        self._client = Client(settings, "prometheus", settings.seconds("timeout"))
        self._headers()
        self.requests = 0

    def range(self, expression: str, start: int, end: int, step: int) -> Matrix:
        # Without `nocache`, VictoriaMetrics may move the steps, and answers from before late samples came.
        asked = {"query": expression, "start": start, "end": end, "step": step, "nocache": 1}
        answer = self._ask("query_range", asked, _Answer[_Result], post=True)
        return Matrix(answer.data.result, answer.doubt)

    def raw(self, selector: str, seconds: int, end: int) -> Matrix:
        """The samples as they were stored."""
        asked = {"query": f"{selector}[{seconds}s]", "time": end}
        answer = self._ask("query", asked, _Answer[_Result], post=True)
        return Matrix(answer.data.result, answer.doubt)

    def label_values(self, label: str, selector: str, start: int, end: int) -> list[str]:
        asked = {"match[]": selector, "start": start, "end": end}
        return sorted(self._ask(f"label/{label}/values", asked, _Answer[list[str] | None]).data or [])

    def types(self) -> dict[str, str]:
        """By metric family. Recording rules have none, and some servers keep none at all."""
        try:
            described = self._ask("metadata", {}, _Answer[dict[str, list[dict[str, Any]]]], optional=True)
        except QueryError:
            return {}
        return {name: each[0].get("type", "") for name, each in described.data.items() if each}

    def _ask(
        self, path: str, asked: dict[str, Any], kind: type[Data], post: bool = False, optional: bool = False
    ) -> Data:
        url, form = f"{self.url}/api/v1/{path}", urlencode(asked)
        self.requests += 1
        try:
            method, where, body = ("POST", url, form.encode()) if post else ("GET", f"{url}?{form}", None)
            reply = self._client.request(method, where, body, self._headers(), most=None)
            if (
                reply.headers.get("Content-Encoding") == "gzip"
            ):  # if asked for, which doubles the server's work
                reply = reply._replace(body=gzip.decompress(reply.body))
            if reply.is_ok:
                return msgspec.json.decode(reply.body, type=kind)
        except (NoAnswerError, ConfigError) as error:
            is_timeout = isinstance(error, NoAnswerError) and error.is_timeout
            raise UnavailableError(f"{self.url}: {error}", is_timeout) from None
        except (msgspec.DecodeError, zlib.error, EOFError, gzip.BadGzipFile):
            raise UnavailableError(f"{self.url}: the answer is not that of Prometheus's API") from None
        raise QueryError(reply.cause) if optional and reply.status in (400, 404, 501) else self._error(reply)

    def _error(self, reply: Reply) -> InputError:
        try:
            message = msgspec.json.decode(reply.body, type=_Failure).error[:MOST_CHARACTERS]
        except msgspec.DecodeError:  # a proxy's page, which says nothing of the query
            return UnavailableError(f"{self.url}: {reply.cause}", is_timeout=reply.status == 504)
        if reply.status in (400, 413, 422):
            return QueryError(message)
        return UnavailableError(f"{self.url}: {reply.cause}", is_timeout=reply.status in (503, 504))

    def _headers(self) -> dict[str, str]:
        files = self._settings.header_files.items()
        secret = {name: read_secret(f"prometheus.header_files.{name}", None, file) for name, file in files}
        headers = self._settings.headers | {n: v or "" for n, v in secret.items()}
        for name, value in headers.items():
            if not re.fullmatch(r"[ -~]*", value):
                raise ConfigError(f"prometheus: the header {name} must be one line of ASCII")
        return headers
