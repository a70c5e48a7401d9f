"""Interval arithmetic: what a formula can come to, if its inputs lie in known ranges."""

import dataclasses
import functools
from typing import Any, Self

import numpy as np


@dataclasses.dataclass(frozen=True)
class Range:
    """Two arrays of one shape. A plain number may stand on the right of any operator."""

    least: Any
    most: Any

    def __getitem__(self, places: Any) -> Self:
        return type(self)(self.least[places], self.most[places])

    def __add__(self, other: Any) -> "Range":
        other = _as_range(other)
        return Range(self.least + other.least, self.most + other.most)

    def __neg__(self) -> "Range":
        return Range(-self.most, -self.least)

    def __sub__(self, other: Any) -> "Range":
        return self + -_as_range(other)

    def __mul__(self, other: Any) -> "Range":
        return self._over_corners(np.multiply, _as_range(other))

    def __truediv__(self, other: Any) -> "Range":
        """The divisor must be positive."""
        return self._over_corners(np.divide, _as_range(other))

    def clip(self, least: Any = -np.inf, most: Any = np.inf) -> "Range":
        return Range(*(np.minimum(np.maximum(end, least), most) for end in (self.least, self.most)))

    @property
    def middle(self) -> Any:
        return (self.least + self.most) / 2

    @property
    def width(self) -> Any:
        return self.most - self.least

    def _over_corners(self, operation: np.ufunc, other: "Range") -> "Range":
        ours, theirs = (self.least, self.most), (other.least, other.most)
        corners = [operation(a, b) for a in ours for b in theirs]
        return Range(functools.reduce(np.minimum, corners), functools.reduce(np.maximum, corners))


def _as_range(value: Any) -> Range:
    return value if isinstance(value, Range) else Range(value, value)
