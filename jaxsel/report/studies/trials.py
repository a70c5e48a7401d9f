"""Draws where a study's trials went, and what they scored there."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from jaxsel.console import printable
from jaxsel.trials.audit import Audit, audit_log
from jaxsel.trials.columns import is_known, without_prefix
from jaxsel.trials.logs import Log, read_log
from jaxsel.trials.optuna_studies import Range

_COLUMNS, _MOST_PANELS = 4, 11
_BINS, _MOST_LEVELS = 12, 12
_EARLY, _LATE = "#56b4e9", "#b34700"  # these differ in lightness too, for print in grey


class _Placing(NamedTuple):
    """Where the trials lie along one hyperparameter's axis."""

    places: np.ndarray  # [T] NaN for a trial that lacks it
    edges: np.ndarray  # of the histogram's bins
    levels: Sequence[str] = ()  # the names of the places 0, 1, 2, …, if it has categories
    is_log: bool = False


def plot_trials(
    trials: Any,
    by: str | None = None,
    *,
    study: str | None = None,
    score: str | None = None,
    minimize: bool | None = None,
    ignore: Sequence[str] = (),
) -> Figure:
    """Draws each trial's score against each hyperparameter, under a histogram of the trials.

    Random trials cover each range evenly, and an optimiser's later trials crowd into a part of it.
    The arguments are those of `audit`.

    References:
        Figure 3 of Fostiropoulos, Brown and Itti, "Trustworthy model evaluation on a budget", 2023.
    """
    log = read_log(trials, by, score, ignore, study=study, minimize=minimize)
    return draw(log, audit_log(log))


@matplotlib.rc_context({"text.usetex": False})
def draw(log: Log, audit: Audit) -> Figure:
    """The variants come first, and then the hyperparameters that the score follows most closely."""
    shown = {log.group_name: log.groups} if log.group_name else {}
    for name in (*(each.parameter for each in audit.correlations), *log.parameters):
        shown.setdefault(name, log.parameters[name])
    shown = {name: values for name, values in shown.items() if is_known(values).any()}
    names = list(shown)[:_MOST_PANELS]

    rows = math.ceil((len(names) + 1) / _COLUMNS)
    columns = math.ceil((len(names) + 1) / rows)
    size = max(3.2 * columns, 6.4), 3.4 * rows + 0.8
    figure = Figure(figsize=size, dpi=130, layout="constrained")
    grid = figure.add_gridspec(2 * rows, columns, height_ratios=[1, 2.5] * rows)

    is_late = np.arange(len(log.scores)) >= len(log.scores) / 2
    halves = {"Earlier half of the trials": ~is_late, "Later half": is_late}
    if log.order_lost:
        halves = {"Trials, in an unknown order": np.full(len(is_late), True)}
    history = figure.add_subplot(grid[1, 0])
    _draw_history(history, log, halves)
    for panel, name in enumerate(names, start=1):
        row, column = divmod(panel, columns)
        scores = figure.add_subplot(grid[2 * row + 1, column], sharey=history)
        counts = figure.add_subplot(grid[2 * row, column], sharex=scores)
        _draw_parameter(counts, scores, _placing(shown[name], log.ranges.get(name)), log, halves)
        scores.set_xlabel(_short(without_prefix(name), 36), parse_math=False)
        if column == 0:
            _name_score(scores, log)

    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    handles, labels = history.get_legend_handles_labels()
    key = figure.add_subplot(grid[0, 0])
    key.set_axis_off()
    key.legend(handles, labels, loc="center left", frameon=False, borderaxespad=0)
    figure.suptitle(_title(audit), parse_math=False)
    if len(shown) > len(names):
        note = f"{len(shown) - len(names)} more hyperparameters, less correlated, are not shown."
        figure.supxlabel(note, fontsize="small")
    return figure


def _draw_history(axes: Axes, log: Log, halves: dict[str, np.ndarray]) -> None:
    numbers = 1 + np.arange(len(log.scores))
    _draw_scores(axes, numbers, log, halves)
    if not log.order_lost:
        best = (np.minimum if log.minimize else np.maximum).accumulate(log.scores)
        axes.step(numbers, best, where="post", color="0.2", lw=1, label="Best so far")
    axes.set_xlabel("Row" if log.order_lost else "Finished trial")
    axes.set_yscale("log" if _spans_decades(log.scores) else "linear")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    _name_score(axes, log)


def _draw_parameter(
    counts: Axes, scores: Axes, placing: _Placing, log: Log, halves: dict[str, np.ndarray]
) -> None:
    scores.set_xscale("log" if placing.is_log else "linear")
    counts.hist(
        [placing.places[half & is_known(placing.places)] for half in halves.values()],
        placing.edges.tolist(),
        color=[_EARLY, _LATE][: len(halves)],
        stacked=True,
        rwidth=0.9,
    )
    counts.set_ylabel("Trials")
    counts.tick_params(which="both", labelbottom=False)
    counts.yaxis.set_major_locator(MaxNLocator(3, integer=True, steps=[1, 2, 5, 10]))

    places = placing.places
    if placing.levels:  # spread sideways, so that equal scores do not hide each other
        places = places + np.random.default_rng(0).uniform(-0.25, 0.25, len(places))
        labels = [_short(level, 20) for level in placing.levels]
        is_crowded = len(labels) * max(map(len, labels)) > 28
        slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if is_crowded else {}
        scores.set_xticks(range(len(labels)), labels, parse_math=False, **slant)
    _draw_scores(scores, places, log, halves)


def _draw_scores(axes: Axes, places: np.ndarray, log: Log, halves: dict[str, np.ndarray]) -> None:
    size = 4.5 if len(places) <= 300 else 2
    for (label, half), colour in zip(halves.items(), (_EARLY, _LATE), strict=False):
        axes.plot(places[half], log.scores[half], "o", ms=size, mew=0, color=colour, label=label)


def _placing(values: np.ndarray, known_range: Range | None) -> _Placing:
    known = values[is_known(values)]
    if values.dtype == object or (not known_range and len(set(known)) <= _MOST_LEVELS):
        return _as_levels(values)
    low, high, is_log = known_range or (known.min(), known.max(), _spans_decades(known))
    low, high = min(low, known.min()), max(high, known.max())  # a trial can be fixed outside it
    if is_log and low > 0:
        return _Placing(values, np.geomspace(low, high, _BINS + 1), is_log=True)
    if high - low > 1 and (known == known.round()).all():  # each bin gets as many whole numbers
        width = math.ceil((high - low + 1) / _BINS)
        return _Placing(values, np.arange(low - 0.5, high + width, width))
    return _Placing(values, np.linspace(low, high, _BINS + 1))


def _as_levels(values: np.ndarray) -> _Placing:
    sizes = Counter(values[is_known(values)].tolist())
    levels = sorted(sorted(sizes, key=lambda level: -sizes[level])[: 2 * _MOST_LEVELS])
    place_of = dict.fromkeys(sizes, len(levels)) | {level: n for n, level in enumerate(levels)}
    names = [level if isinstance(level, str) else f"{level:g}" for level in levels]
    names += ["(others)"] if len(sizes) > len(levels) else []
    places = np.array([place_of.get(value, np.nan) for value in values.tolist()], float)
    return _Placing(places, np.arange(len(names) + 1) - 0.5, names)


def _spans_decades(values: np.ndarray) -> bool:
    """Whether a linear axis would press a third of the values into its first twentieth."""
    return bool(values.min() > 0 and np.quantile(values, 1 / 3) < values.max() / 20)


def _name_score(axes: Axes, log: Log) -> None:
    name = _short(without_prefix(log.score_name), 24)
    axes.set_ylabel(
        f"{name}\n({'lower' if log.minimize else 'higher'} is better)", parse_math=False
    )


def _title(audit: Audit) -> str:
    if audit.whole_grid:
        finding = "They cover a whole grid"
    elif audit.adaptive_p_value is None:
        finding = "How they were drawn could not be tested"
    else:
        finding = "Not drawn at random" if audit.adaptive else "No sign of an optimiser"
        finding += f" (p = {audit.adaptive_p_value:.3f})"
    study = f" of {_short(audit.study, 44)}" if audit.study else ""
    others = f" ({sum(audit.left_out.values()):,} left out)" if audit.left_out else ""
    return f"{audit.trials:,} finished trials{study}{others}\n{finding}"


def _short(text: str, most: int) -> str:
    text = " ".join(printable(text).split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2) :]}"
