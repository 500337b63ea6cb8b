"""Vector arithmetic for compiled loops, and two matrix products built on it.

A *panel* is a C-ordered matrix whose rows are one vector wide. LLVM maps a vector to the registers
of the processor at hand. Import this only where a loop is run. numba does not notice a change here
in the loops that it has cached from other files, so delete `__pycache__` after one.
"""

from math import factorial, log
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from kernspace.core.jit import compiled

VECTOR_BYTES = 64
_ROWS_AT_ONCE = 4  # their sums fill half of the registers of AVX2, and keep its multipliers busy
_TAYLOR_TERMS = {32: 8, 64: 14}  # by bits: enough for 2^r to be exact to rounding, if |r| <= 1/2

# Its function gets the arguments' types, and returns a signature and what writes the instructions.
intrinsic: Any = extending.intrinsic


class _Vector(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype, self.count = dtype, 8 * VECTOR_BYTES // dtype.bitwidth
        super().__init__(f"Vector({dtype})")


@extending.register_model(_Vector)
class _VectorModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def _row_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of panel[i], given (panel, i), as a pointer to a vector."""
    kind = signature.args[0]
    panel = context.make_array(kind)(context, builder, arguments[0])
    vectors = builder.bitcast(panel.data, context.get_value_type(_Vector(kind.dtype)).as_pointer())
    return builder.gep(vectors, [arguments[1]])


@intrinsic
def load(_: Any, panel: Any, i: Any) -> Any:
    """panel[i]"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row_address(context, builder, signature, arguments), align=1)

    return _Vector(panel.dtype)(panel, types.intp), emit


@intrinsic
def store(_: Any, panel: Any, i: Any, vector: Any) -> Any:
    """panel[i] = vector"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _row_address(context, builder, signature, arguments), align=1)

    return types.void(panel, types.intp, vector), emit


@intrinsic
def shifted_column(_: Any, rows: Any, start: Any, j: Any, shift: Any, like: Any) -> Any:
    """rows[start:, j] - shift, as a vector of the type of `like`. The last row fills it up."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, start, j, shift, _ = arguments
        array, column = context.make_array(rows)(context, builder, array), []
        last = builder.sub(builder.extract_value(array.shape, 0), start.type(1))
        for lane in range(like.count):
            i = builder.add(start, start.type(lane))
            i = builder.select(builder.icmp_signed("<", i, last), i, last)
            column.append(
                builder.load(cgutils.get_item_pointer(context, builder, rows, array, [i, j]))
            )
        gaps = builder.fsub(_packed(builder, column), _packed(builder, [shift] * like.count))
        return builder.fptrunc(gaps, context.get_value_type(like))

    return like(rows, types.intp, types.intp, rows.dtype, like), emit


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start to bring array.flat[at] into the cache. It may lie beyond the end."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(first, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read, second_level, as_data = map(cgutils.int32_t, (0, 2, 1))
        builder.call(function, [address, to_read, second_level, as_data])

    return types.void(array, types.intp), emit


@intrinsic
def repeated(_: Any, number: Any) -> Any:
    """A vector with this number in every lane."""
    vector = _Vector(number)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _packed(builder, arguments * vector.count)

    return vector(number), emit


@intrinsic
def multiply_add(_: Any, x: Any, y: Any, z: Any) -> Any:
    """x * y + z"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _multiply_add(builder, *arguments)

    return x(x, x, x), emit


@intrinsic
def maximum(_: Any, x: Any, floor: Any) -> Any:
    """Lane by lane. A NaN in x stays."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, floor = arguments
        return builder.select(builder.fcmp_ordered("<", x, floor), floor, x)

    return x(x, x), emit


@intrinsic
def square_root(_: Any, x: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(arguments[0].type, [arguments[0].type])
        name = f"llvm.sqrt.v{x.count}f{x.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)

    return x(x), emit


def _packed(builder: Any, numbers: Any) -> Any:
    vector = ir.VectorType(numbers[0].type, len(numbers))(ir.Undefined)
    for lane, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, cgutils.int32_t(lane))
    return vector


def _multiply_add(builder: Any, x: Any, y: Any, z: Any) -> Any:
    return builder.fadd(builder.fmul(x, y, flags=["contract"]), z, flags=["contract"])


@intrinsic
def power_of_two(_: Any, exponents: Any) -> Any:
    """2^x for each x, as 2^n 2^r with a whole n. Results must be normal numbers."""
    bits, limits = exponents.dtype.bitwidth, np.finfo(exponents.dtype.name)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (x,) = arguments
        floats, integers = x.type, ir.VectorType(ir.IntType(bits), x.type.count)
        # Adding this rounds x to n, and leaves the exponent field of 2^n in the lowest bits.
        rounder = floats(1.5 * 2.0**limits.nmant + limits.maxexp - 1)
        exact = ["contract"]  # numba lets the compiler reorder operations that have no flags
        rounded = builder.fadd(x, rounder, flags=exact)
        rest = builder.fsub(x, builder.fsub(rounded, rounder, flags=exact), flags=exact)
        series, *terms = (
            floats(log(2) ** k / factorial(k)) for k in reversed(range(_TAYLOR_TERMS[bits]))
        )
        for term in terms:
            series = _multiply_add(builder, series, rest, term)
        whole = builder.shl(builder.bitcast(rounded, integers), integers(limits.nmant))
        return builder.fmul(series, builder.bitcast(whole, floats))

    return exponents(exponents), emit


@compiled
def multiply(matrix: np.ndarray, panel: np.ndarray, result: np.ndarray) -> None:
    """result = matrix @ panel, for a `padded` matrix."""
    for i in range(0, len(matrix), _ROWS_AT_ONCE):
        s0 = s1 = s2 = s3 = repeated(panel.dtype.type(0))
        for k in range(len(panel)):
            vector = load(panel, k)
            s0 = multiply_add(repeated(matrix[i, k]), vector, s0)
            s1 = multiply_add(repeated(matrix[i + 1, k]), vector, s1)
            s2 = multiply_add(repeated(matrix[i + 2, k]), vector, s2)
            s3 = multiply_add(repeated(matrix[i + 3, k]), vector, s3)
        store(result, i, s0)
        store(result, i + 1, s1)
        store(result, i + 2, s2)
        store(result, i + 3, s3)


@compiled
def add_dot_products(x: np.ndarray, y: np.ndarray, count: int, sums: np.ndarray) -> None:
    """sums += x[:, :count] @ y[:, :count].T, for `padded` matrices. The compiler vectorises it."""
    for i in range(0, len(x), _ROWS_AT_ONCE):
        for j in range(0, len(y), 2):
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = x.dtype.type(0)
            for k in range(count):
                x0, x1, x2, x3 = x[i, k], x[i + 1, k], x[i + 2, k], x[i + 3, k]
                a, b = y[j, k], y[j + 1, k]
                a0, a1, a2, a3 = a0 + a * x0, a1 + a * x1, a2 + a * x2, a3 + a * x3
                b0, b1, b2, b3 = b0 + b * x0, b1 + b * x1, b2 + b * x2, b3 + b * x3
            for at, (a, b) in enumerate(((a0, b0), (a1, b1), (a2, b2), (a3, b3))):
                sums[i + at, j] += a
                sums[i + at, j + 1] += b


def padded(matrix: np.ndarray, dtype: type, n_columns: int = 0) -> np.ndarray:
    """With zeros added, up to a number of rows that the loops take, and to `n_columns`."""
    count, width = matrix.shape
    result = np.zeros((count + -count % _ROWS_AT_ONCE, max(width, n_columns)), dtype)
    result[:count, :width] = matrix
    return result
