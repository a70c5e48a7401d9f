"""Where the page's charts put things, in percent of the plot from its top left corner.

Percentages let a chart fit any width while its text keeps its size.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from jaxsel.core.status import Model, Status
from jaxsel.report.selection import facts, terms

_LOGARITHMIC_FROM = 20  # the dearest price over the cheapest
_MOST_NAMES = 12
_LONGEST_NAME = 24
# The size of a name on a phone, where names are the most likely to collide.
_LETTER_WIDTH, _LINE_HEIGHT, _DOT_WIDTH = 2.4, 4.6, 3.0


class Tick(NamedTuple):
    place: float
    text: str


class Axis(NamedTuple):
    place: Callable[[float], float]
    ticks: list[Tick]
    is_logarithmic: bool = False


class Dot(NamedTuple):
    model: Model
    x: float
    y: float
    is_beyond: bool  # it trails by more than the axis shows


class Name(NamedTuple):
    dot: Dot
    text: str
    side: int  # 1 if it stands to the right of the dot, and -1 if to the left
    y: float


class PriceChart(NamedTuple):
    prices: Axis
    gaps: Axis
    dots: list[Dot]  # the chosen one last, so that it lies on top
    names: list[Name]


class Course(NamedTuple):
    labels: Axis
    points: list[dict[str, Any]]


def confidence_over_time(verdicts: Sequence[dict[str, Any]]) -> Course | None:
    if len(points := estimates_over_time(verdicts)) < 2:
        return None
    return Course(_linear(points[-1]["labels"], integer=True), points)


def estimates_over_time(verdicts: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The last verdict at each number of labels, with the estimate for its recommended model."""
    points = {}
    for verdict in verdicts:
        (model,) = (model for model in verdict["models"] if model["name"] == verdict["best"])
        points[verdict["labels"]] = verdict | {"estimate": model["probability_within"]}
    return [points[labels] for labels in sorted(points)]


def shortened(name: str) -> str:
    """Without its middle, as related models differ at either end."""
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[1 - half :]}"


def price_against_gap(status: Status) -> PriceChart | None:
    priced = [(model, model.price) for model in status.models if model.price is not None]
    if len(priced) < 2 or not status.labels:
        return None
    prices, gaps = _price_axis([price for _, price in priced]), _gap_axis(status)
    dots = []
    for model, price in priced:
        y = gaps.place(model.expected_gap)
        dots.append(Dot(model, prices.place(price), min(y, 100), is_beyond=y > 100))
    dots.sort(key=lambda dot: dot.model.name != status.best)
    return PriceChart(prices, gaps, dots[::-1], _names(dots))


def _linear(most: float, integer: bool = False) -> Axis:
    values = MaxNLocator(5, integer=integer, steps=[1, 2, 5, 10]).tick_values(0, most or 1)

    def place(value: float) -> float:
        return round(100 * value / float(values[-1]), 2)

    return Axis(place, [Tick(place(value), terms.amount(value, 10)) for value in values])


def _price_axis(prices: Sequence[float]) -> Axis:
    if not 0 < _LOGARITHMIC_FROM * min(prices) <= max(prices):
        return _linear(max(prices))
    first, last = math.floor(math.log10(min(prices))), math.ceil(math.log10(max(prices)))

    def place(price: float) -> float:
        return round(100 * (math.log10(price) - first) / (last - first), 2)

    values = [10.0**power for power in range(first, last + 1, 1 + (last - first) // 6)]
    return Axis(place, [Tick(place(v), terms.amount(v, 10)) for v in values], is_logarithmic=True)


def _gap_axis(status: Status) -> Axis:
    """It leaves out hopeless models, which would squeeze the tolerance into a line."""
    gaps = [model.expected_gap for model in facts.leaders(status)]
    chosen = next(model for model in status.models if model.name == status.best)
    usual = min(max(gaps), 2 * float(np.median(gaps)))
    return _linear(max(usual, 2 * status.tolerance, chosen.expected_gap, chosen.gap_high or 0))


def _names(dots: Sequence[Dot]) -> list[Name]:
    """Names the first dots, each where its name covers no other name or dot, if there is room."""
    first = [dot for dot in dots if not dot.is_beyond][:_MOST_NAMES]
    taken = [(dot.x - _DOT_WIDTH / 2, dot.x + _DOT_WIDTH / 2, dot.y) for dot in first]
    names: list[Name] = []
    for dot in first:
        text = shortened(dot.model.name)
        spots = [
            Name(dot, text, side, round(dot.y + lines * _LINE_HEIGHT, 2))
            for lines in (0, -1, 1, 2, 3)
            for side in ((1, -1) if dot.x < 50 else (-1, 1))
        ]
        free = [spot for spot in spots if _is_free(spot, taken)]
        if free or not names:  # the chosen model is always named
            names.append((free or spots)[0])
            taken.append(_extent(names[-1]))
    return names


def _extent(name: Name) -> tuple[float, float, float]:
    """Its left end, its right end and its height."""
    near = name.dot.x + name.side * _DOT_WIDTH
    far = near + name.side * _LETTER_WIDTH * len(name.text)
    return min(near, far), max(near, far), name.y


def _is_free(name: Name, taken: Sequence[tuple[float, float, float]]) -> bool:
    left, right, y = _extent(name)
    collides = any(
        left < end and start < right and abs(y - height) < 0.95 * _LINE_HEIGHT
        for start, end, height in taken
    )
    return left >= 0 and right <= 105 and y <= 101 and not collides
