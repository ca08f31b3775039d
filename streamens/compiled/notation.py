"""numba's types as JSON, which is how signatures.jsonl spells them.

A number is `"int64"`, and an array `"float64[:,:]"`, with a word after it unless it is in C's order and can
be written to. A structured array goes by the constant that holds its type, and a named tuple by its class.
"""

import inspect
import re
import sys
from pkgutil import resolve_name
from typing import Any

import numba
import numpy as np
from numba.core import types

_ARRAY = re.compile(r"(?P<item>.+)\[(?P<axes>[:,]*)\](?P<layout> strided| fortran)?(?P<fixed> readonly)?")
_LAYOUTS = {"C": "", "A": " strided", "F": " fortran"}


def spelt(kind: types.Type) -> Any:
    if isinstance(kind, types.Array):
        axes = ",".join(":" * kind.ndim)
        return f"{spelt(kind.dtype)}[{axes}]{_LAYOUTS[kind.layout]}{'' if kind.mutable else ' readonly'}"
    if isinstance(kind, types.BaseNamedTuple):
        return {f"{kind.instance_class.__module__}:{kind.instance_class.__name__}": [*map(spelt, kind)]}
    if isinstance(kind, types.BaseTuple):
        return [*map(spelt, kind)]
    return _constant_for(kind) if isinstance(kind, types.Record) else str(kind)


def parsed(spelling: Any) -> types.Type:
    if isinstance(spelling, dict):
        ((name, members),) = spelling.items()
        return types.BaseTuple.from_types([*map(parsed, members)], resolve_name(name))
    if isinstance(spelling, list):
        return types.BaseTuple.from_types([*map(parsed, spelling)])
    if array := _ARRAY.fullmatch(spelling):
        layout = next(letter for letter, word in _LAYOUTS.items() if word == (array["layout"] or ""))
        return types.Array(parsed(array["item"]), array["axes"].count(":"), layout, bool(array["fixed"]))
    return numba.from_dtype(resolve_name(spelling) if ":" in spelling else np.dtype(spelling))


def _constant_for(record: types.Record) -> str:
    """Where it is defined, so that the spelling does not depend on what else has been imported."""
    return min(
        f"{module}:{name}"
        for module in [*sys.modules]
        if module.startswith("streamens.")
        for name, value in vars(sys.modules[module]).items()
        if isinstance(value, np.dtype) and value.names and numba.from_dtype(value) == record
        if f"\n{name} = " in inspect.getsource(sys.modules[module])
    )
