"""The value of a parsed condition on a batch of records."""

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Floats
from streamens.features.conditions.syntax import FIELD, TEXT, Node
from streamens.stream.parsing.columns import TEXT_TESTS, Columns

_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "%": np.mod}
_ORDERINGS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


def truth(node: Node, columns: Columns) -> Floats:
    """1, 0, or NaN where the answer depends on a missing value."""
    return np.abs(np.sign(value(node, columns)))


def value(node: Node, columns: Columns) -> Floats:
    match node.operation, node.parts:
        case "literal", _:
            return np.full(columns.rows, float(node.text))
        case "field", _:
            return columns.numbers(node.text)
        case "minus", [part]:
            return -value(part, columns)
        case "abs", [part]:
            return np.abs(value(part, columns))
        case "arithmetic", [first, *others]:
            total = value(first, columns)
            for sign, part in zip(node.text, others, strict=True):
                with np.errstate(all="ignore"):
                    total = _ARITHMETIC[sign](total, value(part, columns))
            return total
        case "not", [part]:
            return 1 - truth(part, columns)
        case "and" | "or", parts:
            return _connected(parts, decisive=float(node.operation == "or"), columns=columns)
        case "missing", [part]:
            return _is_missing(part, columns).astype(np.float64)
        case "in", [subject, *choices]:
            return _is_among(subject, choices, columns)
        case test, [field] if test in TEXT_TESTS:
            return columns.matches(field.text, test, node.text)
    left, right = (value(part, columns) for part in node.parts)
    return np.where(np.isnan(left) | np.isnan(right), np.nan, _ORDERINGS[node.operation](left, right))


def _connected(parts: tuple[Node, ...], decisive: float, columns: Columns) -> Floats:
    """One true part decides an `or`, and one false part an `and`, whatever else is unknown."""
    result = np.full(columns.rows, 1 - decisive)
    for part in parts:
        answer = truth(part, columns)
        result = np.where((result == decisive) | (answer == 1 - decisive), result, answer)
    return result


def _is_missing(node: Node, columns: Columns) -> NDArray[np.bool_]:
    if node.sort == FIELD:
        return ~columns.present(node.text)
    return np.isnan(value(node, columns))


def _is_among(subject: Node, choices: list[Node], columns: Columns) -> Floats:
    first = choices[0]
    if first.sort == FIELD:
        return columns.same(subject.text, first.text)
    unknown = _is_missing(subject, columns)
    if first.operation != "literal":
        other = value(first, columns)
        return np.where(unknown | np.isnan(other), np.nan, value(subject, columns) == other)
    found = np.zeros(columns.rows, dtype=np.bool_)
    if numbers := [float(choice.text) for choice in choices if choice.sort != TEXT]:
        found |= np.isin(value(subject, columns), numbers)
    if texts := [choice.text for choice in choices if choice.sort == TEXT]:
        found |= columns.among(subject.text, [*map(columns.cells.key, texts)])
    return np.where(unknown, np.nan, found)
