"""Make and count the codes of any rule, on any ring and pixel type.

An image is walked as one long row, so that a narrow one fills its vectors as well as a wide one. The centres
whose rings would wrap round a side are left out as a mask's are: by `keep`.
"""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmep.kernels import rings
from lmep.kernels.counting import Tally
from lmep.kernels.jit import Kernel, kernel
from lmep.kernels.rules import RULES
from lmep.kernels.simd import (
    Array,
    Vector,
    block,
    constant,
    flat,
    loop,
    maximum,
    minimum,
    register_bytes,
    scratch,
    when,
)

LANES = 64  #: centres in one vector of codes


class Pattern(NamedTuple):
    """All that a kernel is specialised for, besides the pixel type."""

    rule: str  #: a name in `rules.RULES`
    maps: int  #: how many codes the rule gives each centre
    points: int = 8
    radius: int = 1
    planes: int = 1  #: neighbour p is read from plane p mod `planes` of a stack of images


def count(
    pattern: Pattern,
    form: str,
    image: NDArray[Any],
    keep: NDArray[np.bool_] | None,
    bins: NDArray[np.intp],
    counts: NDArray[np.float64],
    t: int = 0,
) -> None:
    """Add the codes of the centres in `keep` (None for all) to `counts`, which has a row for each map.

    `form` is how codes become slots (see `counting.slot_codes`), and `bins` gives each slot's bin. `image`
    has at least one centre, and `keep` is False within the radius of its left and right edge.
    """
    rows, width = image.shape[-2:]
    run, tally = _counter(pattern, form)
    spare = _spare(image, pattern.radius)
    kept, period = (_inside(width, pattern.radius), width) if keep is None else (flat(keep, spare), keep.size)
    run(flat(image, spare), rows, width, t, kept, period, tally.workspace(), bins, counts)


def encode(pattern: Pattern, image: NDArray[Any], t: int = 0) -> NDArray[Any]:
    """The codes of every centre, as (maps, rows - 2 radius, columns - 2 radius)."""
    rows, width = image.shape[-2:]
    edge = pattern.radius
    codes = np.empty((pattern.maps, rows * width + LANES), _code_type(pattern))
    _encoder(pattern)(flat(image, _spare(image, edge)), rows, width, t, codes)
    return codes[:, : rows * width].reshape(-1, rows, width)[:, edge:-edge, edge:-edge]


@cache
def _counter(pattern: Pattern, form: str) -> tuple[Kernel, Tally]:
    tally = Tally.of(form, pattern.points, pattern.maps)

    @block
    def count_codes(
        image: Array, rows: Vector, width: Vector, t: Vector, keep: Array, period: Vector, workspace: Array,
        bins: Array, counts: Array,
    ) -> None:  # fmt: skip
        counter = tally.counter(workspace, LANES)
        for at, fresh, codes in _walk(pattern, image, rows, width, t):
            # Bytes, since without AVX-512 a vector of booleans is taken apart to cross a branch.
            kept = keep.load(at % period, LANES)
            with when(kept.view(np.uint64).reduce("or") != 0):
                for part in tally.parts(codes()):
                    counter.add(part, (kept != 0) & fresh())
        counter.finish(bins, counts)

    @kernel
    def count(
        image: Any,
        rows: int,
        width: int,
        t: int,
        keep: Any,
        period: int,
        workspace: Any,
        bins: Any,
        counts: Any,
    ) -> None:
        count_codes(image, rows, width, t, keep, period, workspace, bins, counts)

    return count, tally


@cache
def _encoder(pattern: Pattern) -> Kernel:
    @block
    def store_codes(image: Array, rows: Vector, width: Vector, t: Vector, out: Array) -> None:
        for at, _, codes in _walk(pattern, image, rows, width, t):
            for index, code in enumerate(codes()):
                out[index, at] = code

    @kernel
    def encode(image: Any, rows: int, width: int, t: int, out: Any) -> None:
        store_codes(image, rows, width, t, out)

    return encode


def _walk(
    pattern: Pattern, image: Array, rows: Vector, width: Vector, t: Vector
) -> Iterator[tuple[Vector, Callable[[], Vector], Callable[[], list[Vector]]]]:
    """Loop over vectors of centres: where each starts, and ways to get its new lanes and its codes."""
    first = pattern.radius * (width + 1)
    stop = rows * width - first
    last = maximum(stop - LANES, first)  # the last vector overlaps the one before it, if there is one
    for start in loop(first, stop, LANES):
        at = minimum(start, last)
        yield (
            at,
            partial(_lanes_between, start - at, stop - at),
            partial(_codes, pattern, image, rows, width, t, at),
        )


def _lanes_between(start: Vector, stop: Vector) -> Any:
    lane = constant(list(range(LANES)), np.int8)
    return (lane >= start) & (lane < minimum(stop, LANES))


def _codes(
    pattern: Pattern, image: Array, rows: Vector, width: Vector, t: Vector, at: Vector
) -> list[Vector]:
    """The codes of LANES centres, made in parts so small that their rings fit the registers."""
    size = rings.working_type(image.dtype, pattern.points, pattern.radius).itemsize
    lanes = register_bytes() // size
    codes = scratch(_code_type(pattern), pattern.maps, LANES)
    for part in loop(0, LANES, lanes):

        @cache
        def load(plane: int, down: int, right: int, start: Vector = at + part) -> Vector:
            return image.load(start + ((plane * rows + down) * width + right), lanes)

        centre, ring = rings.sample(
            lambda p, *to: load(p % pattern.planes, *to), pattern.points, pattern.radius
        )
        for index, bits in enumerate(RULES[pattern.rule](centre, ring, pattern.maps, t)):
            codes[index, part] = rings.pack(bits, f"u{size}", zero=minimum(t, 0))
    return [codes.load((index, 0), LANES) for index in range(pattern.maps)]


def _code_type(pattern: Pattern) -> np.dtype[Any]:
    return np.min_scalar_type(2**pattern.points - 1)


def _spare(image: NDArray[Any], radius: int) -> int:
    """How far one vector reaches past the end of a tiny image."""
    rows, width = image.shape[-2:]
    return max(0, int(LANES + 2 * radius * (width + 1) - rows * width))


@lru_cache(64)
def _inside(width: int, radius: int) -> NDArray[np.bool_]:
    """Which columns hold centres, continued for the length of one vector."""
    columns = np.arange(width + LANES) % width
    return flat((columns >= radius) & (columns < width - radius))
