"""A text file as blocks of whole lines, in bounded memory."""

import codecs
import io
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from streamens_connectors.formats.source import BATCH_ROWS
from streamens_connectors.limits import MAX_RECORD_BYTES, TOO_LARGE

HEAD_LINES = 200  # what is looked at to learn a file's layout

# Stands in for a line that passed the limit. Like an undecodable byte it is a lone surrogate, which no
# good text holds, so one attempt to encode a block finds both.
_OVERLONG = "\udfff\n"


class Block(NamedTuple):
    first_line: int
    line_count: int
    text: str  # ends with a line break

    def lines(self) -> list[str]:
        return io.StringIO(self.text, newline="").readlines()


class Lines:
    def __init__(self, stream: BinaryIO, encoding: str) -> None:
        self.encoding = encoding
        self.taken = 0
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        self._text = io.TextIOWrapper(stream, codec, errors="surrogateescape", newline="")
        self._ahead: list[str] = []

    def peek(self, count: int = HEAD_LINES) -> list[str]:
        """The next lines, left unread. Fewer if they are very long."""
        room = MAX_RECORD_BYTES - sum(map(len, self._ahead))
        while len(self._ahead) < count and room > 0 and (line := self._finish("")):
            self._ahead.append(line)
            room -= len(line)
        return self._ahead[:count]

    def skip(self, count: int) -> None:
        while count and (skipped := len(self.peek(min(count, HEAD_LINES)))):
            del self._ahead[:skipped]
            self.taken += skipped
            count -= skipped

    def blocks(self) -> Iterator[Block]:
        head = self.peek()
        line_length = sum(map(len, head)) / max(1, len(head))
        while True:
            text = self._text.read(int(min(BATCH_ROWS * line_length, MAX_RECORD_BYTES // 2)) + 1)
            whole = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
            text = "".join([*self._ahead, text[:whole], self._finish(text[whole:])])
            self._ahead = []
            if not text:
                return
            count = text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)
            self.taken += count
            line_length = len(text) / count
            yield Block(self.taken - count + 1, count, text)

    def fault(self, line: str) -> str | None:
        """Why a line cannot be read, if it cannot."""
        if _OVERLONG in line:
            return TOO_LARGE
        try:
            line.encode()
        except UnicodeEncodeError:
            return f"not valid {self.encoding}; if the file has another encoding, name it with --encoding"
        return None

    def _finish(self, start: str) -> str:
        """The rest of the line that `start` begins."""
        line = start + self._text.readline(MAX_RECORD_BYTES + 2 - len(start))
        if len(line.rstrip("\r\n")) <= MAX_RECORD_BYTES:
            return line if not line or line.endswith(("\n", "\r")) else line + "\n"
        while line and not line.endswith(("\n", "\r")):
            line = self._text.readline(MAX_RECORD_BYTES)
        return _OVERLONG
