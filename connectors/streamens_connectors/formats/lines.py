"""A text file as blocks of whole lines, in bounded memory."""

import codecs
import io
import logging
import select
from collections.abc import Iterator
from itertools import islice
from time import monotonic
from typing import NamedTuple

import numpy as np

from streamens_connectors.formats.source import BATCH_ROWS
from streamens_connectors.limits import MAX_RECORD_BYTES, TOO_LARGE

HEAD_LINES = 200  # what is looked at to learn a file's layout
READ_BYTES = 2**16  # what a pipe holds
GATHER_SECONDS = 0.25  # how long a block waits for a slow pipe to fill it
PATIENCE_SECONDS = 2.0  # a longer wait for the head is explained

# Stands in for a line that passed the limit. Like an undecodable byte it is a lone surrogate, which no
# good text holds, so one attempt to encode a block finds both.
_OVERLONG = "\udfff\n"


class Block(NamedTuple):
    first_line: int
    line_count: int
    text: str  # ends with a line break

    def lines(self) -> list[str]:
        return _split(self.text)


class Lines:
    def __init__(self, stream: io.BufferedReader, encoding: str) -> None:
        self.encoding = encoding
        self.taken = 0
        self._stream = stream
        self._texts = _whole_lines(stream, encoding)
        self._ahead: list[str] = []

    def upcoming(self) -> Iterator[str]:
        """The next lines, left unread, until they add up to the length that one line may have."""
        index, room = 0, MAX_RECORD_BYTES
        while room > 0:
            if index < len(self._ahead):
                yield self._ahead[index]
                room -= len(self._ahead[index])
                index += 1
            elif (text := next(self._texts, None)) is not None:
                self._ahead += _split(text)
            else:
                return

    def head(self) -> list[str]:
        """It waits even for a slow pipe, since the layout must not depend on when the lines came."""
        deadline, head = monotonic() + PATIENCE_SECONDS, []
        lines = islice(self.upcoming(), HEAD_LINES)
        for line in lines:
            head.append(line)
            if len(self._ahead) == len(head) < HEAD_LINES and self._is_silent_until(deadline):
                logging.getLogger("streamens").info("Waiting for %d lines, to learn the layout.", HEAD_LINES)
                return [*head, *lines]
        return head

    def skip(self, count: int) -> None:
        while count and (skipped := sum(1 for _ in islice(self.upcoming(), min(count, HEAD_LINES)))):
            del self._ahead[:skipped]
            self.taken += skipped
            count -= skipped

    def blocks(self) -> Iterator[Block]:
        size = READ_BYTES
        while text := self._gathered(size):
            count = _count_lines(text)
            self.taken += count
            size = min(BATCH_ROWS * len(text) // count, MAX_RECORD_BYTES // 2)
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

    def _gathered(self, size: int) -> str:
        """About `size` characters, or what a slow pipe has brought by now. Empty only at the end."""
        texts, self._ahead = self._ahead, []
        length, deadline = sum(map(len, texts)), monotonic() + GATHER_SECONDS
        while not length or (length < size and not self._is_silent_until(deadline)):
            if (text := next(self._texts, None)) is None:
                break
            texts.append(text)
            length += len(text)
        return "".join(texts)

    def _is_silent_until(self, deadline: float) -> bool:
        try:
            return not select.select([self._stream], [], [], max(deadline - monotonic(), 0))[0]
        except (OSError, ValueError):  # it is compressed, or this is Windows
            return False


def _whole_lines(stream: io.BufferedReader, encoding: str) -> Iterator[str]:
    """For each read, the lines that it completes. A text file's own `read` would wait to fill its count."""
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    # It holds back a final CR, which may be half of a CRLF.
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(codec)("surrogateescape"), False)
    unfinished = ""
    while data := stream.read1(READ_BYTES):
        text = decoder.decode(data)
        if whole := max(text.rfind("\n"), text.rfind("\r")) + 1:
            yield _finished(unfinished, text[:whole])
            unfinished = text[whole:]
        else:
            unfinished += text if len(unfinished) <= MAX_RECORD_BYTES else ""
            yield ""
    if (text := decoder.decode(b"", final=True)) or unfinished:
        yield _finished(unfinished, text if text.endswith(("\n", "\r")) else text + "\n")


def _finished(start: str, text: str) -> str:
    """`text` after the start of its first line. No other of its lines can be too long."""
    if len(start) + len(text) > MAX_RECORD_BYTES:
        first, *others = _split(text)
        if len(start) + len(first.rstrip("\r\n")) > MAX_RECORD_BYTES:
            return "".join([_OVERLONG, *others])
    return start + text


def _split(text: str) -> list[str]:
    """Unlike `str.splitlines`, only at CR and LF."""
    return io.StringIO(text, newline="").readlines()


def _count_lines(text: str) -> int:
    """numpy counts ten times as fast as `str.count`."""
    feeds = np.count_nonzero(np.frombuffer(text.encode(errors="surrogatepass"), np.uint8) == ord("\n"))
    return int(feeds) + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)
