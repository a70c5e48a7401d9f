"""Collections × strategies: which is best, which are not significantly worse, and mean ranks."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from jaxsel.engine.results.comparisons import Measure, against, entrants
from jaxsel.engine.results.paired import ALPHA
from jaxsel.engine.results.result import Result
from jaxsel.report.simulation import styles


class Cell(NamedTuple):
    text: str
    is_best: bool = False
    is_close: bool = False  # not significantly worse than the best


class League(NamedTuple):
    """A table in plain text, before any markup."""

    headings: list[str]
    rows: list[tuple[str, list[Cell]]]
    ranks: list[Cell]  # empty unless some collection has every strategy
    caption: str  # it leaves out how the marks look


def league(results: Mapping[str, Result], measure: Measure) -> League:
    """The table of one measure. A grid is represented by its best variant."""
    every = list(results.values())
    names = list(dict.fromkeys(n for each in every for n in each.runs if measure.applies(each, n)))
    values, rows = [], []
    for title, result in results.items():
        own = _row(result, measure)
        rows.append((title, [own[name][1] if name in own else Cell("–") for name in names]))
        if len(own) == len(names):
            values.append([own[name][0] for name in names])
    ranks = np.mean([_ranks(np.array(row)) for row in values], axis=0) if values else np.zeros(0)

    grids = {n for each in every for n in each.runs if entrants(each, n)[0].best_of > 1}
    titles = dict.fromkeys(styles.measure_title(measure, each.protocol) for each in every)
    caption = [f"{' or '.join(titles)}; lower is better.", styles.about_all(every)]
    if measure.kind in ("regret", "final_gap"):
        units = dict.fromkeys(styles.gap_unit(each.protocol) for each in every)
        caption.append(f"Gaps to the best model are in {' or '.join(units)}.")
    if any(cell.text.startswith(">") for _, cells in rows for cell in cells):
        caption.append("> means not within the budget, and ranks last.")
    if grids.intersection(names):
        caption.append(styles.BEST_OF_GRID)
    if tuned := [n for n in names if any(n in r.runs and r.runs[n].is_tuned for r in every)]:
        caption.append(f"Tuned on other pools: {', '.join(styles.style(n).title for n in tuned)}.")
    if values and len(values) < len(rows):
        caption.append(f"Ranks are over the {len(values)} rows that have every strategy.")
    return League(
        headings=[styles.style(name).title + ("*" if name in grids else "") for name in names],
        rows=rows,
        ranks=[Cell(f"{rank:.2f}", is_best=rank == ranks.min()) for rank in ranks],
        caption=" ".join(caption),
    )


def _row(result: Result, measure: Measure) -> dict[str, tuple[float, Cell]]:
    """Each strategy's value, with infinity for "never", and its cell."""
    field = [entrants(result, name)[0] for name in result.runs if measure.applies(result, name)]
    if not field:
        return {}
    found = (measure.value(measure.outcomes(result, entrant)) for entrant in field)
    values = {e: math.inf if v is None else v for e, v in zip(field, found, strict=True)}
    best = min(field, key=values.__getitem__)
    others = [entrant for entrant in field if entrant != best]
    contrasts = against(result, best, others, measure)
    close = {e for e, contrast in zip(others, contrasts, strict=True) if contrast.p >= ALPHA}

    cells = {}
    for entrant, value in values.items():
        text = f"{value:,.{measure.digits}f}"
        if value == math.inf:
            text = f">{result.protocol.budget:,}"
        has_winner, is_best = values[best] < math.inf, value == values[best]
        cell = Cell(text, has_winner and is_best, has_winner and not is_best and entrant in close)
        cells[entrant.strategy] = value, cell
    return cells


def _ranks(values: np.ndarray) -> np.ndarray:
    """From 1 for the lowest. Ties share the mean of their ranks."""
    lower, equal = (values[:, None] > values).sum(axis=1), (values[:, None] == values).sum(axis=1)
    return lower + (equal + 1) / 2
