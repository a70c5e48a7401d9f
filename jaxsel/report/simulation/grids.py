"""The variants of one strategy: what each setting costs, and its curve of success."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from jaxsel.engine.results.comparisons import Measure
from jaxsel.engine.results.result import Result
from jaxsel.report.simulation import styles
from jaxsel.report.simulation.lines import GRID_COLOURS, Curve, as_text, count_scale, draw, tidy

Row = Mapping[str, Any]


def draw_grid(
    figure: Figure, result: Result, strategy: str, curves: Sequence[Curve], log: bool
) -> None:
    """Three panels: labels and regret against the setting with the most values, and the curves."""
    protocol, runs = result.protocol, result.runs[strategy]
    rows = [row for row in result.summary() if row["strategy"] == strategy]
    key = max(runs.variants[0], key=lambda key: len({variant[key] for variant in runs.variants}))
    values = np.array([variant[key] for variant in runs.variants], float)
    series: dict[str, list[int]] = {}
    for index in np.argsort(values, kind="stable").tolist():
        others = {k: value for k, value in runs.variants[index].items() if k != key}
        series.setdefault(_in_symbols(others), []).append(index)

    (reach, stay, gap), spent = Measure.usual(protocol), styles.spent(protocol)
    of_labels, of_gap, of_curves = figure.subplots(1, 3)
    names = (reach.name, f"{reach.name}_low", f"{reach.name}_high", stay.name)
    never = count_scale(of_labels, "y", [row[name] for row in rows for name in names])
    for number, (name, members) in enumerate(series.items()):
        colour = styles.style(strategy).colour if len(series) == 1 else f"C{number}"
        own, label = [rows[index] for index in members], name if len(series) > 1 else ""
        _points(of_labels, values[members], own, reach.name, never, colour, label)
        _points(of_gap, values[members], own, gap.name, never, colour, "")
        stays = [row[stay.name] or never for row in own]
        of_labels.plot(values[members], stays, "s", color=colour, fillstyle="none", markersize=6)
    of_labels.plot([], [], "s", color="0.3", fillstyle="none", label=f"{spent} to stay there")

    best = result.best_variant(strategy)
    how = "chosen on other pools" if runs.is_tuned else "best on these pools"
    label = f"{_in_symbols(runs.variants[best])}\n({how})"
    for axes, measure in ((of_labels, reach), (of_gap, gap)):
        axes.axvline(values[best], color="0.3", lw=0.8, ls="--", label=label, zorder=1)
        axes.set(xlabel=_symbol(key), ylabel=styles.measure_title(measure, protocol))
        tidy(axes)
    of_gap.set_ylim(bottom=0)
    handles = of_labels.get_legend_handles_labels()[0]
    figure.legend(handles=handles, loc="outside right center", frameon=False, fontsize="small")

    scale = Normalize(values.min(), values.max())
    level = protocol.success_level
    draw(of_curves, curves, "success", graded=True, spent=spent, level=level, log=log)
    for line, value in zip(of_curves.get_lines(), values, strict=False):
        line.set_color(GRID_COLOURS(scale(value)))
    bar = figure.colorbar(ScalarMappable(scale, GRID_COLOURS), ax=of_curves)
    bar.ax.set_xlabel(_symbol(key))


def _points(
    axes: Axes,
    values: np.ndarray,
    rows: Sequence[Row],
    name: str,
    never: float,
    colour: str,
    label: str,
) -> None:
    """One measure with its interval. What the budget did not reach is an arrow, off the line."""
    middle = np.array([row[name] for row in rows], float)
    axes.plot(values, middle, "o-", color=colour, lw=1.2, markersize=3.5, label=label)
    if np.isnan(middle).any():
        axes.plot(values, np.where(np.isnan(middle), never, np.nan), "^", color=colour)
    if f"{name}_low" in rows[0]:
        low, high = (
            np.nan_to_num(np.array([row[name + end] for row in rows], float), nan=never)
            for end in ("_low", "_high")
        )
        axes.vlines(values, low, high, colour, lw=0.8, alpha=0.8)


def _in_symbols(settings: Mapping[str, float]) -> str:
    return " ".join(f"{_symbol(key)}={value:.4g}" for key, value in settings.items())


def _symbol(key: str) -> str:
    return {"epsilon": "ε", "beta": "β", "gamma": "γ"}.get(key, as_text(key))
