"""JSON Lines: one object to a line."""

import re
from collections.abc import Iterator

from streamens.errors import InputError
from streamens_connectors.batch import Batch, Rejection
from streamens_connectors.formats.lines import Block, Lines
from streamens_connectors.formats.source import FileOptions, FileSource, counting_from
from streamens_connectors.messages import decode_in_parts
from streamens_connectors.values import BLANKS


class JsonLinesSource(FileSource):
    def __init__(self, lines: Lines, options: FileOptions) -> None:
        super().__init__()
        self._lines, self._spellings = lines, options.spellings
        first = next(filter(None, (line.strip(BLANKS) for line in lines.upcoming())), "")
        if "\0" in first[:4]:
            raise InputError(f"this is not {lines.encoding} text; if it is UTF-16, give --encoding utf-16")
        if first == "{" or re.match(r"\[\s*(\{|$)", first):
            program = "." if first == "{" else ".[]"
            raise InputError(
                f"this is a JSON document, not one object to a line. `jq -c '{program}'` converts it"
            )

    def __iter__(self) -> Iterator[Batch]:
        for block in self._lines.blocks():
            payloads, line_numbers, faults = self._payloads(block)
            for batch in decode_in_parts(payloads, line_numbers, self._spellings):
                causes = [Rejection(line, faults.get(line, cause)) for line, cause in batch.rejections]
                yield batch._replace(rejections=causes)

    def _payloads(self, block: Block) -> tuple[list[bytes], list[int], dict[int, str]]:
        """A line with a fault is left empty, for the decoder to reject in its turn."""
        if not self._lines.fault(block.text):
            payloads = block.text.encode().splitlines()
            if all(map(bytes.strip, payloads)):
                return payloads, counting_from(block.first_line, block.line_count).tolist(), {}
        lines = {n: line for n, line in enumerate(block.lines(), block.first_line) if line.strip()}
        faults = {n: fault for n, line in lines.items() if (fault := self._lines.fault(line))}
        payloads = [b"" if n in faults else line.rstrip("\r\n").encode() for n, line in lines.items()]
        return payloads, list(lines), faults
