"""Portable vector code, written as Python.

A function under `@block` runs once, while a kernel that calls it compiles, and what it does to its arguments
is written down as LLVM instructions. So its Python loops unroll and its lists stay in registers; `loop`
and `when` are what remains at run time. LLVM splits or joins the vectors to suit the machine::

    @block(returns=np.int32)
    def distance(a, b):
        total = Variable(constant(0, np.int32, 64))
        for i in loop(0, a.size, 64):
            total.value += abs(a.load(i, 64).to(np.int32) - b.load(i, 64).to(np.int32))
        return total.value.sum()

With NUMBA_BOUNDSCHECK=1, both ends of every load and store are checked.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from inspect import signature as python_signature
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.numpy_support import as_dtype
from numpy.typing import DTypeLike, NDArray

from lmep.kernels.lanes import Operand, Vector, constant, llvm_type, maximum, minimum, where, writing

__all__ = [
    "Array",
    "Variable",
    "Vector",
    "block",
    "constant",
    "flat",
    "loop",
    "maximum",
    "minimum",
    "register_bytes",
    "scratch",
    "when",
    "where",
]

Index = Vector | int | tuple[Vector | int, ...]


class Array:
    """An array argument of a block. Vectors run along its last axis, which must be contiguous."""

    def __init__(self, kind: Any, value: Any) -> None:
        self._kind = kind
        self._array = writing.context.make_array(kind)(writing.context, writing.builder, value)
        self.dtype = np.dtype(as_dtype(kind.dtype))
        self.shape = [
            Vector(side, np.intp) for side in cgutils.unpack_tuple(writing.builder, self._array.shape)
        ]
        self.size = Vector(self._array.nitems, np.intp)

    def load(self, index: Index, lanes: int | None = None) -> Vector:
        """The `lanes` elements from `index` on; one scalar by default. A boolean array gives bytes."""
        dtype = np.uint8 if self.dtype == bool else self.dtype
        return Vector(writing.builder.load(self._pointer(index, dtype, lanes), align=1), dtype)

    def store(self, index: Index, value: Operand) -> None:
        """Write a vector or a scalar from `index` on, converted to the array's type."""
        value = constant(value, np.uint8 if self.dtype == bool else self.dtype)
        writing.builder.store(value.ir, self._pointer(index, value.dtype, value.lanes), align=1)

    __getitem__, __setitem__ = load, store

    def _pointer(self, index: Index, dtype: DTypeLike, lanes: int | None) -> Any:
        context, builder = writing.context, writing.builder
        indices = [constant(i, np.intp) for i in (index if isinstance(index, tuple) else (index,))]
        if len(indices) != len(self.shape):
            raise TypeError(f"{len(indices)} indices into an array of {len(self.shape)} axes")
        if context.enable_boundscheck:
            last = indices[-1] + ((lanes or 1) - 1)
            for i, side in [*zip(indices, self.shape, strict=True), (last, self.shape[-1])]:
                cgutils.do_boundscheck(context, builder, i.ir, side.ir)
        pointer = cgutils.get_item_pointer(context, builder, self._kind, self._array, [i.ir for i in indices])
        return builder.bitcast(pointer, llvm_type(dtype, lanes).as_pointer())


class Variable:
    """A value that outlives one pass of a `loop`, or a `when`: read and assign `.value`."""

    def __init__(self, initial: Vector) -> None:
        self._dtype, self._lanes = initial.dtype, initial.lanes
        self._slot = cgutils.alloca_once(writing.builder, initial.ir.type)
        self.value = initial

    @property
    def value(self) -> Vector:
        return Vector(writing.builder.load(self._slot), self._dtype)

    @value.setter
    def value(self, value: Vector) -> None:
        writing.builder.store(constant(value, self._dtype, self._lanes).ir, self._slot)


def scratch(dtype: DTypeLike, *shape: int) -> Array:
    """A small array on the stack, not cleared, that starts on a cache line."""
    context, builder = writing.context, writing.builder
    kind = types.Array(from_dtype(np.dtype(dtype)), len(shape), "C")
    memory = cgutils.alloca_once(builder, llvm_type(dtype), math.prod(shape))
    memory.align = 64
    array = context.make_array(kind)(context, builder)
    item = np.dtype(dtype).itemsize
    strides = [item * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    sides, steps = ([constant(n, np.intp).ir for n in numbers] for numbers in (shape, strides))
    context.populate_array(array, data=memory, shape=sides, strides=steps, itemsize=item, meminfo=None)
    return Array(kind, array._getvalue())


def register_bytes() -> int:
    """The width of the machine's vector registers, for sizing what must stay in them."""
    return 64 if "+avx512f" in writing.context.codegen().magic_tuple()[2] else 32


def loop(start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Vector]:
    """A `range` that runs in the compiled code, upwards. Never leave it by `break` or `return`."""
    bounds = [constant(bound, np.intp).ir for bound in (start, stop, step)]
    with cgutils.for_range_slice(writing.builder, *bounds) as (index, _):
        yield Vector(index, np.intp)


def when(condition: Vector) -> AbstractContextManager[None]:
    """An `if` that runs in the compiled code, on a scalar condition."""
    branch: AbstractContextManager[None] = writing.builder.if_then(condition.ir)
    return branch


def block(function: Callable[..., Any] | None = None, /, *, returns: DTypeLike | None = None) -> Any:
    """Make `function` callable from a kernel. It returns nothing, or a scalar of the type `returns`.

    Arrays arrive as `Array`, numbers as scalar `Vector`, and tuples and None as they are.
    """
    if function is None:
        return partial(block, returns=returns)

    def write(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        writing.context, writing.builder = context, builder
        result = function(*map(_argument, signature.args, values))
        return context.get_dummy_value() if returns is None else constant(result, returns).ir

    def typer(_: Any, *kinds: Any) -> Any:
        return (types.none if returns is None else from_dtype(np.dtype(returns)))(*kinds), write

    own = python_signature(function)
    context = python_signature(typer).parameters["_"]
    typer.__signature__ = own.replace(parameters=[context, *own.parameters.values()])  # type: ignore[attr-defined]
    typer.__name__ = function.__name__
    made = intrinsic(typer)
    made.__wrapped__ = function
    return made


def flat(array: NDArray[Any], spare: int = 0) -> NDArray[Any]:
    """`array` as one read-only row with `spare` zeros after it, so that every layout shares one kernel."""
    row = np.append(array, np.zeros(spare, array.dtype)) if spare else array.ravel()
    row.setflags(write=False)
    return row


def _argument(kind: Any, value: Any) -> Any:
    if isinstance(kind, types.Array):
        return Array(kind, value)
    if isinstance(kind, types.BaseTuple):
        return tuple(map(_argument, kind, cgutils.unpack_tuple(writing.builder, value)))
    return None if kind == types.none else Vector(value, as_dtype(types.unliteral(kind)))
