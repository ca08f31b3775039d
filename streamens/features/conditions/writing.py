"""Users' names and values, spelt so that a condition reads them back as they were."""

from contextlib import suppress

from streamens.features.conditions.tokens import Mistake, Token, tokens


def write_field(name: str) -> str:
    with suppress(Mistake):
        if tokens(name)[0] == Token("field", name, 0):
            return name
    return _enclosed(name, "`")


def write_text(text: str) -> str:
    return _enclosed(text, "'")


def write_number(number: float) -> str:
    return repr(float(number) + 0.0).removesuffix(".0")


def _enclosed(text: str, quote: str) -> str:
    return quote + text.replace(quote, 2 * quote) + quote
