"""GeoJSON annotations in pixels, as QuPath exports them."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from lmep.errors import NotAnImage
from lmep.reading.frame import Box
from lmep.reading.masks.drawing import Drawing, Placed, Segment, Target
from lmep.reading.masks.runs import Runs
from lmep.reading.pixels import Array


class Annotations(Drawing):
    """A segment is a class; an annotation with no class goes by its name. Lines and points mark nothing."""

    def __init__(self, text: bytes) -> None:
        self._polygons: dict[str, list[list[Array]]] = {}
        for name, rings in _polygons(json.loads(text), ""):
            # A corner's coordinates are whole, and a pixel's centre lies half a pixel from it.
            points = [np.array(ring, np.float64)[:, 1::-1] - 0.5 for ring in rings if len(ring) > 2]
            if points and all(np.isfinite(ring).all() for ring in points):
                self._polygons.setdefault(name, []).append(points)
        if not self._polygons:
            raise NotAnImage("GeoJSON with no polygon")

    @property
    def segments(self) -> list[Segment]:
        return [Segment(value, name) for value, name in enumerate(sorted(self._polygons), 1)]

    def over(self, target: Target) -> list[Placed]:
        bounds = Box(0, 0, *target.shape[::-1])
        runs = [
            Runs.within(rings, bounds, 0, value)
            for value, name in self.segments
            for rings in self._polygons[name]
        ]
        return [Placed.by_number(Runs.joined(runs), [0] * target.count)]

    def share_beyond(self, shape: tuple[int, int], values: list[int]) -> float:
        polygons = [
            rings for value, name in self.segments if value in values for rings in self._polygons[name]
        ]
        whole = lost = 0.0
        for rings in polygons:
            whole += (area := max(_area(rings[0]) - sum(map(_area, rings[1:])), 0))
            if (rings[0] < -0.5).any() or (rings[0] + 0.5 > shape).any():
                runs = Runs.within(rings, Box(0, 0, *shape[::-1]))
                lost += max(area - float((runs.stop - runs.start).sum()), 0)
        return lost / whole if whole else 0


def _area(ring: Array) -> float:
    rows, columns = (ring - ring[0]).T
    return abs(float(rows[:-1] @ columns[1:] - rows[1:] @ columns[:-1])) / 2


def _polygons(node: Any, name: str) -> Iterator[tuple[str, Any]]:
    """The name and the rings of each polygon, of which the first is its outline and the rest are holes."""
    if isinstance(node, list):
        for each in node:
            yield from _polygons(each, name)
    elif isinstance(node, dict):
        properties = node.get("properties") or {}
        kind = properties.get("classification") or {}
        kind = kind if isinstance(kind, str) else kind.get("name") or ": ".join(kind.get("names", []))
        name = str(kind or properties.get("name") or name)
        if node.get("type") == "Polygon":
            yield name, node["coordinates"]
        elif node.get("type") == "MultiPolygon":
            yield from ((name, rings) for rings in node["coordinates"])
        else:
            yield from _polygons([node.get(key) for key in ("features", "geometry", "geometries")], name)
