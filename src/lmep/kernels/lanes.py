"""Arithmetic on the vectors of `simd`: each operation writes one portable LLVM instruction."""

from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import DTypeLike

Operand: TypeAlias = "Vector | float"

#: Where instructions go. Numba compiles under one lock, so threads never share it.
writing = SimpleNamespace(context=None, builder=None)


def _arithmetic(signed: str, unsigned: str, floating: str = "") -> tuple[Any, Any]:
    def operate(a: Operand, b: Operand) -> "Vector":
        a, b = _alike(a, b)
        name = {"i": signed, "f": floating}.get(a.dtype.kind, unsigned)
        return Vector(getattr(writing.builder, name)(a.ir, b.ir), a.dtype)

    return operate, lambda a, b: operate(b, a)


def _comparison(symbol: str) -> Callable[["Vector", Any], Any]:
    def compare(a: "Vector", b: Operand) -> "Vector":
        a, b = _alike(a, b)
        name = {"i": "icmp_signed", "f": "fcmp_ordered"}.get(a.dtype.kind, "icmp_unsigned")
        return Vector(getattr(writing.builder, name)(symbol, a.ir, b.ir), bool)

    return compare


class Vector:
    """`lanes` numbers of one NumPy type, or a scalar if `lanes` is None.

    Integers wrap, and nothing is promoted: a number or a scalar takes the type of the vector that it meets,
    and two vectors must already agree. `//` and `%` round towards zero.
    """

    def __init__(self, value: Any, dtype: DTypeLike) -> None:
        self.ir = value
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self.lanes: int | None = value.type.count if isinstance(value.type, ir.VectorType) else None

    __add__, __radd__ = _arithmetic("add", "add", "fadd")
    __sub__, __rsub__ = _arithmetic("sub", "sub", "fsub")
    __mul__, __rmul__ = _arithmetic("mul", "mul", "fmul")
    __truediv__, __rtruediv__ = _arithmetic("", "", "fdiv")
    __floordiv__, __rfloordiv__ = _arithmetic("sdiv", "udiv")
    __mod__, __rmod__ = _arithmetic("srem", "urem")
    __and__, __rand__ = _arithmetic("and_", "and_")
    __or__, __ror__ = _arithmetic("or_", "or_")
    __xor__, __rxor__ = _arithmetic("xor", "xor")
    __lshift__, __rlshift__ = _arithmetic("shl", "shl")
    __rshift__, __rrshift__ = _arithmetic("ashr", "lshr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    __eq__, __ne__ = map(_comparison, ("==", "!="))
    __hash__ = object.__hash__
    __array_ufunc__ = None  # so that a NumPy number on the left defers to these

    def __bool__(self) -> bool:
        raise TypeError("a vector has no value while it compiles: use when() or where()")

    def __invert__(self) -> "Vector":
        return Vector(writing.builder.xor(self.ir, constant(-1, self.dtype, self.lanes).ir), self.dtype)

    def __neg__(self) -> "Vector":
        negative: Vector = 0 - self
        return negative

    def __abs__(self) -> "Vector":
        return self.apply("fabs") if self.dtype.kind == "f" else maximum(self, -self)

    def to(self, dtype: DTypeLike) -> "Vector":
        """Converted as by `astype`. Floats must fit an integer type."""
        source, target = self.dtype, np.dtype(dtype)
        if source == target:
            return self
        wider = target.itemsize > source.itemsize or source.kind == "b"
        if source.kind == "f":
            name = {"f": "fpext" if wider else "fptrunc", "i": "fptosi", "u": "fptoui"}[target.kind]
        elif target.kind == "f":
            name = "sitofp" if source.kind == "i" else "uitofp"
        else:
            name = ("sext" if source.kind == "i" else "zext") if wider else "trunc"
        return Vector(getattr(writing.builder, name)(self.ir, llvm_type(target, self.lanes)), target)

    def view(self, dtype: DTypeLike) -> "Vector":
        """The same bytes as another type, in as many lanes as they fill."""
        lanes = self.lanes and self.lanes * self.dtype.itemsize // np.dtype(dtype).itemsize
        return Vector(writing.builder.bitcast(self.ir, llvm_type(dtype, lanes)), dtype)

    def shuffle(self, lanes: Iterable[int], other: "Vector | None" = None) -> "Vector":
        """The given lanes of this vector, followed by `other`."""
        order = [ir.IntType(32)(int(lane)) for lane in lanes]
        mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
        second = self if other is None else other
        return Vector(writing.builder.shuffle_vector(self.ir, second.ir, mask), self.dtype)

    def lane(self, index: int) -> "Vector":
        return Vector(writing.builder.extract_element(self.ir, ir.IntType(32)(index)), self.dtype)

    def bits(self) -> "Vector":
        """Up to 64 booleans as the bits of one uint64, lane 0 lowest."""
        packed = writing.builder.bitcast(self.ir, ir.IntType(self.lanes))
        return Vector(writing.builder.zext(packed, ir.IntType(64)), np.uint64)

    def apply(self, name: str, *others: Operand) -> "Vector":
        """The LLVM intrinsic `name` on each lane: 'ctpop', 'floor', 'rint', 'sqrt', 'fma', 'usub.sat'..."""
        operands = [self.ir, *(constant(other, self.dtype, self.lanes).ir for other in others)]
        return Vector(self._call(name, self.ir.type, operands), self.dtype)

    def reduce(self, name: str) -> "Vector":
        """All lanes as one scalar, by 'add', 'or', 'and', 'umin', 'smax', 'fmin'..."""
        return Vector(self._call(f"vector.reduce.{name}", llvm_type(self.dtype), [self.ir]), self.dtype)

    def sum(self) -> "Vector":
        """The sum of the lanes, in their own type. Floats, a power of two of them, are added pairwise."""
        if self.dtype.kind != "f":
            return self.reduce("add")
        total = self
        while half := (total.lanes or 1) // 2:
            total = total.shuffle(range(half)) + total.shuffle(range(half, 2 * half))
        return total.lane(0)

    def _call(self, name: str, result: Any, operands: list[Any]) -> Any:
        suffix = (f"v{self.lanes}" if self.lanes else "") + llvm_type(self.dtype).intrinsic_name
        kind = ir.FunctionType(result, [operand.type for operand in operands])
        function = cgutils.get_or_insert_function(writing.builder.module, kind, f"llvm.{name}.{suffix}")
        return writing.builder.call(function, operands)


def llvm_type(dtype: DTypeLike, lanes: int | None = None) -> Any:
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        element = ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType()
    else:
        element = ir.IntType(1 if dtype.kind == "b" else 8 * dtype.itemsize)
    return ir.VectorType(element, lanes) if lanes else element


def constant(value: "Operand | list[Any]", dtype: DTypeLike, lanes: int | None = None) -> Vector:
    """A number or a scalar as `dtype`, repeated in `lanes` if given. A list gives a lane for each item."""
    number = float if np.dtype(dtype).kind == "f" else int
    if isinstance(value, list):
        items = [llvm_type(dtype)(number(item)) for item in value]
        return Vector(ir.Constant(llvm_type(dtype, len(items)), items), dtype)
    value = value.to(dtype) if isinstance(value, Vector) else Vector(llvm_type(dtype)(number(value)), dtype)
    if value.lanes or not lanes:
        return value
    single = writing.builder.insert_element(llvm_type(dtype, 1)(None), value.ir, ir.IntType(32)(0))
    return Vector(single, dtype).shuffle([0] * lanes)


def where(condition: Vector, a: Operand, b: Operand) -> Vector:
    """`a` in the lanes where `condition` holds, else `b`. At least one of them is a vector or a scalar."""
    a, b = _alike(a, b)
    a, b = (constant(value, a.dtype, condition.lanes) for value in (a, b))
    return Vector(writing.builder.select(condition.ir, a.ir, b.ir), a.dtype)


def minimum(a: Operand, b: Operand) -> Vector:
    a, b = _alike(a, b)
    return where(a < b, a, b)


def maximum(a: Operand, b: Operand) -> Vector:
    a, b = _alike(a, b)
    return where(a > b, a, b)


def _alike(a: Operand, b: Operand) -> tuple[Vector, Vector]:
    typed = [value for value in (a, b) if isinstance(value, Vector)]
    wide = [value for value in typed if value.lanes]
    if len({(value.dtype, value.lanes) for value in wide}) > 1:
        raise TypeError("vectors differ: " + " and ".join(f"{v.lanes} x {v.dtype}" for v in wide))
    model = wide[0] if wide else max(typed, key=lambda value: (value.dtype.kind == "f", value.dtype.itemsize))
    return constant(a, model.dtype, model.lanes), constant(b, model.dtype, model.lanes)
