"""What sets bit p of each pattern.

A rule takes the centres `c` and the ring `g`, and gives the bits of each map. `t` is a threshold in grey
levels; the rules that use one read levels from 0 to 255 on the 3 x 3 square.
"""

from collections.abc import Callable

import numpy as np

from lmep.kernels.simd import Vector, maximum, minimum

Ring = list[Vector]
Maps = list[list[Vector]]


def lbp(c: Vector, g: Ring, meshes: int, t: Vector) -> Maps:
    return [[neighbour >= c for neighbour in g]]


def lmep(c: Vector, g: Ring, meshes: int, t: Vector) -> Maps:
    return [[ahead >= here for here, ahead in _pairs(g, j)] for j in range(1, meshes + 1)]


def lmepvep(c: Vector, g: Ring, meshes: int, t: Vector) -> Maps:
    maps = []
    for j in 1, 2:
        sides = [(g[p - j], here, ahead) for p, (here, ahead) in enumerate(_pairs(g, j))]
        maps.append([minimum(behind, ahead) > here for behind, here, ahead in sides])
        maps.append([maximum(behind, ahead) < here for behind, here, ahead in sides])
    return maps


def ltp(c: Vector, g: Ring, meshes: int, t: Vector) -> Maps:
    return _ternary([_signed(neighbour) - _signed(c) for neighbour in g], t, -t)


def lmeterp(c: Vector, g: Ring, meshes: int, t: Vector) -> Maps:
    return _mesh_ternary(g, t, -t)


def dynamic_lmeterp(c: Vector, g: Ring, meshes: int, t: Vector) -> Maps:
    m = _signed(_median(c, g))
    return _mesh_ternary(g, m + (t + 1), m - (t + 1))


def directions(c: Vector, g: Ring, meshes: int, t: Vector) -> Maps:
    """All five binary images as the bits of one map, so that they are counted together."""
    m = _signed(_median(c, g))
    sides = [_signed(g[p - 1]) + _signed(g[p]) + _signed(g[(p + 1) % 8]) for p in range(8)]
    return [[sides[(d + 4) % 8] - sides[d] > m for d in range(5)]]


def hybrid(c: Vector, g: Ring, meshes: int, t: Vector) -> Maps:
    return [bits for rule in (dynamic_lmeterp, lmepvep, directions) for bits in rule(c, g, meshes, t)]


RULES: dict[str, Callable[[Vector, Ring, int, Vector], Maps]] = {
    rule.__name__: rule for rule in (lbp, lmep, lmepvep, ltp, lmeterp, dynamic_lmeterp, directions, hybrid)
}


def _pairs(g: Ring, j: int) -> list[tuple[Vector, Vector]]:
    return list(zip(g, g[j:] + g[:j], strict=True))


def _signed(levels: Vector) -> Vector:
    return levels.to(np.int16)


def _ternary(differences: list[Vector], upper: Vector, lower: Vector) -> Maps:
    return [[d >= upper for d in differences], [d <= lower for d in differences]]


def _mesh_ternary(g: Ring, upper: Vector, lower: Vector) -> Maps:
    meshes = [[_signed(ahead) - _signed(here) for here, ahead in _pairs(g, j)] for j in (1, 2, 3)]
    return [bits for differences in meshes for bits in _ternary(differences, upper, lower)]


def _median(c: Vector, g: Ring) -> Vector:
    """Of nine values in three sorted triples: the median of the largest low, middle middle and least high."""
    lows, middles, highs = zip(_sort(*g[:3]), _sort(*g[3:6]), _sort(*g[6:], c), strict=True)
    return _sort(_sort(*lows)[2], _sort(*middles)[1], _sort(*highs)[0])[1]


def _sort(*triple: Vector) -> tuple[Vector, Vector, Vector]:
    a, b, c = triple
    low, high = minimum(a, b), maximum(a, b)
    return minimum(low, c), maximum(low, minimum(high, c)), maximum(high, c)
