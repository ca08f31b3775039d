"""A series' labels as one text, in Prometheus's notation: `node_load1{instance="a:9100",job="node"}`."""

import json
import re
from collections.abc import Mapping

NAME = "__name__"

_METRIC, _LABEL = r"[a-zA-Z_:][a-zA-Z0-9_:]*", r"[a-zA-Z_][a-zA-Z0-9_]*"
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_PAIR = rf"({_LABEL}|{_QUOTED})=({_QUOTED})"
_WHOLE = re.compile(rf"({_METRIC})?\{{((?:{_PAIR}(?:,{_PAIR})*)?)\}}")


def text(labels: Mapping[str, str]) -> str:
    """The same labels always give the same text, which is also a selector for the series."""
    metric = labels[NAME] if re.fullmatch(_METRIC, labels.get(NAME, "")) else ""
    pairs = (
        f"{name if re.fullmatch(_LABEL, name) else quoted(name)}={quoted(value)}"
        for name, value in sorted(labels.items())
        if not (metric and name == NAME)
    )
    return f"{metric}{{{','.join(pairs)}}}"


def parse(series: str) -> dict[str, str] | None:
    """The labels, with the metric as `__name__`. None for any other text."""
    if not (match := _WHOLE.fullmatch(series)):
        return None
    try:
        labels = {_unquoted(name): _unquoted(value) for name, value in re.findall(_PAIR, match[2])}
    except ValueError:
        return None
    return {NAME: match[1]} | labels if match[1] else labels


def quoted(value: str) -> str:
    """PromQL reads JSON's escapes."""
    return json.dumps(value, ensure_ascii=False)


def _unquoted(word: str) -> str:
    return str(json.loads(word)) if "\\" in word else word.strip('"')
