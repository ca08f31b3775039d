"""Free text, as the models get it: one row of UTF-8 bytes for each record."""

import unicodedata
from collections.abc import Sequence

import numpy as np

from streamens.arrays import Bytes

TEXT_BYTES = 1024  # for all of a record's text fields together; the rest is not read


def packed(records: Sequence[Sequence[str | None]]) -> Bytes:
    """Each record's texts, ended by zeros. Letter case, width and runs of blanks make no difference."""
    rows = [b"".join(_share(texts)).ljust(TEXT_BYTES, b"\0") for texts in records]
    return np.frombuffer(bytearray().join(rows), np.uint8).reshape(len(rows), TEXT_BYTES)


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text[:TEXT_BYTES]).casefold()


def _share(texts: Sequence[str | None]) -> list[bytes]:
    """The short ones are whole, and the long ones share the room that is left."""
    plain = (folded(text) for text in texts if text)
    words = sorted((" ".join(text.replace("\0", " ").split()).encode() for text in plain), key=len)
    room, shares = TEXT_BYTES - 2, [b" "] * bool(words)
    for place, text in enumerate(words):
        shares.append((text + b" ")[: room // (len(words) - place)])
        room -= len(shares[-1])
    return shares
