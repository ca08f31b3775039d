"""How entities meet: whether a pair of them is new, and how many partners each has had.

A stolen card shows as a new device for a card with few. Card testing shows as many cards on one device.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Flags, Ints, Singles, Structs
from streamens.compiled.kernel import bare, inlined
from streamens.keyed import struct
from streamens.stream.hashing import NOTHING, mixed

MOST_RELATED = 6  # entity fields; pairs grow with the square
BUCKETS, WAYS = 2**20, 8  # room for the marks of so many pairs. A full bucket forgets its least recent
MINUTES, DAYS = 600.0, 2 * 86_400.0  # in which a count fades to 1/e: seconds, or records with no time field

SURPRISE, PARTNERS, PARTNERS_LATELY, PARTNERS_IN_DAYS = range(4)
FEATURES = 4
PARTNERSHIP = struct(ever="f4", lately="f4", in_days="f4")  # the distinct values of one other field

Pairs: TypeAlias = NDArray[np.uint32]  # [bucket, way]


@bare
def find_new_pairs(pairs: Pairs, keys: Ints, adds: bool, is_new: Flags) -> None:
    """Fills in `is_new`, which is [field, field], for one record's entities."""
    for field in range(len(is_new)):
        is_new[field, field] = False
        for other in range(field):
            is_pair = keys[field] != NOTHING and keys[other] != NOTHING
            key = mixed(mixed(keys[field], 0), keys[other])
            is_new[field, other] = is_new[other, field] = is_pair and _is_new(pairs, key, adds)


@bare
def _is_new(pairs: Pairs, key: int, adds: bool) -> bool:
    bucket, mark, way = pairs[key & (len(pairs) - 1)], np.uint32(key >> 32 & 0xFFFFFFFF | 1), 0
    while way < WAYS - 1 and bucket[way] != mark:
        way += 1
    is_new = bool(bucket[way] != mark)
    if adds:
        for later in range(way, 0, -1):
            bucket[later] = bucket[later - 1]
        bucket[0] = mark
    return is_new


@bare
def describe(partnerships: Structs, is_new: Flags, count: float, idle: float, features: Singles) -> int:
    """Of an entity with so many records, counting the one in hand. Gives its busiest other field."""
    fast, slow = math.exp(-idle / MINUTES), math.exp(-idle / DAYS)
    surprise = ever = lately = in_days = 0.0
    busiest = 0
    for other in range(min(len(is_new), len(partnerships))):
        own, new = partnerships[other], is_new[other]
        surprise += new * (1 + count) / (1 + own.ever)  # the inverse of how often a partner has been new
        busiest = other if own.lately * fast + new > lately else busiest
        ever, lately = max(ever, own.ever + new), max(lately, own.lately * fast + new)
        in_days = max(in_days, own.in_days * slow + new)
    features[SURPRISE], features[PARTNERS] = math.log1p(surprise), ever / (1 + count)
    features[PARTNERS_LATELY], features[PARTNERS_IN_DAYS] = lately, in_days
    return busiest


@inlined
def add(partnerships: Structs, is_new: Flags, idle: float, late: float) -> None:
    """A record that came `late` before the entity's latest has faded by so much."""
    fast, slow = math.exp(-idle / MINUTES), math.exp(-idle / DAYS)
    in_minutes, in_days = (math.exp(-late / MINUTES), math.exp(-late / DAYS)) if late else (1.0, 1.0)
    for other in range(len(is_new)):
        own, new = partnerships[other], is_new[other]
        own.ever, own.lately = own.ever + new, own.lately * fast + new * in_minutes
        own.in_days = own.in_days * slow + new * in_days
