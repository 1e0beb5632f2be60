"""Eight neighbouring cells of a matrix row as one value, for kernels.

Rows of about 100 cases are too short for LLVM's own vectoriser, whose set-up and remainder loops
cost more than the work. These intrinsics state the vector operations, and LLVM maps them to
whatever the processor has.

A row is cut into *blocks* of eight lanes. A comparison gives an integer with one bit a lane, and
a scalar operand stands for eight copies of itself.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model
from numpy.typing import DTypeLike, NDArray

LANES = 8
ALL_LANES = (1 << LANES) - 1
_CACHE_LINE = 64

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


def blocks_for(columns: int) -> int:
    return -(-columns // LANES)


def lane_matrix(rows: int, columns: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """A matrix of zeros, widened to whole blocks, in which no block straddles a cache line."""
    return aligned_zeros((rows, blocks_for(columns) * LANES), dtype)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        cell = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(cell, LANES))


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    if given == lanes:
        return value
    cell = context.cast(builder, value, given, lanes.dtype)
    vector = context.get_value_type(lanes)(ir.Undefined)
    for lane in range(LANES):
        vector = builder.insert_element(vector, cell, ir.IntType(32)(lane))
    return vector


def _block_pointer(context: Any, builder: Any, matrix: Any, args: Any) -> Any:
    array = context.make_array(matrix)(context, builder, args[0])
    column = builder.mul(args[2], args[2].type(LANES))
    cell = cgutils.get_item_pointer(context, builder, matrix, array, [args[1], column])
    return builder.bitcast(cell, context.get_value_type(Lanes(matrix.dtype)).as_pointer())


@intrinsic
def load(_: Any, matrix: Any, row: Any, block: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_block_pointer(context, builder, matrix, args), align=1)

    return Lanes(matrix.dtype)(matrix, types.intp, types.intp), emit


@intrinsic
def store(_: Any, matrix: Any, row: Any, block: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = _as_lanes(context, builder, args[3], value, Lanes(matrix.dtype))
        builder.store(vector, _block_pointer(context, builder, matrix, args), align=1)

    return types.void(matrix, types.intp, types.intp, value), emit


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """Eight copies of a scalar."""
    lanes = Lanes(value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _as_lanes(context, builder, args[0], value, lanes)

    return lanes(value), emit


@intrinsic
def where(_: Any, bits: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen` in the lanes whose bit is set, and `otherwise` in the rest."""
    lanes = chosen if isinstance(chosen, Lanes) else otherwise

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(
            builder.bitcast(args[0], ir.VectorType(ir.IntType(1), LANES)),
            _as_lanes(context, builder, args[1], chosen, lanes),
            _as_lanes(context, builder, args[2], otherwise, lanes),
        )

    return lanes(types.uint8, chosen, otherwise), emit


def _call(builder: Any, name: str, result: Any, args: Any, **flags: Any) -> Any:
    shape = ir.FunctionType(result, [args[0].type])
    function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}")
    return builder.call(function, args, **flags)


@intrinsic
def largest(_: Any, lanes: Any) -> Any:
    """The largest of eight floats."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = f"vector.reduce.fmax.v{LANES}f64"
        return _call(builder, name, ir.DoubleType(), args, fastmath=("nnan",))

    return types.float64(lanes), emit


@intrinsic
def common_bits(_: Any, lanes: Any) -> Any:
    """The bits that all of eight 64-bit integers have."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, f"vector.reduce.and.v{LANES}i64", args[0].type.element, args)

    return lanes.dtype(lanes), emit


def _comparison(operator: str) -> Callable[[Any, Any], int]:
    def compare(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            floats = isinstance(left.dtype, types.Float)
            test = builder.fcmp_ordered if floats else builder.icmp_signed
            truths = test(operator, args[0], _as_lanes(context, builder, args[1], right, left))
            return builder.bitcast(truths, ir.IntType(LANES))

        return types.uint8(left, right), emit

    return intrinsic(compare)


def _operation(on_integers: str = "", on_floats: str = "") -> Callable[[Any, Any], Any]:
    def combine(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            other = _as_lanes(context, builder, args[1], right, left)
            instruction = on_floats if isinstance(left.dtype, types.Float) else on_integers
            return getattr(builder, instruction)(args[0], other)

        return left(left, right), emit

    return intrinsic(combine)


def _float_function(name: str) -> Callable[[Any], Any]:
    def apply(_: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return _call(builder, f"{name}.v{LANES}f64", args[0].type, args)

        return lanes(lanes), emit

    return intrinsic(apply)


# Every comparison with NaN is false, `differ` included.
equal = _comparison("==")
differ = _comparison("!=")
less = _comparison("<")
at_most = _comparison("<=")
greater = _comparison(">")
plus = _operation("add", "fadd")
minus = _operation("sub", "fsub")
times = _operation("mul", "fmul")
over = _operation(on_floats="fdiv")
bit_and = _operation("and_")
truncated = _float_function("trunc")
magnitude = _float_function("fabs")


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit of a non-zero integer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.int64), emit


@intrinsic
def highest_bit(_: Any, bits: Any) -> Any:
    """The position of the highest set bit of a non-zero integer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(args[0].type(63), builder.ctlz(args[0], ir.IntType(1)(1)))

    return types.int64(types.int64), emit
