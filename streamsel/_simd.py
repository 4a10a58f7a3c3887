"""Single vector additions. LLVM would guard loops this short with checks that cost more than the additions."""

from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

VECTOR_BYTES = 32


def add_vector(out: Any, values: Any) -> None:
    """Add the first 32 bytes of contiguous whole numbers to as many of `out`, which may be wider."""
    count = VECTOR_BYTES // values.itemsize
    out[:count] += values[:count]


def add_to_marked(out: Any, marks: Any, amount: int) -> None:
    """Add an amount to those of 32 contiguous whole numbers whose byte in `marks` is not 0."""
    out[:VECTOR_BYTES][marks.view("u1")[:VECTOR_BYTES] != 0] += amount


def _as_vector(context: Any, builder: Any, kind: Any, array: Any, bits: int, lanes: int) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(data, ir.VectorType(ir.IntType(bits), lanes).as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def _add(_: Any, out: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lanes = 8 * VECTOR_BYTES // values.dtype.bitwidth
        pairs = zip(signature.args, arguments, strict=True)
        vectors = [_as_vector(context, builder, kind, array, kind.dtype.bitwidth, lanes) for kind, array in pairs]
        sums, terms = (builder.load(pointer, align=1) for pointer in vectors)
        widen = builder.sext if values.dtype.signed else builder.zext
        builder.store(builder.add(sums, widen(terms, sums.type)), vectors[0], align=1)

    return (types.none(out, values), emit) if out.layout == values.layout == "C" else None


@intrinsic  # type: ignore[untyped-decorator]
def _add_to_marked(_: Any, out: Any, marks: Any, amount: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = _as_vector(context, builder, out, arguments[0], out.dtype.bitwidth, VECTOR_BYTES)
        flags = builder.load(_as_vector(context, builder, marks, arguments[1], 8, VECTOR_BYTES), align=1)
        sums = builder.load(place, align=1)
        first = builder.insert_element(sums.type(None), arguments[2], ir.IntType(32)(0))
        amounts = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), VECTOR_BYTES)(None))
        terms = builder.select(builder.icmp_unsigned("!=", flags, flags.type(None)), amounts, sums.type(None))
        builder.store(builder.add(sums, terms), place, align=1)

    return (types.none(out, marks, out.dtype), emit) if out.layout == marks.layout == "C" else None


_inlined = partial(overload, jit_options={"_nrt": False, "forceinline": True}, strict=False)
_inlined(add_vector)(lambda out, values: lambda out, values: _add(out, values))
_inlined(add_to_marked)(lambda out, marks, amount: lambda out, marks, amount: _add_to_marked(out, marks, amount))
