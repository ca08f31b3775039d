"""The routes."""

import asyncio
from collections.abc import Callable
from hmac import compare_digest
from http import HTTPStatus
from time import perf_counter
from typing import Any

import msgspec
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from streamens.run.serve import openapi, scoring
from streamens.run.serve.batcher import Batcher
from streamens.run.serve.errors import BODY_SECONDS, MOST_BODY_BYTES, RequestError
from streamens.run.serve.metrics import Metrics
from streamens.run.serve.models import ModelSource


def make_app(source: ModelSource, token: str | None, is_alive: Callable[[], bool]) -> Starlette:
    routes = _Routes(source, token, is_alive)
    return Starlette(
        routes=[
            Route("/v1/score", routes.score, methods=["POST"]),
            Route("/healthz", routes.healthz),
            Route("/readyz", routes.readyz),
            Route("/metrics", routes.metrics),
            Route("/openapi.json", routes.openapi),
        ]
    )


class _Routes:
    def __init__(self, source: ModelSource, token: str | None, is_alive: Callable[[], bool]) -> None:
        self._source, self._is_alive = source, is_alive
        self._token = None if token is None else token.encode()
        self._batcher, self._metrics = Batcher(), Metrics(source)
        self._registry = CollectorRegistry(support_collectors_without_names=True)
        self._registry.register(self._metrics)
        ProcessCollector(registry=self._registry)

    async def score(self, request: Request) -> Response:
        began, records = perf_counter(), 0
        try:
            self._authorise(request)
            given, models = scoring.decode(await _body(request)), self._source.models
            if isinstance(given, list):
                response = _json(await run_in_threadpool(scoring.score_list, models, given))
                records = len(given)
            else:
                response, records = _json(await self._batcher.score(scoring.check(models, given))), 1
        except RequestError as error:
            response = _json(error.body(), error.status)
            if error.status == HTTPStatus.UNAUTHORIZED:
                response.headers["WWW-Authenticate"] = "Bearer"
        self._metrics.answered(int(response.status_code), records, perf_counter() - began)
        return response

    def _authorise(self, request: Request) -> None:
        if self._token is not None:
            scheme, _, offered = request.headers.get("authorization", "").encode("latin-1").partition(b" ")
            if scheme.lower() != b"bearer" or not compare_digest(offered.strip(), self._token):
                raise RequestError("the bearer token is missing or wrong", status=HTTPStatus.UNAUTHORIZED)

    async def healthz(self, request: Request) -> Response:
        if self._is_alive():
            return PlainTextResponse("ok\n")
        return PlainTextResponse("the models are no longer updated\n", HTTPStatus.SERVICE_UNAVAILABLE)

    async def readyz(self, request: Request) -> Response:
        cause, lags = self._source.why_unready(), self._source.lags()
        lag = round(max(lags.values()), 3) if lags else None
        status = HTTPStatus.SERVICE_UNAVAILABLE if cause else HTTPStatus.OK
        return _json({"ready": not cause, "cause": cause, "lag_seconds": lag}, status)

    async def metrics(self, request: Request) -> Response:
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(self._registry), headers={"Content-Type": content_type})

    async def openapi(self, request: Request) -> Response:
        return _json(openapi.describe(self._source.models, self._token is not None))


async def _body(request: Request) -> bytes:
    """Not Starlette's own limit, whose refusal is neither JSON nor counted."""
    pieces, size = [], 0
    if int(request.headers.get("content-length", 0)) > MOST_BODY_BYTES:
        raise _too_large()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for piece in request.stream():
                pieces.append(piece)
                if (size := size + len(piece)) > MOST_BODY_BYTES:
                    raise _too_large()
    except (TimeoutError, ClientDisconnect):
        cause = f"the whole body did not arrive in {BODY_SECONDS} s"
        raise RequestError(cause, status=HTTPStatus.REQUEST_TIMEOUT) from None
    return b"".join(pieces)


def _too_large() -> RequestError:
    cause = f"the body is over the limit of {MOST_BODY_BYTES:,} bytes"
    return RequestError(cause, status=HTTPStatus.REQUEST_ENTITY_TOO_LARGE)


def _json(value: Any, status: HTTPStatus = HTTPStatus.OK) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")
