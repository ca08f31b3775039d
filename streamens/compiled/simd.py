"""Sixteen float32 values that kernels treat as one.

numba vectorises long loops by itself, but not a sum that should stay in a register across a short one.
Each lane is plain IEEE arithmetic, so results are the same whatever vector width the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from streamens.compiled.kernel import JIT_ENABLED, kernel

WIDTH = 16

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_VECTOR_TYPE = _VectorType()


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(cgutils.gep(builder, array.data, arguments[1]), _VECTOR.as_pointer())


def _is_packed(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


class _PlainVector(np.ndarray[Any, np.dtype[np.float32]]):
    """A vector with the compiler off. It is a value: after `a = b`, `a += c` must leave `b` alone."""

    def __iadd__(self, other: Any) -> Any:  # type: ignore[misc]
        return self + other

    def __isub__(self, other: Any) -> Any:  # type: ignore[misc]
        return self - other

    def __imul__(self, other: Any) -> Any:  # type: ignore[misc]
        return self * other


def _plain(values: Any) -> _PlainVector:
    return np.full(WIDTH, values, np.float32).view(_PlainVector)


def _intrinsic(plain: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """An operation that generates its own code; with the compiler off, `plain` stands in for it."""
    return lambda typing: extending.intrinsic(typing) if JIT_ENABLED else plain


def _checked_view(array: NDArray[np.float32], start: int) -> NDArray[np.float32]:
    """Raises for what would not compile, and for what machine code would read or write out of bounds."""
    if array.dtype != np.float32 or not array.flags.c_contiguous:
        raise TypeError("a vector needs a C-contiguous array of float32")
    start = int(start)  # a narrow integer could wrap around below
    if not 0 <= start <= array.size - WIDTH:
        raise IndexError(f"places {start} to {start + WIDTH - 1} are outside an array of size {array.size}")
    return array.reshape(-1)[start : start + WIDTH]


@_intrinsic(lambda array, start: _plain(_checked_view(array, start)))
def load(typing: Any, array: Any, start: Any) -> Any:
    """The vector that begins at `array.flat[start]`. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return (_VECTOR_TYPE(array, types.intp), generate) if _is_packed(array) else None


@_intrinsic(lambda array, start, vector: np.copyto(_checked_view(array, start), vector))
def store(typing: Any, array: Any, start: Any, vector: Any) -> Any:
    """Write a vector from `array.flat[start]` on. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return (types.void(array, types.intp, _VECTOR_TYPE), generate) if _is_packed(array) else None


@_intrinsic(_plain)
def splat(typing: Any, value: Any) -> Any:
    """One value in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return _VECTOR_TYPE(types.float32), generate


@_intrinsic(lambda left, right, then, otherwise: _plain(np.where(left < right, then, otherwise)))
def where_less(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`np.where(left < right, then, otherwise)`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments[:2]), *arguments[2:])

    return _VECTOR_TYPE(_VECTOR_TYPE, _VECTOR_TYPE, _VECTOR_TYPE, _VECTOR_TYPE), generate


def _define(operations: tuple[Any, Any], instruction: str) -> None:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments)

    def typing(context: Any) -> Any:
        return lambda left, right: _VECTOR_TYPE if left == right == _VECTOR_TYPE else None

    for operation in operations:
        type_callable(operation)(typing)
        lower_builtin(operation, _VECTOR_TYPE, _VECTOR_TYPE)(generate)


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub, operator.isub), "fsub")
_define((operator.mul, operator.imul), "fmul")


@kernel
def aligned_zeros(size: int) -> NDArray[np.float32]:
    """Zeros that begin on a cache line. Otherwise every load of a vector would straddle two."""
    room = np.zeros(size + WIDTH, dtype=np.float32)
    skip = -np.int64(room.ctypes.data // room.itemsize) % WIDTH
    return room[skip : skip + size]
