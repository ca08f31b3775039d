"""Calling on other libraries' solvers."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any


@contextmanager
def repeatably(library: str = "sklearn.linear_model") -> Iterator[None]:
    """On one thread, since the number of threads changes the order of sums.

    Warnings are dropped: a solver that stops short on one chunk would otherwise say so for ever.
    """
    with _thread_pools(library).limit(limits=1), warnings.catch_warnings(action="ignore"):
        yield


@cache
def _thread_pools(library: str) -> Any:
    from threadpoolctl import ThreadpoolController

    import_module(library)  # only the pools of libraries that are loaded can be found
    return ThreadpoolController()
