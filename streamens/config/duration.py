"""Lengths of event time, as people write them."""

import re

from streamens.errors import ConfigError

SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def seconds(text: str, key: str) -> float:
    """The length of a duration such as `90s` or `1.5h`, given as the setting `key`."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", text)
    if not match:
        raise ConfigError(
            f"{key}: {text!r} is neither a number of records nor a time such as 30s, 5m, 2h, 7d or 1w"
        )
    return float(match[1]) * SECONDS_IN[match[2]]
