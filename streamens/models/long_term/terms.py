"""A record as hashed terms: its categories and their pairs, its numbers' sizes, and pieces of its text."""

import math
from typing import NamedTuple

import numpy as np

from streamens.arrays import Bytes, Floats, Ints
from streamens.compiled.kernel import bare, inlined
from streamens.features.texts import TEXT_BYTES
from streamens.stream.hashing import mixed

MOST_PAIRED = 12  # categories; pairs grow with the square
LONGEST_GRAM = 5  # characters
MOST_OF_TEXT = TEXT_BYTES * (LONGEST_GRAM + 1)

# How much each kind of term is expected to matter: the prior variance of its weight.
OF_BIAS, OF_CATEGORY, OF_PAIR, OF_NUMBER = 25.0, 1.0, 0.5, 0.1
OF_TEXT = 100.0  # shared among a text's terms
_BIAS, _WORD, _GRAM = -1, -2, -3
_SPACE = ord(" ")


class Terms(NamedTuple):
    """The first is the bias."""

    hashes: Ints
    sizes: Floats
    sources: Ints  # [2, term]: a pair's columns, or one column twice. The text's bytes follow the columns

    @classmethod
    def empty(cls, features: int) -> "Terms":
        room = 1 + features + MOST_PAIRED**2 + MOST_OF_TEXT
        return cls(np.empty(room, np.int64), np.empty(room), np.empty((2, room), np.int64))


@bare
def list_terms(values: Floats, categories: Ints, numbers: Ints, text: Bytes, found: Terms) -> int:
    """Fills in `found`, and gives the count of terms."""
    terms, sizes, sources = found
    terms[0], sizes[0], count = mixed(_BIAS, 0), math.sqrt(OF_BIAS), 1
    paired = 1
    for place in range(len(categories)):
        if not math.isnan(values[categories[place]]):
            terms[count] = mixed(mixed(categories[place], 0), int(values[categories[place]]))
            sizes[count] = math.sqrt(OF_CATEGORY)
            sources[0, count] = sources[1, count] = categories[place]
            count += 1
            paired += place < MOST_PAIRED
    for second in range(2, paired):
        for first in range(1, second):
            terms[count], sizes[count] = mixed(mixed(terms[first], 0), terms[second]), math.sqrt(OF_PAIR)
            sources[0, count], sources[1, count] = sources[0, first], sources[0, second]
            count += 1
    for column in numbers:
        if not math.isnan(values[column]):
            # The sign, the exponent and the next two bits: four bins to each doubling.
            bits = int(np.float64(values[column]).view(np.int64)) >> 50
            terms[count], sizes[count] = mixed(mixed(column, 0), bits), math.sqrt(OF_NUMBER)
            sources[0, count] = sources[1, count] = column
            count += 1
    of_text = _split(text, terms[count:], sources[0, count:])
    for term in range(count, count + of_text):
        sizes[term] = math.sqrt(OF_TEXT / of_text)
        sources[0, term] = sources[1, term] = len(values) + sources[0, term]
    return count + of_text


@inlined
def _split(text: Bytes, terms: Ints, places: Ints) -> int:
    """Words, and runs of characters, which need no spaces and so serve any script."""
    count, word = 0, _WORD
    for start in range(len(text)):
        if not text[start]:
            break
        if text[start] > _SPACE:
            word = mixed(word, text[start])
        elif word != _WORD:
            terms[count], places[count], word = word, start - 1, _WORD
            count += 1
        if _continues(text[start]):
            continue
        gram, length = _GRAM, 0
        for at in range(start, len(text) - 1):
            gram = mixed(gram, text[at])
            if not _continues(text[at + 1]):
                length += 1
                terms[count], places[count] = gram, (start + at + 1) // 2
                count += 1
            if length == LONGEST_GRAM or not text[at + 1]:
                break
    return count


@inlined
def _continues(byte: int) -> bool:
    """Whether it is a later byte of a character in UTF-8."""
    return bool(byte & 0xC0 == 0x80)
