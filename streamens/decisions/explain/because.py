"""The output fields `because` and `contributions`."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from streamens.decisions.explain.facts import Contribution
from streamens.features.quoting import quoted
from streamens.features.texts import folded
from streamens.output import Fields
from streamens.stream.parsing.columns import Columns


def explanation_fields(
    found: Sequence[Sequence[Contribution]], records: Columns, unread: Collection[str]
) -> Fields:
    """`found` has an entry for each record. The models do not read the `unread` fields."""
    has_any = np.fromiter(map(bool, found), np.bool_, len(found))
    names = {each.field for own in found for each in own}
    texts = sorted({*records.names} - {*unread}) if None in names else []
    explained = records.where(has_any)
    cells = {name: explained.texts(name) for name in {*names, *texts} if name is not None}
    because: list[str | None] = [None] * len(found)
    numbers: list[Any] = [None] * len(found)
    for place, record in enumerate(np.flatnonzero(has_any).tolist()):
        named = [
            (each, each.field or _holder(each.words, {name: cells[name][place] or "" for name in texts}))
            for each in found[record]
        ]
        because[record] = "; ".join(_sentence(each, name, cells[name][place]) for each, name in named)
        numbers[record] = [
            {"field": name, "size": float(f"{each.size:.4g}"), "usual": each.usual} for each, name in named
        ]
    return {"because": because, "contributions": numbers}


def _holder(words: Sequence[str], texts: dict[str, str]) -> str:
    """The longest of the fields that have the strongest word."""
    return max(texts, key=lambda name: ("".join(words[:1]) in folded(texts[name]), len(texts[name])))


def _sentence(contribution: Contribution, field: str, value: str | None) -> str:
    if contribution.words:
        return f"{quoted(field)} has {', '.join(map(quoted, contribution.words))}"
    if value is None:
        return f"{quoted(field)} is empty"
    return f"{quoted(field)}={quoted(value)}{contribution.remark}"
