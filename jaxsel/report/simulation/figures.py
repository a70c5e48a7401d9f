"""The figures of one result, or of several side by side."""

import itertools
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsel.data.catalogue import simulated_note
from jaxsel.engine.results.comparisons import Entrant, entrants
from jaxsel.engine.results.result import Result
from jaxsel.errors import InputError, unknown_name
from jaxsel.formats import arguments
from jaxsel.report.simulation import styles
from jaxsel.report.simulation.grids import draw_grid
from jaxsel.report.simulation.lines import Curve, as_text, draw
from jaxsel.report.simulation.styles import Style, about, about_all, honest_title

_MEASURES = {"success": "success", "gap": "gap_90"}
_NOISY = "Against a noisy oracle: made-up labels play the truth, so this is not real success."


def plot(
    result: Result | Sequence[Result] | Mapping[str, Result],
    *,
    strategies: str | Sequence[str] | None = None,
    measure: str | None = None,
    axes: Axes | Sequence[Axes] | np.ndarray | None = None,
    log: bool = False,
) -> dict[str, Figure]:
    """`jaxsel.plot` says what the arguments mean."""
    titled = _titled(result)
    names = _subset([each for _, each in titled], strategies)
    if measure is not None and measure not in _MEASURES:
        raise unknown_name("measure", str(measure), _MEASURES)
    every = styles.distinct(name for _, each in titled for name in each.runs)
    looks = {name: every[name] for name in names}
    panels = [_Panel.of(title, each, looks, is_alone=len(titled) == 1) for title, each in titled]
    if axes is not None:
        return {measure or "success": _on_axes(axes, panels, measure or "success", log)}

    figures = {name: _figure(panels, name, log) for name in ([measure] if measure else _MEASURES)}
    if measure is None and len(panels) == 1:
        for name, curves in panels[0].variants.items():
            if len(curves) > 1 and all(panels[0].result.runs[name].variants):
                figures[f"{name}_grid"] = _grid(panels[0], name, log)
    return figures


class _Panel(NamedTuple):
    title: str
    result: Result
    variants: dict[str, list[Curve]]  # by strategy
    lines: list[Curve]  # the variants that stand for their strategies

    @classmethod
    def of(cls, title: str, result: Result, looks: Mapping[str, Style], is_alone: bool) -> Self:
        grouped = itertools.groupby(result.curves(), lambda curve: curve["strategy"])
        every = {name: list(curves) for name, curves in grouped}
        variants: dict[str, list[Any]] = {name: every[name] for name in looks if name in every}
        if not variants:
            raise InputError(f"strategies names none of those that ran on {title}.")
        lines = [
            _line(variants[name][entrant.variant], looks[name], result, entrant, is_alone)
            for name in variants
            for entrant in entrants(result, name)
        ]
        return cls(title, result, variants, lines)

    def draw(self, axes: Axes, measure: str, log: bool) -> None:
        protocol = self.result.protocol
        units = {"spent": styles.spent(protocol), "unit": styles.gap_unit(protocol)}
        level = protocol.success_level
        draw(axes, self.lines, _MEASURES[measure], False, level=level, log=log, **units)

    def set_title(self, axes: Axes) -> None:
        axes.set_title(as_text(textwrap.fill(self.title, 24)), fontsize="medium")


def _line(curve: Curve, look: Style, result: Result, entrant: Entrant, is_alone: bool) -> Curve:
    """The curve with its look, and a label that says how its variant came to be chosen."""
    note = ""
    if entrant.best_of > 1:
        note = f"\n(best of {entrant.best_of} on these pools)"
    elif result.runs[entrant.strategy].is_tuned and entrant.variant == 0:
        note = "\n(chosen on other pools)"
    elif entrant.variant > 0:
        look, note = Style(look.title, "0.35", "d", "--"), "\n(fixed)"
    settings = styles.settings_of(curve) if is_alone or not note else ""  # panels share a legend
    label = textwrap.fill(f"{look.title} {settings}", 30) + note
    return {**curve, "label": label, "style": look}


def _figure(panels: Sequence[_Panel], measure: str, log: bool) -> Figure:
    figure, all_axes = _blank_panels(len(panels))
    for axes, panel in zip(all_axes, panels, strict=True):
        panel.draw(axes, measure, log)
    handles = _handles(all_axes)
    figure.legend(handles=handles, loc="outside right center", frameon=False, fontsize="small")
    notes = ["Bands and bars are pointwise 95% intervals."]
    if len(panels) == 1:
        _set_heading(figure, f"{panels[0].title}: {about(panels[0].result)}")
    else:
        is_shared = len({axes.get_ylabel() for axes in all_axes}) == 1
        for axes, panel in zip(all_axes, panels, strict=True):
            panel.set_title(axes)
            if is_shared and not axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
                axes.set_ylabel("")
        notes.insert(0, about_all([panel.result for panel in panels]))
    set_notes(figure, notes, [panel.result for panel in panels])
    return figure


def _grid(panel: _Panel, strategy: str, log: bool) -> Figure:
    figure = Figure(figsize=(12, 3.8), dpi=150, layout="constrained")
    draw_grid(figure, panel.result, strategy, panel.variants[strategy], log)
    _set_heading(figure, f"{styles.style(strategy).title} on {panel.title}: {about(panel.result)}")
    set_notes(figure, ["Bars are 95% intervals."], [panel.result])
    return figure


def _on_axes(given: Any, panels: Sequence[_Panel], measure: str, log: bool) -> Figure:
    """Draws into a user's figure, and leaves the rest of that as it is."""
    all_axes = np.ravel(np.array(given, object)).tolist()
    if len(all_axes) != len(panels) or not all(isinstance(each, Axes) for each in all_axes):
        raise InputError(f"axes must be {len(panels)} of Matplotlib's Axes, one for each result.")
    for axes, panel in zip(all_axes, panels, strict=True):
        panel.draw(axes, measure, log)
        panel.set_title(axes)
    all_axes[0].legend(handles=_handles(all_axes), frameon=False, fontsize="small")
    return all_axes[0].figure.figure  # the first may be a subfigure


def _blank_panels(count: int) -> tuple[Figure, list[Axes]]:
    """A figure with so many axes, in rows of up to three, and room for a legend."""
    columns = 2 if count == 4 else min(count, 3)
    rows = -(-count // columns)
    size = (7.5, 4.2) if count == 1 else (2 + 2.3 * columns, 0.6 + 2.2 * rows)
    figure = Figure(figsize=size, dpi=150, layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def set_notes(figure: Figure, notes: Sequence[str], results: Sequence[Result] = ()) -> None:
    """Puts the notes under the figure, after any warning that its results are not real."""
    warnings = [simulated_note(each.dataset) for each in results if each.source == "simulated"]
    if warnings and len(results) > 1:
        warnings = ["Where a title says “simulated”, the data are not real."]
    if any(each.is_noisy for each in results):
        warnings.append(_NOISY)
    width = int(15 * figure.get_figwidth())
    lines = [textwrap.fill(text, width) for text in (*warnings, " ".join(notes))]
    colour = "firebrick" if warnings else "0.25"
    figure.supxlabel("\n".join(lines), color=colour, fontsize="small", parse_math=False)


def _set_heading(figure: Figure, text: str) -> None:
    heading = textwrap.fill(text, int(11 * figure.get_figwidth()))
    figure.suptitle(heading, fontsize="medium", parse_math=False)


def _handles(all_axes: Sequence[Axes]) -> list[Artist]:
    """A line for each label."""
    handles = (handle for axes in all_axes for handle in axes.get_legend_handles_labels()[0])
    return list({handle.get_label(): handle for handle in handles}.values())


def _titled(given: Any) -> list[tuple[str, Result]]:
    listed = list(given.values()) if isinstance(given, Mapping) else given
    listed = listed if isinstance(listed, Sequence) else [listed]
    if not listed or not all(isinstance(each, Result) for each in listed):
        raise InputError(
            "plot takes a Result, a list or dict of them, or a Selection. Open a file with "
            "jaxsel.Result.load or jaxsel.Selection."
        )
    names = map(str, given) if isinstance(given, Mapping) else (each.dataset for each in listed)
    return [(honest_title(name, each), each) for name, each in zip(names, listed, strict=True)]


def _subset(results: Sequence[Result], strategies: str | Sequence[str] | None) -> list[str]:
    known = list(dict.fromkeys(name for result in results for name in result.runs))
    if strategies is None:
        return known
    names = arguments.listed("strategies", strategies)
    if strays := [name for name in names if name not in known]:
        raise unknown_name("strategies", str(strays[0]), known)
    return names
