"""A vector of 64 floats for Numba code, which LLVM keeps in registers.

Numba vectorises loops over arrays, but writes their sums back to memory on every pass. The
vectors here are LLVM's portable ones, so the same code compiles for AVX-512, AVX2 and NEON.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core.cgutils import get_or_insert_function
from numba.extending import models, register_model

LANES = 64

# Its own annotations keep the first parameter, which callers do not pass.
intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_WORD = ir.IntType(32)
_WORDS = ir.VectorType(_WORD, LANES)
_PAIRS = ir.VectorType(_WORD, LANES // 2)  # of bfloat16
_CACHE_LINE_BITS = 512


class _LanesType(types.Type):
    pass


_lanes = _LanesType("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)  # type: ignore[no-untyped-call]


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), vector.as_pointer())


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The floats at a flat offset.

    An int16 array holds bfloat16, which Numba has no type for. Its even entries come first and
    then its odd ones, since keeping their order would take half as long again.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if array.dtype == types.float32:
            return builder.load(_address(context, builder, signature, args, _FLOATS), align=4)
        pairs = builder.load(_address(context, builder, signature, args, _PAIRS), align=2)
        evens, odds = builder.shl(pairs, _PAIRS(16)), builder.and_(pairs, _PAIRS(-1 << 16))
        return builder.bitcast(
            builder.shuffle_vector(evens, odds, _WORDS([*range(LANES)])), _FLOATS
        )

    return _lanes(array, types.intp), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Starts to bring what `load` would read into the cache. Any offset is harmless."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        first = _address(context, builder, signature, args, ir.IntType(_CACHE_LINE_BITS))
        kind = ir.FunctionType(ir.VoidType(), [first.type, _WORD, _WORD, _WORD])
        fetch = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for line in range(LANES * array.dtype.bitwidth // _CACHE_LINE_BITS):
            # To be read, into the nearest cache, and as data.
            builder.call(fetch, [builder.gep(first, [_WORD(line)]), _WORD(0), _WORD(3), _WORD(1)])

    return types.void(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, values: Any) -> Any:
    """Writes to a float32 array at a flat offset."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, _FLOATS), align=4)

    return types.void(array, types.intp, _lanes), emit


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """One number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_FLOATS(None), args[0], _WORD(0))
        return builder.shuffle_vector(first, first, _WORDS(None))

    return _lanes(types.float32), emit


def _arithmetic(instruction: str) -> Any:
    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args, flags=["contract"])

        return _lanes(_lanes, _lanes), emit

    return operation


add = _arithmetic("fadd")
multiply = _arithmetic("fmul")


@intrinsic
def where_greater(_: Any, left: Any, right: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen` in the lanes where `left > right`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", args[0], args[1]), args[2], args[3])

    return _lanes(_lanes, _lanes, _lanes, _lanes), emit
