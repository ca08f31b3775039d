"""A condition cut into words, and the errors that point into it."""

import re
from typing import NamedTuple

MAX_LENGTH = 20_000  # characters; room for a list of a thousand addresses
KEYWORDS = frozenset({"and", "or", "not", "in", "is", "missing", "true", "false"})

_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+(?:_[0-9]+)*(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.]))
      | (?P<name>[^\W\d]\w*(?:\.\w+)*)
      | (?P<field>`(?:[^`]|``)+`)
      | (?P<text>"(?:[^"]|"")*" | '(?:[^']|'')*')
      | (?P<symbol>[=!<>]= | [-+*/%()\[\],>] | <(?!>))""",
    re.VERBOSE,
)
_SPACE = re.compile(r"\s*")
_ADVICE = {
    "=": "write == to compare",
    "<": "write != for unequal",
    "&": "write and",
    "|": "write or",
    "!": "write not",
    '"': "this quote is never closed",
    "'": "this quote is never closed",
    "`": "this backtick needs a field's name after it, then another backtick",
}


class Mistake(Exception):
    """What is wrong with a condition, and at which character, counted from 0."""

    def __init__(self, cause: str, at: int) -> None:
        super().__init__(cause)
        self.at = at


class Token(NamedTuple):
    kind: str  # number, text, field, end, or a keyword or symbol itself
    text: str  # without its quotes
    at: int


def tokens(source: str) -> list[Token]:
    if len(source) > MAX_LENGTH:
        raise Mistake(f"a condition can have at most {MAX_LENGTH:,} characters", MAX_LENGTH)
    found, at = [], 0
    while (at := _past_spaces(source, at)) < len(source):
        match = _TOKEN.match(source, at)
        if match is None:
            advice = "cannot read this. Text goes in quotes, and an unusual field name in `backticks`"
            raise Mistake(_ADVICE.get(source[at], advice), at)
        found.append(_token(str(match.lastgroup), match[0], at))
        at = match.end()
    return [*found, Token("end", "", len(source.rstrip()))]


def _past_spaces(source: str, at: int) -> int:
    match = _SPACE.match(source, at)
    return match.end() if match else at


def _token(kind: str, written: str, at: int) -> Token:
    if kind in ("field", "text"):
        quote = written[0]
        return Token(kind, written[1:-1].replace(2 * quote, quote), at)
    if kind == "symbol" or written.lower() in KEYWORDS:
        return Token(written.lower(), written, at)
    return Token("field" if kind == "name" else kind, written, at)
