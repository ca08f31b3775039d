"""Text, spelt so that equal things are equal."""

import re
import unicodedata

TRUTHS = {"true": 1.0, "false": 0.0}
MAY_BE_RESPELT = r"^(?:-?[0-9]+\.0+|(?i:true|false))$|[^\x00-\x7f]"  # no other text differs from its key

_WHOLE_WITH_POINT = re.compile(r"(-?[0-9]+)\.0+")


def key_of(text: str) -> str:
    """1.0 becomes 1, and TRUE becomes true."""
    if whole := _WHOLE_WITH_POINT.fullmatch(text):
        return whole[1]
    return text.lower() if text.lower() in TRUTHS else unicodedata.normalize("NFC", text)
