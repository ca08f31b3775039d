"""Kernels with their arguments fixed. On one record, finding their types costs more than the work."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeAlias

from numba._dispatcher import compute_fingerprint

from streamens.compiled.kernel import JIT_ENABLED

Call: TypeAlias = Callable[[], Any]

_ENTRIES: dict[tuple[Any, bytes], Callable[..., Any]] = {}


def bound(kernel: Any, *arguments: Any) -> Call:
    """Each call sees what the arrays then hold, so it is good until one of them is replaced."""
    if not JIT_ENABLED:
        return partial(kernel, *arguments)
    if (key := (kernel, compute_fingerprint(arguments))) not in _ENTRIES:
        ready = kernel.overloads.get(tuple(map(kernel.typeof_pyval, arguments)))
        _ENTRIES[key] = ready.entry_point if ready else kernel._compile_for_args(*arguments)
    return partial(_ENTRIES[key], *arguments)


def call_all(calls: Iterable[Call]) -> None:
    for call in calls:
        call()
