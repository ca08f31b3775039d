"""JSON Schema. It gives the fields' kinds; messages are not validated against it."""

import json
from functools import partial
from typing import Any

from streamens.errors import InputError
from streamens_connectors.limits import MAX_DEPTH
from streamens_connectors.schemas.layout import Described, Layout, kinds_of


def json_layout(text: str) -> Layout:
    try:
        root = json.loads(text)
        return Layout(bytes, kinds_of(root, partial(_describe, root)))
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"not a JSON schema: {error}") from None


def _describe(root: Any, node: Any) -> Described[Any]:
    node = _resolved(root, node)
    if isinstance(node.get("properties"), dict):
        return dict(node["properties"])
    if "enum" in node:
        return "category"
    types = node.get("type")
    match [each for each in (types if isinstance(types, list) else [types]) if each != "null"]:
        case ["number"]:
            return "number"
        case ["string"]:
            return "time" if node.get("format") in ("date", "date-time") else "string"
    return None


def _resolved(root: Any, node: Any) -> dict[str, Any]:
    """Past references within the document, and past a choice between null and one type."""
    for _ in range(MAX_DEPTH):
        if not isinstance(node, dict):
            break
        if str(node.get("$ref")).startswith("#"):
            steps, node = node["$ref"].split("/")[1:], root
            for step in steps:
                node = node.get(step) if isinstance(node, dict) else None
        elif choices := node.get("oneOf") or node.get("anyOf"):
            others = [each for each in choices if not isinstance(each, dict) or each.get("type") != "null"]
            node = others[0] if len(others) == 1 else None
        else:
            return node
    return {}
