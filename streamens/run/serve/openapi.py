"""The service's description, with the output fields of the models in hand."""

from importlib.metadata import version
from typing import Any

import pyarrow as pa

from streamens.output import CONTRIBUTIONS, output_schema
from streamens.run.serve.errors import BODY_SECONDS, MOST_BODY_BYTES, MOST_RECORDS
from streamens.run.serve.models import Models

Json = dict[str, Any]

TYPES = {pa.int64(): "integer", pa.float64(): "number", pa.bool_(): "boolean", pa.string(): "string"}
TYPES[CONTRIBUTIONS] = "array"
REFUSALS = {
    "400": "The body is not JSON.",
    "401": "The bearer token is missing or wrong.",
    "408": f"The body took over {BODY_SECONDS} s to arrive.",
    "413": f"The body is over {MOST_BODY_BYTES:,} bytes, or the list over {MOST_RECORDS:,} records.",
    "422": "An object cannot be used.",
    "503": "The models are not loaded, or the log cannot be written.",
}


def describe(models: Models, needs_token: bool, is_live: bool) -> Json:
    def post(name: str, summary: str, body: str, answer: Json) -> Json:
        operation = {
            "operationId": name,
            "summary": summary,
            "requestBody": {"required": True} | _json(_one_or_list(body)),
            "responses": {"200": {"description": "Done."} | _json(answer)}
            | {code: {"description": text} | _json(_named("Error")) for code, text in REFUSALS.items()},
            "security": [{"bearer": []}] if needs_token else [],
        }
        return {f"/v1/{name}": {"post": operation}}

    fate = "Each is recorded once, by its id." if is_live else "Nothing is learnt."
    posts = post("score", f"Score one record, or a list. {fate}", "Record", _one_or_list("Result"))
    if is_live:
        posts |= post("labels", "Learn one label, or a list.", "Label", _object({"accepted": "integer"}))
        posts |= post(
            "erasures", "Forget a person, by a field's value.", "Erasure", _object({"records": "integer"})
        )
    readiness = _json(_named("Readiness"))
    ready = {"200": {"description": "Ready."} | readiness, "503": {"description": "Not ready."} | readiness}
    healthy = {"200": {"description": "Alive."}, "503": {"description": "It needs a restart."}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "streamens scoring service", "version": version("streamens")},
        "paths": {
            **posts,
            "/healthz": {"get": {"responses": healthy}},
            "/readyz": {"get": {"responses": ready}},
            "/metrics": {"get": {"responses": {"200": {"description": "Prometheus metrics."}}}},
        },
        "components": {
            "schemas": _schemas(models, is_live),
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    }


def _schemas(models: Models, is_live: bool) -> Json:
    fields = {each.name: TYPES.get(each.type) for each in output_schema(models.config)}
    fields |= {} if models.key is None else {"partition": "integer"}
    fields |= {"model_version": "string"} | ({"repeat": "boolean"} if is_live else {}) | {"stale": "boolean"}
    required = [models.config.id, models.config.time] if is_live else [models.key]
    readiness = {"ready": "boolean", "cause": "string", "mode": "string", "stale": "boolean"}
    events = {
        "Label": {"type": "object", "required": [models.config.id]},
        "Erasure": {"type": "object", "minProperties": 1, "maxProperties": 1},
    }
    return (events if is_live else {}) | {
        "Record": {"type": "object", "required": [*filter(None, required)]},
        "Result": _object(fields),
        "Error": _object({"error": "string", "field": "string", "index": "integer"}),
        "Readiness": _object({**readiness, "lag_seconds": "number"}),
    }


def _object(types: dict[str, str | None]) -> Json:
    properties = {name: {"type": [kind, "null"]} if kind else {} for name, kind in types.items()}
    return {"type": "object", "properties": properties, "required": list(types)}


def _named(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _one_or_list(name: str) -> Json:
    return {"oneOf": [_named(name), {"type": "array", "items": _named(name), "maxItems": MOST_RECORDS}]}


def _json(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}
