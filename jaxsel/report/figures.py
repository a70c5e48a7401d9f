"""Success and accuracy gap against the number of labels."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from jaxsel.data.catalogue import simulated_note
from jaxsel.engine.measures import TARGET
from jaxsel.engine.results import Result
from jaxsel.report.terminal import variant_name
from jaxsel.scoring.registry import METRICS

Curve = Mapping[str, Any]
"""A row of `Result.curves`."""

_MEASURES = {
    "success": "Pools where the best model is found",
    "gap_90": "Gap to the best model, worst 90% of pools (points)",
}
_SETTLED = 0.98


def plot(result: Result) -> dict[str, Figure]:
    """Figures by name: "success" and "gap" compare the strategies, "NAME_grid" one's variants."""
    variants = by_strategy(result)
    best = [rows[result.best_variant(name)] for name, rows in variants.items()]
    figures = {}
    for name, measure in (("success", "success"), ("gap", "gap_90")):
        figures[name] = _figure(result, width=9)
        axes = figures[name].subplots()
        draw(axes, best, measure)
        for line, rows in zip(axes.get_lines(), variants.values(), strict=False):
            if len(rows) > 1:
                line.set_label(f"{line.get_label()}\n(best of {len(rows)} on these pools)")
        figures[name].legend(loc="outside right center", frameon=False)

    for name, rows in variants.items():
        if len(rows) > 1:
            figure = figures[f"{name}_grid"] = _figure(result, width=13)
            for axes, measure in zip(figure.subplots(1, 2), _MEASURES, strict=True):
                draw(axes, rows, measure, graded=True)
            figure.legend(
                handles=axes.get_legend_handles_labels()[0],
                loc="outside right center",
                frameon=False,
                fontsize="small",
                ncols=1 + len(rows) // 22,
            )
    for axes in (axes for figure in figures.values() for axes in figure.axes):
        if result.protocol.is_graded:
            axes.set_xlabel("Grades")
        if METRICS[result.protocol.metric].is_loss:
            axes.set_ylabel(axes.get_ylabel().replace("(points)", "(% of its loss)"))
    return figures


def by_strategy(result: Result) -> dict[str, list[Curve]]:
    grouped = itertools.groupby(result.curves(), lambda curve: curve["strategy"])
    return {name: list(curves) for name, curves in grouped}


def draw(axes: Axes, curves: Sequence[Curve], measure: str, graded: bool = False) -> None:
    """Draws one measure with its 95% bands. `graded` colours suit the variants of a grid."""
    if graded:
        colours = matplotlib.colormaps["viridis"](np.linspace(0, 0.92, len(curves)))
    else:
        colours = matplotlib.colormaps["tab10"](np.arange(len(curves)) % 10)
    for index, (curve, colour) in enumerate(zip(curves, colours, strict=True)):
        style = "--" if index >= 10 and not graded else "-"
        labels = curve["labels"]
        axes.plot(labels, curve[measure], style, color=colour, lw=1.4, label=variant_name(curve))
        band = curve[f"{measure}_low"], curve[f"{measure}_high"]
        axes.fill_between(labels, *band, color=colour, lw=0, alpha=min(0.2, 0.8 / len(curves)))

    last = _last_movement(curves, graded)
    axes.set(xlim=(0, curves[0]["labels"][last - 1]), xlabel="Labels", ylabel=_MEASURES[measure])
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, nbins="auto", steps=[1, 2, 5, 10]))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    if measure == "success":
        axes.set_ylim(0, 1.02)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.axhline(TARGET, color="0.3", lw=0.8, ls=":")
    else:
        # The first few labels leave gaps so large that they would flatten all the rest.
        top = max(curve[measure][last // 50 :].max() for curve in curves)
        axes.set_ylim(0, 1.1 * top or 1)


def _last_movement(curves: Sequence[Curve], graded: bool) -> int:
    """How many points the curves take to settle. In a grid, a few stragglers may go on."""
    ends = [np.flatnonzero(curve["success"] < _SETTLED).max(initial=0) + 2 for curve in curves]
    end = 1.4 * np.median(ends) if graded else 1.05 * max(ends)
    return int(min(max(end, 10), len(curves[0]["labels"])))


def _figure(result: Result, width: float) -> Figure:
    protocol = result.protocol
    figure = Figure(figsize=(width, 5), dpi=130, layout="constrained")
    figure.suptitle(
        f"{result.title}: {protocol.realisations:,} pools of {protocol.pool_size:,} items, "
        f"by {METRICS[protocol.metric].in_words()}, with 95% bands",
        parse_math=False,
    )
    if result.source == "simulated":
        figure.supxlabel(simulated_note(result.dataset), color="firebrick", fontsize="medium")
    return figure
