"""From the fields of labelled records to attributes. Cells are read as a rule would read them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from heapq import nlargest
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamens.arrays import Flags
from streamens.features.conditions.writing import write_field, write_number, write_text
from streamens.methods.induction.attributes import Attribute, Category, Flag, Number
from streamens.stream.parsing.columns import TableColumns, column

LONGEST_VALUE = 200  # characters; a rule of the longest values must still fit a condition's limit
MOST_WORDS = 64  # of a text field
TEXTS_READ = 5000  # of the positives and again of the rest, to choose the words
_WORD = re.compile(r"\w{2,40}|[^\w\s]")


def attributes_of(
    field: str, kind: str, batches: Sequence[TableColumns], is_positive: Flags
) -> list[Attribute]:
    """`kind` is one of READERS."""
    name = write_field(field)
    found = [*READERS[kind](field, batches, is_positive)]
    is_present = np.concatenate([batch.present(field) for batch in batches])
    if is_present.any() and not is_present.all():
        found.append(Flag(is_present.astype(np.float64), (f"{name} is missing", f"{name} is not missing")))
    return found


def _number(name: str, batches: Sequence[TableColumns], is_positive: Flags) -> Iterator[Attribute]:
    numbers = np.concatenate([batch.numbers(name) for batch in batches])
    values = np.unique(numbers[~np.isnan(numbers)]).tolist()
    if values == [0, 1]:
        no, yes = (f"{write_field(name)} == {write_number(value)}" for value in values)
        yield Flag(numbers, (no, yes))
    elif len(values) > 1:
        yield Number(name, numbers, is_positive)


def _category(name: str, batches: Sequence[TableColumns], _: Flags) -> Iterator[Attribute]:
    keys = pa.concat_arrays([batch.cells.keys(column(batch.table, name)) for batch in batches])
    coded = pc.if_else(pc.greater(pc.utf8_length(keys), LONGEST_VALUE), None, keys).dictionary_encode()
    if len(values := coded.dictionary.to_pylist()) > 1:
        yield Category(name, coded.indices.fill_null(len(values)).to_numpy(), values)


def _text(name: str, batches: Sequence[TableColumns], is_positive: Flags) -> Iterator[Attribute]:
    """A flag for each of the words whose share of the texts differs most between the classes."""
    texts = [text or "" for batch in batches for text in batch.texts(name)]
    lead: Counter[str] = Counter()
    for rows, sign in ((np.flatnonzero(is_positive), 1), (np.flatnonzero(~is_positive), -1)):
        for row in islice(rows[::-1], TEXTS_READ):
            lead.update(dict.fromkeys(_WORD.findall(texts[row]), sign / min(len(rows), TEXTS_READ)))
    flags: dict[bytes, Flag] = {}  # of words that always come together, the longest says most to a person
    for word in sorted(nlargest(MOST_WORDS, lead, key=lambda word: abs(lead[word])), key=len):
        answers = np.concatenate([batch.matches(name, "contains", word) for batch in batches])
        test = f"contains({write_field(name)}, {write_text(word)})"
        flags[np.packbits(answers == 1).tobytes()] = Flag(answers, (f"not {test}", test), among=len(lead))
    yield from flags.values()


READERS = {"number": _number, "category": _category, "text": _text}
