"""A review budget, as people write it."""

import re
from typing import NamedTuple

from streamens.config.duration import SECONDS_IN


class Budget(NamedTuple):
    """So many reviews for each record, or for each `period` seconds of event time."""

    reviews: float
    period: float | None = None


def budget_of(setting: float | str) -> Budget:
    if not isinstance(setting, str):
        return Budget(setting)
    match = re.fullmatch(r"([0-9]{1,9}) ?/ ?([0-9]{1,9}(?:\.[0-9]{1,3})?)? ?([smhdw])", setting)
    if not match or not int(match[1]) or not float(match[2] or 1):
        raise ValueError(
            f"the review rate {setting!r} is neither a share such as 0.01 "
            "nor a count for a period such as 200/1d"
        )
    return Budget(int(match[1]), float(match[2] or 1) * SECONDS_IN[match[3]])
