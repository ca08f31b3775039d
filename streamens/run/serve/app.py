"""The routes."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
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
from streamens.run.serve.live import LiveSource
from streamens.run.serve.metrics import Metrics
from streamens.run.serve.source import ModelSource


def make_app(source: ModelSource, token: str | None, is_alive: Callable[[], bool]) -> Starlette:
    routes = _Routes(source, token, is_alive)
    return Starlette(
        routes=[
            Route("/v1/score", routes.score, methods=["POST"]),
            Route("/v1/labels", routes.labels, methods=["POST"]),
            Route("/v1/erasures", routes.erasures, methods=["POST"]),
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
        self._registry = CollectorRegistry()
        self._registry.register(self._metrics)
        ProcessCollector(registry=self._registry)

    async def score(self, request: Request) -> Response:
        began = perf_counter()
        response = await self._answer(request, self._score)
        self._metrics.answered(int(response.status_code), perf_counter() - began)
        return response

    async def _score(self, given: Any) -> Any:
        source = self._source
        if isinstance(source, LiveSource):
            results = await run_in_threadpool(source.score, given)
        elif isinstance(given, list):
            results = await run_in_threadpool(scoring.score_list, source.models, given)
        else:
            results = [await self._batcher.score(scoring.check(source.models, given))]
        self._metrics.scored(len(results))
        stale = {"stale": source.is_stale()}
        return [each | stale for each in results] if isinstance(given, list) else results[0] | stale

    async def labels(self, request: Request) -> Response:
        return await self._answer(request, partial(self._record, LiveSource.label, "accepted"))

    async def erasures(self, request: Request) -> Response:
        return await self._answer(request, partial(self._record, LiveSource.erase, "records"))

    async def _record(self, take: Callable[[LiveSource, Any], int], counted: str, given: Any) -> Any:
        if not isinstance(self._source, LiveSource):
            cause = f"this service is {self._source.mode}, and records nothing: see serve --live"
            raise RequestError(cause, status=HTTPStatus.NOT_FOUND)
        return {counted: await run_in_threadpool(take, self._source, given)}

    async def _answer(self, request: Request, answer: Callable[[Any], Awaitable[Any]]) -> Response:
        try:
            self._authorise(request)
            response = _json(await answer(scoring.decode(await _body(request))))
        except RequestError as error:
            response = _json(error.body(), error.status)
            if error.status == HTTPStatus.UNAUTHORIZED:
                response.headers["WWW-Authenticate"] = "Bearer"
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
        source, cause = self._source, self._source.why_unready()
        models = {"mode": source.mode, "stale": source.is_stale(), "lag_seconds": source.lag()}
        status = HTTPStatus.SERVICE_UNAVAILABLE if cause else HTTPStatus.OK
        return _json({"ready": not cause, "cause": cause} | models, status)

    async def metrics(self, request: Request) -> Response:
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(self._registry), headers={"Content-Type": content_type})

    async def openapi(self, request: Request) -> Response:
        is_live = isinstance(self._source, LiveSource)
        return _json(openapi.describe(self._source.models, self._token is not None, is_live))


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
