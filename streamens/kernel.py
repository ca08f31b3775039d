"""The decorator for compiled functions."""

import hashlib
import logging
import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

_ROOT = Path(__file__).parent.parent
_OWN_IMPORT = re.compile(r"^from (streamens\.[\w.]+) import", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the machine code on disk.

    There is no fastmath: reordered sums would make results depend on the processor.
    """
    return _compiled(function)


def inlined(function: Function) -> Function:
    """A kernel that is pasted into its callers, so that a hot loop pays nothing to pass it arrays."""
    return _compiled(function, inline="always")


def bare(function: Function) -> Function:
    """A kernel that makes no array, and so need not count references: each count is an atomic instruction."""
    return _compiled(function, _nrt=False)


def _compiled(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)
    # numba stamps its cache with the function's own file, and so misses an edit to a callee elsewhere.
    dispatcher._cache._cache_file._source_stamp = _fingerprint(Path(function.__code__.co_filename))
    dispatcher._cache.load_overload = partial(_load, dispatcher._cache)
    return cast(Function, dispatcher)


def _load(stored: Any, signature: Any, context: Any) -> Any:
    """numba's own loader first imports the whole compiler, which takes half a second and is not needed."""
    rtsys.initialize(context)
    return stored._load_overload(signature, context)


@cache
def _fingerprint(path: Path) -> str:
    """A hash of a source file and of every module of ours that it imports, however indirectly."""
    source = path.read_text(encoding="utf-8")
    imported = (_ROOT / f"{module.replace('.', '/')}.py" for module in _OWN_IMPORT.findall(source))
    parts = [source, *(_fingerprint(module) for module in imported if module.exists())]
    return hashlib.sha256("".join(parts).encode()).hexdigest()


class _Compilation(event.TimingListener):  # type: ignore[misc]
    """Explains the pause, once a process, and adds up its length."""

    said = False

    def on_start(self, started: Any) -> None:
        super().on_start(started)
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("streamens."):
            self.said = True
            logging.getLogger("streamens").warning(
                "Compiling kernels. This can take a minute or two, and happens once per install."
            )


_COMPILATION = _Compilation()
event.register("numba:compile", _COMPILATION)


def clock() -> float:
    """Seconds, like `perf_counter`, but it stands still while kernels are compiled."""
    return perf_counter() - (float(_COMPILATION.duration) if _COMPILATION.done else 0.0)
