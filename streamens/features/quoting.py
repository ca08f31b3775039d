"""Users' text inside a line of ours."""

import re
from functools import lru_cache

LONGEST_TEXT = 60
PLAIN = re.compile(r"\w[\w .\-/]*")


@lru_cache(maxsize=1024)
def quoted(text: str) -> str:
    """It cannot pass for a separator, a control sequence or a spreadsheet formula."""
    if len(text) > LONGEST_TEXT:
        return repr(text[:LONGEST_TEXT] + "...")
    return text if PLAIN.fullmatch(text) else repr(text)
