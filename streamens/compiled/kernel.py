"""The decorator for compiled functions."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

from streamens.compiled.fingerprint import fingerprint

Function = TypeVar("Function", bound=Callable[..., Any])

# NUMBA_DISABLE_JIT=1 runs kernels as plain Python, for debuggers, coverage and checked indices.
JIT_ENABLED = not numba.config.DISABLE_JIT

COMPILING = "Compiling the kernels that this needs, once. `streamens compile` does them all in advance."
_NO_CACHE = (
    "Compiled kernels cannot be written to disk, so every start compiles them again, which can take a "
    "minute. Set NUMBA_CACHE_DIR to a writable folder."
)

# Called when a kernel is about to be compiled into the cache.
before_compiling: list[Callable[[], None]] = []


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
    if not JIT_ENABLED:
        # Machine code overflows and divides by zero in silence, and kernels rely on that.
        return np.errstate(all="ignore")(function)
    dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
    is_kept = _enable_caching(dispatcher)
    # Not one of numba's event listeners, which would also run inside the host program's own compilations.
    dispatcher._compiler.compile = partial(_compile, dispatcher._compiler.compile, is_kept)
    return cast(Function, dispatcher)


def _enable_caching(dispatcher: Any) -> bool:
    """False if there is no folder to write to."""
    try:
        dispatcher.enable_caching()
    except RuntimeError as error:
        if "no locator available" not in str(error):
            raise
        return False
    stored = dispatcher._cache
    stored._cache_file._load_index = partial(_load_index, dispatcher, stored._cache_file._load_index)
    stored.load_overload = partial(_load, stored)
    stored.save_overload = partial(_save, stored._cache_file, stored.save_overload)
    dispatcher.compile = partial(_alone, dispatcher, dispatcher.compile)
    return True


def is_cached(function: Any) -> bool:
    return hasattr(function._cache, "_cache_file")


def is_being_compiled(function: Any) -> bool:
    """By another process."""
    try:
        with _locked(function, wait=False):
            return False
    except BlockingIOError:
        return True


def _alone(dispatcher: Any, load_or_compile: Callable[[Any], Any], signature: Any) -> Any:
    """numba numbers its files with no lock, so two processes could store different code under one name."""
    with global_compiler_lock, ExitStack() as held:
        with suppress(OSError):  # the folder has become unusable, so nothing will be stored
            try:
                held.enter_context(_locked(dispatcher, wait=False))
            except BlockingIOError:
                with _CLOCK.paused():
                    held.enter_context(_locked(dispatcher, wait=True))
        return load_or_compile(signature)


@contextmanager
def _locked(dispatcher: Any, wait: bool) -> Iterator[None]:
    with Path(dispatcher._cache._cache_file._index_path).with_suffix(".lock").open("ab") as file:
        with suppress(ImportError):  # Windows has no such lock, and goes without
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield


def _load_index(dispatcher: Any, load: Callable[[], dict[Any, str]]) -> dict[Any, str]:
    """numba unpickles an index before checking its stamp, and a stale one may name a class that is gone."""
    dispatcher._cache._cache_file._source_stamp = fingerprint(dispatcher)  # only now are its callees defined
    try:
        return load()
    except (AttributeError, ImportError):
        return {}


def _load(stored: Any, signature: Any, context: Any) -> Any:
    """numba's own loader first imports the whole compiler, which takes half a second and is not needed."""
    rtsys.initialize(context)
    try:
        return stored._load_overload(signature, context)
    except OSError:  # the folder has become unusable since the import, so compile
        return None


def _save(files: Any, save: Callable[..., None], *arguments: Any) -> None:
    try:
        if not files._load_index():  # numba writes the index first, and a kill could leave it naming old code
            for stale in Path(files._cache_path).glob(files._index_name.removesuffix("nbi") + "*.nbc"):
                stale.unlink()
        save(*arguments)
    except OSError:  # a full disk, say: the code is still good in memory
        _warn_once(_NO_CACHE)


def _compile(compile_function: Callable[..., Any], is_kept: bool, *arguments: Any) -> Any:
    _warn_once(COMPILING if is_kept else _NO_CACHE)
    for call in [*before_compiling] if is_kept else ():
        call()
    with _CLOCK.paused():
        return compile_function(*arguments)


@cache
def _warn_once(message: str) -> None:
    """Only called under numba's compiler lock, so two threads cannot both be first."""
    logging.getLogger("streamens").warning(message)


class _PausableClock:
    """One for all threads, because a step waits for the kernels that its second thread compiles."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pauses = 0  # compiling a kernel compiles its callees
        self._paused_at = 0.0
        self._paused_seconds = 0.0

    def read(self) -> float:
        with self._lock:
            return (self._paused_at if self._pauses else perf_counter()) - self._paused_seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._lock:
            if not self._pauses:
                self._paused_at = perf_counter()
            self._pauses += 1
        try:
            yield
        finally:
            with self._lock:
                self._pauses -= 1
                if not self._pauses:
                    self._paused_seconds += perf_counter() - self._paused_at


_CLOCK = _PausableClock()


def clock() -> float:
    """Seconds, like `perf_counter`, but it stands still while any thread compiles one of our kernels."""
    return _CLOCK.read()
