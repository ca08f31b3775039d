"""The parts of email, web and IP addresses, as further fields. A new address often has a known part."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from streamens.config.schema import Config
from streamens.features.kinds import name_words
from streamens.stream.parsing.columns import Columns

LONGEST = 256  # characters of a cell that are read

_EMAIL = re.compile(r"([^@\s]+)@([^@\s]+)")
_URL = re.compile(r"(?:[a-z][a-z0-9+.-]*://)?(?:[^/?#@\s]*@)?([^/?#:@\s]+\.[^/?#:@\s]+)(?:[:/?#].*)?")
_IP = re.compile(r"(\d{1,3}\.\d{1,3}\.\d{1,3})\.\d{1,3}|((?:[0-9a-f]{1,4}:){2}[0-9a-f]{1,4}):[0-9a-f:.]+")
_LETTERS, _DIGITS = re.compile(r"[^\W\d_]+"), re.compile(r"\d+")


def _domain(text: str) -> str | None:
    return match[2] if (match := _EMAIL.fullmatch(text)) else None


def _shape(text: str) -> str | None:
    """`ann.lee+77@example.org` gives `a.a+9`. Addresses that a program makes tend to share one."""
    return _DIGITS.sub("9", _LETTERS.sub("a", match[1])) if (match := _EMAIL.fullmatch(text)) else None


def _host(text: str) -> str | None:
    return match[1] if (match := _URL.fullmatch(text)) else None


def _network(text: str) -> str | None:
    """The /24, or for version 6 the /48."""
    match = _IP.fullmatch(text)
    return None if not match else f"{match[1]}.0/24" if match[1] else f"{match[2]}::/48"


Parts = dict[str, Callable[[str], str | None]]
PARTS: dict[str, Parts] = {  # by a word in the field's name
    **{word: {"domain": _domain, "shape": _shape} for word in ("email", "mail")},
    **{word: {"host": _host} for word in ("url", "link", "website", "referrer", "referer")},
    "ip": {"network": _network},
}


@lru_cache(maxsize=4096)
def _parts_of(field: str) -> Parts:
    return {
        f"{field}.{name}": part for word in name_words(field) for name, part in PARTS.get(word, {}).items()
    }


@lru_cache(maxsize=64)
def _named_as_addresses(fields: tuple[str, ...]) -> list[str]:
    return [*filter(_parts_of, fields)]


class Addresses:
    """Only a pipeline that predicts has them. A cell that is no such address has no parts."""

    def __init__(self, config: Config) -> None:
        self._is_on, self._unread = config.predicts, {*config.roles.values(), *config.fields.ignore}

    def names_for(self, fields: Iterable[str]) -> list[str]:
        return [name for field in self._among(fields) for name in _parts_of(field)]

    def are_in(self, fields: tuple[str, ...]) -> bool:
        return bool(self._among(fields))

    def added_to(self, columns: Columns) -> Columns:
        for field in self._among(given := columns.names):
            values, places = columns.distinct(field)
            texts = [(columns.cells.text(value) or "")[:LONGEST].lower() for value in values]
            for name, part in _parts_of(field).items():
                if name not in given and any(parts := [*map(part, texts)]):
                    columns = columns.beside({name: [parts[at] for at in places.tolist()]})
        return columns

    def _among(self, fields: Iterable[str]) -> list[str]:
        named = _named_as_addresses(tuple(fields)) if self._is_on else []
        return named and [field for field in named if field not in self._unread]
