"""Curves of success or of the gap, on one pair of axes."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter, PercentFormatter

from jaxsel.engine.results.measures import TARGET
from jaxsel.report.simulation.styles import distinct, settings_of

Curve = Mapping[str, Any]
"""A row of `Result.curves`. It may have a `label` for the legend, and a `style`."""

GRID_COLOURS = matplotlib.colors.ListedColormap(
    matplotlib.colormaps["viridis"](np.linspace(0, 0.92, 256))  # its yellow is lost on white
)
_SETTLED = 0.98
_MOST_BANDS = 3
_BARS = 3
_POINTS = 60  # with one for every label, the jitter of a curve hides its neighbours


def draw(
    axes: Axes,
    curves: Sequence[Curve],
    measure: str,
    graded: bool = False,
    *,
    spent: str = "Labels",
    unit: str = "points",
    level: float = TARGET,
    log: bool = False,
) -> None:
    """Draws "success" or "gap_90" with 95% intervals: as bands, or as bars where bands would blur.

    Args:
        axes: Where to draw.
        curves: The lines.
        measure: The key of the curves to draw.
        graded: Draws thin lines in graded colours and no intervals, for the variants of a grid.
        spent: What the x axis counts.
        unit: What gaps are in.
        level: The success to mark.
        log: Whether the x axis is logarithmic.
    """
    last = _last_movement(curves, graded)
    labels = curves[0]["labels"][:last]
    shown = _shown(curves[0]["labels"], last, log)
    looks = distinct(curve["strategy"] for curve in curves)
    for index, curve in enumerate(curves):
        look = curve.get("style") or looks[curve["strategy"]]
        name = as_text(curve.get("label") or f"{look.title} {settings_of(curve)}".strip())
        x, y = curve["labels"][shown], curve[measure][shown]
        if graded:
            axes.plot(x, y, color=GRID_COLOURS(index / max(len(curves) - 1, 1)), lw=1, label=name)
            continue
        # Each line has its marks where it still moves, and at other places than the rest.
        moving = int(np.searchsorted(shown, min(_settling(curve), last - 1))) + 1
        marks = _places(x, moving, (np.arange(_BARS) + (index + 0.5) / len(curves)) / _BARS, log)
        line: dict[str, Any] = {"color": look.colour, "ls": look.dashes, "marker": look.marker}
        axes.plot(x, y, lw=1.2, markersize=4, markevery=marks, label=name, **line)
        low, high = curve[f"{measure}_low"][shown], curve[f"{measure}_high"][shown]
        if len(curves) <= _MOST_BANDS:
            axes.fill_between(x, low, high, color=look.colour, lw=0, alpha=0.15)
        else:
            axes.vlines(x[marks], low[marks], high[marks], look.colour, lw=0.8, alpha=0.8)

    _count_axis(axes, log)
    axes.set(xlim=(labels[0] if log else 0, max(labels[-1], labels[0] + 1)), xlabel=spent)
    if measure == "success":
        axes.set(ylim=(0, 1.02), ylabel="Pools with a best model")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.axhline(level, color="0.3", lw=0.8, ls=":", zorder=1)
    else:
        # The first few labels leave gaps so large that they would flatten all the rest.
        top = max(curve[measure][0 if log else last // 50 :].max() for curve in curves)
        axes.set(ylim=(0, 1.1 * top or 1), ylabel=f"Gap to the best model\n({unit}, worst 90%)")
    tidy(axes)


def _count_axis(axes: Axes, log: bool) -> None:
    """Gives the x axis whole numbers."""
    if log:
        axes.set_xscale("log")
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, nbins="auto", steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda count, _: f"{count:,.0f}"))


def count_scale(axes: Axes, which: Literal["x", "y"], counts: Sequence[float | None]) -> float:
    """Scales an axis for counts of labels. Returns the place of None, in a strip beyond it."""
    top = max((count for count in counts if count is not None), default=1)
    ticks = MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]).tick_values(0, top)
    names = {tick: f"{tick:,.0f}" for tick in ticks if 0 <= tick <= top}
    never, end = 1.2 * top, 1.06 * top
    if None in counts:
        names[never], end = "never", 1.3 * top
        strip = axes.axvspan if which == "x" else axes.axhspan
        strip(1.1 * top, end, color="0.92", lw=0, zorder=0)
    (axes.xaxis if which == "x" else axes.yaxis).set_ticks(list(names), list(names.values()))
    axes.set(**{f"{which}lim": (0, end)})
    return never


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)


def as_text(name: str) -> str:
    """Keeps Matplotlib from reading a name as mathematics, or leaving it out of a legend."""
    text = name.replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def _shown(labels: np.ndarray, last: int, log: bool) -> list[int]:
    """The points to draw: closer together early on, and on past the edge, which a user may move."""
    shares = np.linspace(0, 1, _POINTS) ** (1 if log else 1.4)
    beyond = [place for place in _places(labels, len(labels), shares, log) if place >= last]
    return _places(labels, last, shares, log) + beyond


def _places(labels: np.ndarray, count: int, shares: np.ndarray, log: bool) -> list[int]:
    """The points that lie at these shares of the way along the first `count` labels."""
    positions = np.log(labels[:count]) if log else labels[:count]
    places = np.interp(shares * np.ptp(positions), positions - positions[0], range(len(positions)))
    return np.unique(places.round().astype(int)).tolist()


def _settling(curve: Curve) -> int:
    """How many points the curve takes to settle."""
    return np.flatnonzero(curve["success"] < _SETTLED).max(initial=0) + 2


def _last_movement(curves: Sequence[Curve], graded: bool) -> int:
    """How many points to draw. Stragglers may run off the edge, or they would squeeze the rest."""
    ends = sorted(map(_settling, curves))
    end = 1.05 * ends[-1]
    if graded:
        end = 1.4 * float(np.median(ends))
    elif len(curves) > _MOST_BANDS + 1:
        end = min(end, 1.4 * ends[-2])
    return int(min(max(end, 10), len(curves[0]["labels"])))
