"""One figure of merit for every method of a sweep, with its interval."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsel.engine.results import measures
from jaxsel.engine.results.comparisons import Measure, entrants
from jaxsel.engine.results.result import Result
from jaxsel.report.simulation import styles
from jaxsel.report.simulation.figures import set_notes
from jaxsel.report.simulation.lines import as_text, count_scale, tidy
from jaxsel.report.simulation.sweep import MEASURES, Sweep


class Estimate(NamedTuple):
    """None is a count that the budget did not reach."""

    panel: str
    measure: str
    method: str  # which decides its colour
    name: str
    value: float | None
    low: float | None
    high: float | None
    stays: float | None  # the value again, for a measure that is no count
    is_best_of_grid: bool = False

    @property
    def falls_again(self) -> bool:
        """Whether success stays at the level only visibly later than it first reaches it."""
        if self.value is None or self.stays == self.value:
            return False
        return self.stays is None or self.stays > 1.05 * self.value


def estimates(sweep: Sweep, results: Mapping[str, Result]) -> list[Estimate]:
    """From the pooled results of simulations. Other tasks have only their summaries."""
    if results:
        return [each for title, result in results.items() for each in _of_result(title, result)]
    found, title = [], MEASURES[sweep.measure]
    variants = Counter((row["run"], row.get("strategy")) for row in sweep.rows)
    for row in sweep.headlines():
        value, low, high = (float(cell) if cell else None for cell in sweep.estimate(row))
        method, name = row.get("strategy") or row["sampler"], sweep.name(row)
        cell = row.get("labels_to_stay_90", row[sweep.measure])
        stays = float(cell) if cell else None
        is_best = "strategy" in row and variants[row["run"], method] > 1
        name += " *" if is_best else ""
        found.append(Estimate("", title, method, name, value, low, high, stays, is_best))
    return found


def plot(found: Sequence[Estimate], results: Sequence[Result]) -> Figure:
    """A panel for each collection, since their scales differ."""
    panels: dict[str, list[Estimate]] = {}
    for each in found:
        panels.setdefault(each.panel, []).append(each)
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows, longest = -(-len(panels) // columns), max(map(len, panels.values()))
    size = max(8, 4.2 * columns), min(0.7 + rows * (1 + 0.25 * longest), 200)
    figure = Figure(figsize=size, dpi=150, layout="constrained")
    looks = styles.distinct(each.method for each in found)
    for index, (title, members) in enumerate(panels.items()):
        axes = figure.add_subplot(rows, columns, index + 1)
        axes.set_title(as_text(textwrap.fill(title, 32)), fontsize="medium")
        _draw(axes, members, looks)

    notes = [styles.about_all(results)] if results else []
    notes.append("Bars are 95% intervals.")
    if any(None in (each.value, each.high, each.stays) for each in found):
        notes.append("“never” means not within the budget.")
    if any(each.falls_again for each in found):
        notes.append("□ is where success stays at the level, after falling below it again.")
    if any(each.is_best_of_grid for each in found):
        notes.append(styles.BEST_OF_GRID)
    set_notes(figure, notes, results)
    return figure


def _of_result(title: str, result: Result) -> Iterator[Estimate]:
    reach, stay, _ = Measure.usual(result.protocol)
    heading = styles.measure_title(reach, result.protocol)
    for strategy in result.runs:
        for _, variant, best_of in entrants(result, strategy):
            row = measures.summarise(result.gaps(strategy, variant), reach.setting)
            settings = styles.settings_of(result.columns(strategy, variant))
            name = f"{styles.style(strategy).title} {settings}".strip()
            if best_of > 1:
                name += " *"
            elif result.runs[strategy].is_tuned:
                name += " (fixed)" if variant else " (tuned)"
            value, low, high = (row[reach.name + end] for end in ("", "_low", "_high"))
            stays = row[stay.name]
            yield Estimate(title, heading, strategy, name, value, low, high, stays, best_of > 1)


def _draw(axes: Axes, members: Sequence[Estimate], looks: Mapping[str, styles.Style]) -> None:
    ends = [end for each in members for end in (each.value, each.low, each.high, each.stays)]
    axes.update_datalim([(0, 0)])
    never = count_scale(axes, "x", ends) if members[0].panel or None in ends else 0
    for place, each in enumerate(members):
        colour = looks[each.method].colour
        value, low, high, stays = (
            never if end is None else end for end in (each.value, each.low, each.high, each.stays)
        )
        # A count that was never reached has no place on the scale, so it gets no solid bar.
        axes.plot([low, high], [place, place], ":" if each.value is None else "-", color=colour)
        axes.plot(value, place, ">" if each.value is None else "o", color=colour, markersize=5)
        if each.falls_again:
            axes.plot([value, stays], [place, place], ":", color=colour)
            axes.plot(stays, place, "s", color=colour, fillstyle="none")
    axes.set_yticks(range(len(members)), [as_text(each.name) for each in members], size="small")
    axes.set(xlabel=members[0].measure, ylim=(len(members) - 0.5, -0.5))
    tidy(axes)
