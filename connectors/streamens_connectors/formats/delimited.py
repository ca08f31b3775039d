"""CSV. Every cell is read as text, since a type inferred from one block may not suit the next."""

import csv
from collections.abc import Iterator
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streamens.errors import InputError
from streamens_connectors.batch import Batch, Rejection
from streamens_connectors.formats.asides import Asides
from streamens_connectors.formats.csv_layout import read_layout
from streamens_connectors.formats.decimals import decimal_mark, may_hold_numbers, plain_numerals
from streamens_connectors.formats.lines import Block, Lines
from streamens_connectors.formats.source import FileOptions, FileSource, batch_of, counting_from
from streamens_connectors.limits import MAX_LINES_IN_ROW
from streamens_connectors.values import BLANKS


class CsvSource(FileSource):
    """Arrow reads the blocks in which each line is a good row. The standard library reads the others."""

    def __init__(self, lines: Lines, options: FileOptions) -> None:
        super().__init__()
        self._lines = lines
        layout = read_layout(lines, options)
        self.fields = self._names = layout.names
        self._delimiter, self._asides = layout.delimiter, Asides(layout, options.categories)
        self._numeric = [name for name in layout.names if name not in options.verbatim]
        sample = dict(zip(layout.names, map(list, zip(*layout.rows, strict=True)), strict=False))
        self._decimal = options.decimal or decimal_mark({n: sample.get(n, []) for n in self._numeric})
        if self._decimal:
            self._numeric = [name for name in self._numeric if may_hold_numbers(sample.get(name, []))]
        self._padding = f'{BLANKS}"{self._delimiter}'
        if layout.title_lines:
            self.notes.append(f"the header was taken from line {lines.taken} (--skip-lines overrides this)")
        if len(self._names) == 1 and layout.rows and all(" " in cells[0] for cells in layout.rows):
            self.notes.append("it was read as one column (--delimiter ' ' parts cells at spaces)")
        if self._decimal == "," and options.decimal is None:
            self.notes.append("commas were read as decimal marks (--decimal overrides this)")

    def __iter__(self) -> Iterator[Batch]:
        for block in self._lines.blocks():
            table = read_regular(block, self._names, self._delimiter)
            if table is None or self._asides.may_be_in(table) or self._has_blank_row(table, block):
                batch = self._row_by_row(block)
            else:
                batch = Batch(table, counting_from(block.first_line, block.line_count), [])
            if self._decimal:
                columns = dict(zip(self._names, batch.table.columns, strict=True))
                columns |= {name: plain_numerals(columns[name], self._decimal) for name in self._numeric}
                batch = batch._replace(table=pa.table(columns))
            yield batch

    def _has_blank_row(self, table: pa.Table, block: Block) -> bool:
        cells = pc.utf8_trim(table.column(0), BLANKS)
        return cells.index("").as_py() >= 0 and not all(line.strip(self._padding) for line in block.lines())

    def _row_by_row(self, block: Block) -> Batch:
        lines = block.lines()
        rows, starts, rejections = [], [], []
        index = 0
        while index < len(lines):
            line_number, taken = block.first_line + index, 1
            try:
                cells, taken = self._split(lines, index)
                if any(cell.strip(BLANKS) for cell in cells):
                    rows.append(self._checked(cells))
                    starts.append(line_number)
            except InputError as error:
                rejections.append(Rejection(line_number, str(error)))
            index += taken
        self._lines.skip(index - len(lines))
        return batch_of(self._names, rows, starts, rejections)

    def _split(self, lines: list[str], index: int) -> tuple[list[str], int]:
        """The cells of the row that starts at this line, and how many lines it takes."""
        line = lines[index].rstrip("\r\n")
        if '"' not in line:
            if fault := self._lines.fault(lines[index]):
                raise InputError(fault)
            cells = line.split(self._delimiter)
            return list(filter(None, cells)) if self._delimiter == " " else cells, 1
        reader = csv.reader([line, ""], delimiter=self._delimiter, skipinitialspace=True)
        cells = next(reader)
        if reader.line_num == 1:
            return cells, 1
        # A quoted line break, or a stray quote that must not swallow the good rows after it.
        following = chain(lines[index : index + MAX_LINES_IN_ROW], self._lines.upcoming())
        reader = csv.reader(
            islice(following, MAX_LINES_IN_ROW), delimiter=self._delimiter, skipinitialspace=True, strict=True
        )
        try:
            if len(cells := next(reader)) == len(self._names):
                return cells, reader.line_num
        except csv.Error:
            pass
        raise InputError("a quote is opened and not closed")

    def _checked(self, cells: list[str]) -> list[str]:
        width = len(self._names)
        if fault := self._lines.fault("".join(cells)):
            raise InputError(fault)
        if cause := self._asides.cause([cell.strip(BLANKS) for cell in cells]):
            raise InputError(cause)
        if len(cells) < width or any(cell.strip(BLANKS) for cell in cells[width:]):
            raise InputError(f"has {len(cells)} {'cell' if len(cells) == 1 else 'cells'}, not {width}")
        return cells[:width]


def read_regular(block: Block, names: list[str], delimiter: str) -> pa.Table | None:
    """The block as columns of text, if each of its lines is one whole row."""
    text = block.text
    quoted = '"' in text
    if delimiter == " " or (quoted and ' "' in text):
        return None  # Arrow does not see a quote that follows a space
    if quoted:
        text += delimiter * (len(names) - 1) + "end\n"  # a quote left open in the last line swallows this
    try:
        data = text.encode()
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=delimiter, quote_char='"' if quoted else False),
            pyarrow.csv.ConvertOptions(default_column_type=pa.string(), check_utf8=False),
        )
    except (UnicodeEncodeError, pa.ArrowInvalid):
        return None
    return table.slice(0, block.line_count) if table.num_rows == block.line_count + quoted else None
