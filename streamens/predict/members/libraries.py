"""Calling on other libraries' learners."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any


@contextmanager
def repeatably() -> Iterator[None]:
    """On one thread, since the number of threads changes the order of sums.

    Warnings are dropped: a solver that stops short on one chunk would otherwise say so for ever.
    """
    with _thread_pools().limit(limits=1), warnings.catch_warnings(action="ignore"):
        yield


@cache
def _thread_pools() -> Any:
    import sklearn.linear_model  # noqa: F401  (only the pools of libraries that are loaded can be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
