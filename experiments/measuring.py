"""The winner's value from 300 labels: a weighted sample beside a uniform one."""

import dataclasses
from collections.abc import Iterator

import numpy as np
from scipy import stats

from experiments.output import Cell, cell, write_table
from experiments.population import jobs
from experiments.study import Study
from jaxsel.core.status import Value
from jaxsel.data.collection import Collection
from jaxsel.data.pool import only
from jaxsel.kinds.registry import KINDS, metric_for
from jaxsel.kinds.scorecard import WeightedSample

_LABELS = 300


def measured_values(study: Study) -> None:
    """For the best model, chosen before the sample, with no other labels."""
    cells, ratios, runs = [], dict[str, list[float]](), 5 * study.realisations
    for data, name in jobs():
        if not KINDS[name].scorecard.takes_sample:
            continue
        truth, *_ = found = list(samples(data, name, runs))
        ends = np.array([[(value.low, value.high) for value in pair[1:]] for pair in found])
        covered = ((ends[..., 0] <= truth[0]) & (truth[0] <= ends[..., 1])).mean(axis=0)
        widths = np.median(np.ptp(ends, axis=2), axis=0) / (truth[0] if name == "mae" else 1)
        ratios.setdefault(name, []).append(widths[1] / widths[0])
        figures = {
            "uniform: covered %": 100 * covered[0],
            "uniform: width": 100 * widths[0],
            "weighted: covered %": 100 * covered[1],
            "weighted: width": 100 * widths[1],
            "ratio": widths[1] / widths[0],
        }
        cells += [cell(data, key, figure) for key, figure in figures.items()]
    cells += [
        Cell(f"{name}, geometric mean", "ratio", stats.gmean(each)) for name, each in ratios.items()
    ]
    title = f"95% intervals in {runs} samples, and their median width in points or % of the loss"
    write_table(study.folder / "measured_values", title, cells)


def samples(data: Collection, name: str, runs: int) -> Iterator[tuple[float, Value, Value]]:
    assert data.labels is not None
    metric, pool, rng = (
        metric_for(data, name),
        data.pool(extras=["probabilities"]),
        np.random.default_rng(7),
    )
    values = metric.value(metric.totals(metric.outputs(pool), data.labels))
    best, items = int(values.argmax()), np.arange(data.num_items)
    blank = KINDS[name].scorecard(metric, pool, only(data.labels, items < 0), items[:0], 0.95, best)
    weights = blank.weights(best)
    for _ in range(runs):
        uniform, lots = rng.choice(items, _LABELS, replace=False), rng.random(items.size) / weights
        *drawn, next_one = np.argsort(lots)[: _LABELS + 1]
        sample = WeightedSample(
            best, np.array(drawn), (weights[drawn] * lots[next_one]).clip(max=1)
        )
        first = dataclasses.replace(
            blank, labels=only(data.labels, np.isin(items, uniform)), sampled=uniform
        )
        second = dataclasses.replace(
            blank, labels=only(data.labels, np.isin(items, drawn)), weighted=sample
        )
        by_uniform, by_weighted = first.value(best), second.value(best)
        assert by_uniform and by_weighted
        yield abs(values[best]), by_uniform, by_weighted
