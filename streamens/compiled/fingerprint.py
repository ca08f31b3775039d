"""What a kernel's machine code depends on. numba alone would miss an edit to a callee in another file."""

import hashlib
from collections.abc import Iterator
from enum import EnumMeta
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, get_args

import numpy as np

# The decorators and the vectors shape every kernel.
_TOOLS = b"".join(Path(__file__).with_name(name).read_bytes() for name in ("kernel.py", "simd.py"))


@cache
def fingerprint(kernel: Any) -> str:
    """A hash of a kernel, and of every kernel, constant and named tuple that it uses, however indirectly."""
    return hashlib.sha256(_TOOLS + "\n".join(_facts(kernel, set())).encode()).hexdigest()


def _facts(value: Any, seen: set[int]) -> Iterator[str]:
    if isinstance(value, int | float | str | bytes | np.generic | np.dtype | None):
        yield repr(value)
    elif isinstance(value, np.ndarray):
        yield repr((value.dtype, value.shape, value.tobytes()))
    elif isinstance(value, tuple | list):
        yield f"{len(value)} {getattr(value, '_fields', '')}"
        for item in value:
            yield from _facts(item, seen)
    elif arguments := get_args(value):
        yield from _facts(arguments, seen)
    elif id(value) not in seen:
        seen.add(id(value))
        yield from _facts(_parts(value), seen)


def _parts(value: Any) -> Any:
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, value.co_varnames, value.co_consts
    if isinstance(value, EnumMeta):
        return [(name, member.value) for name, member in vars(value)["_member_map_"].items()]
    if hasattr(value, "_field_defaults"):
        return value._fields, [*value._field_defaults.values()], [*value.__annotations__.values()]
    if function := getattr(value, "py_func", None):
        names = [*_names(function.__code__)]
        used = [function.__globals__.get(name) for name in names]
        ours = [each for each in used if isinstance(each, ModuleType) and "streamens." in each.__name__]
        used += [vars(module).get(name) for module in ours for name in names]
        types = [*function.__annotations__.values()]
        return function.__code__, function.__defaults__, repr(value.targetoptions), types, used
    return getattr(value, "__name__", None)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)
