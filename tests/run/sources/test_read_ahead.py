import itertools
import threading

import pytest

from streamens.run.sources.read_ahead import DEPTH, read_ahead


def test_an_error_comes_after_the_items_before_it():
    def items():
        yield from (0, None, 2)
        raise KeyError

    got = []
    with pytest.raises(KeyError):
        got.extend(read_ahead(items(), lambda: False))
    assert got == [0, None, 2]


def test_it_reads_a_bounded_way_ahead_and_leaves_no_thread():
    numbers, threads = itertools.count(), set(threading.enumerate())
    ahead = read_ahead(numbers, lambda: False)
    assert next(ahead) == 0
    ahead.close()
    assert set(threading.enumerate()) <= threads
    assert next(numbers) <= 1 + DEPTH
