"""Bayes Picker on real collections: labels, regret, and whether its confidence holds."""

import dataclasses
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import stats

from experiments.output import Cell, cell, panels, save, write_table
from experiments.study import Study, collection
from jaxsel.data.catalogue import find
from jaxsel.data.collection import Collection
from jaxsel.engine.results import measures
from jaxsel.engine.results.result import Result
from jaxsel.strategies.bayes_picker import bayes_picker
from jaxsel.strategies.coda import MAX_CLASSES, coda
from jaxsel.strategies.model_picker import model_picker
from jaxsel.tuning.methods import FIXED

TUNED_ON = (
    "pacs",
    "emotion",
    "domain_drift",
    "cifar10_30",
    "sst2",
    "mrpc",
    "rte",
    "imagenet_v2_27",
)
HELD_OUT = ("cola", "qnli", "wnli", "mmlu_pro")
_ENOUGH = 500  # labels: nearly every run has stopped by then
_BINS = np.array([0, 0.2, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1.001])


def against_model_picker(study: Study) -> None:
    cells, ratios, results = [], [], []
    for data in _real():
        ours, theirs = _run(study, data), _run(study, data, model_picker(FIXED))
        (row,), (rival,) = ours.summary(), theirs.summary()
        stay, rival_stay = _stay(ours), _stay(theirs)
        low, high = np.quantile(_resampled_stay(ours) / _resampled_stay(theirs), [0.025, 0.975])
        regret, late = row["regret_100"] / rival["regret_100"], row["stop_labels"] / rival_stay
        cells += [
            cell(data, "regret", row["regret_100"]),
            cell(data, "Model Picker's regret", rival["regret_100"]),
            cell(data, "regret ratio", regret),
            cell(data, "stays from", stay),
            cell(data, "Model Picker stays from", rival_stay),
            cell(data, "stay ratio", stay / rival_stay, interval=f"{low:.2f}–{high:.2f}"),
            *_stops(ours),
            cell(data, "stop / Model Picker's stay", late),
        ]
        ratios.append((regret, stay / rival_stay, late))
        results.append(ours)
    regrets, stays, lateness = np.transpose(ratios)
    cells += [
        Cell("geometric mean", "regret ratio", stats.gmean(regrets)),
        Cell("median", "stay ratio", np.median(stays)),
        Cell("median", "stop / Model Picker's stay", np.median(lateness)),
        _all_stops(results),
    ]
    title = f"Bayes Picker against Model Picker at ε = {FIXED}"
    write_table(study.folder / "bayes_picker", title, cells)
    write_reliability(study, "reliability", results)


def few_models(study: Study) -> None:
    """Two collections from each real one, of 3 to 10 of its models."""
    rng = np.random.default_rng(0)
    subsets = [_some_models(data, rng) for data in _real() for _ in range(2)]
    results = [_run(study, data, budget=min(data.default_pool_size, _ENOUGH)) for data in subsets]
    cells = [each for result in results for each in _stops(result)]
    write_table(study.folder / "few_models", "With few models", [*cells, _all_stops(results)])
    write_reliability(study, "reliability_few_models", results)


def whole_pools(study: Study) -> None:
    """Only the breaking of ties tells these runs apart."""
    results = [
        _run(
            study,
            data,
            pool_size=data.num_items,
            budget=min(data.num_items, _ENOUGH),
            tolerance=0.5,
        )
        for data in _real()
    ]
    cells = [each for result in results for each in _stops(result)]
    title = "Whole collections as the pool, within 0.5 points"
    write_table(study.folder / "whole_pools", title, [*cells, _all_stops(results)])


def batches(study: Study) -> None:
    cells = []
    for data in _real():
        for size in (1, 10, 50):
            budget = None if size == 1 else min(data.default_pool_size, _ENOUGH)
            result = _run(study, data, batch=size, budget=budget)
            cells.append(cell(data, f"stays from, by {size}", _stay(result)))
            cells += [
                dataclasses.replace(c, column=f"{c.column}, by {size}") for c in _stops(result)
            ]
    write_table(study.folder / "batches", "Bayes Picker in batches", cells)


def against_coda(study: Study) -> None:
    cells = []
    for data in _real():
        if data.num_classes <= MAX_CLASSES:
            theirs = _run(study, data, coda(), budget=min(100, data.default_pool_size))
            for result in (_run(study, data), theirs):
                (row,) = result.summary()
                cells.append(cell(data, row["strategy"], row["regret_100"]))
    write_table(study.folder / "coda", "Regret over the first 100 labels", cells)


def _real() -> Iterator[Collection]:
    if not any(map(find, TUNED_ON + HELD_OUT)):
        sys.exit("These tables need real collections. Start with: jaxsel data fetch pacs")
    for name in TUNED_ON + HELD_OUT:
        if find(name):
            yield collection(name)
        else:
            print(f"  {name}: left out, not in $JAXSEL_DATA", file=sys.stderr)


def _run(study: Study, data: Collection, strategy: Any = None, **settings: Any) -> Result:
    strategies = [strategy or bayes_picker()]
    return study.run(data, strategies, realisations=2 * study.realisations, **settings)


def _some_models(data: Collection, rng: np.random.Generator) -> Collection:
    size = rng.integers(3, min(data.num_models, 10) + 1)
    models = np.sort(rng.choice(data.num_models, size, replace=False))
    return dataclasses.replace(
        data,
        name=f"{data.name}, models {' '.join(map(str, models))}",
        predictions=data.predictions[:, models],
        model_names=tuple(data.model_names[model] for model in models),
    )


def _stay(result: Result) -> int:
    return result.summary()[0]["labels_to_stay_90"] or result.protocol.budget + 1


def _resampled_stay(result: Result) -> np.ndarray:
    (name,) = result.runs
    size = result.protocol.realisations  # the same resamples for every result, so that they pair up
    counts = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), 1000)
    return measures.labels_to_stay(counts.astype(float) @ (result.gaps(name) == 0) / size)


def _stops(result: Result) -> list[Cell]:
    (row,) = result.summary()
    return [
        cell(result, "stops %", 100 * row["stop_share"]),
        cell(result, "stops after", row["stop_labels"]),
        cell(result, "right %", row["stop_correct"] and 100 * row["stop_correct"]),
    ]


def _all_stops(results: Sequence[Result]) -> Cell:
    rows = [result.summary()[0] for result in results]
    right = [row["stop_correct"] or 0 for row in rows]
    return Cell(
        "all runs", "right %", 100 * np.average(right, weights=[r["stop_share"] for r in rows])
    )


def write_reliability(study: Study, name: str, results: Sequence[Result]) -> None:
    figure, (axes,) = panels("Is the estimate right as often as it says?", 1, columns=1)
    figure.set_size_inches(6.5, 6)
    claims = [_claims(result) for result in results]
    for index, (said, right) in enumerate(claims):
        label = None if index else f"Each of {len(results)} collections"
        _draw_reliability(axes, said, right, color="0.7", lw=0.8, label=label)
    _draw_reliability(axes, *np.hstack(claims), color="C0", marker="o", lw=2, label="All together")
    axes.axline((0, 0), slope=1, color="k", ls=":", label="Exactly as often")
    axes.set(xlabel="Stated confidence", ylabel="Share right", xlim=(0, 1.01), ylim=(0, 1.01))
    axes.legend(loc="lower right", frameon=False)
    save(figure, study.folder / name)


def _claims(result: Result) -> np.ndarray:
    """[2, any] Each verdict that a user would see, up to the stop, and whether it was right."""
    (runs,) = result.runs.values()
    assert runs.confidence is not None
    said, is_right = (
        runs.confidence[:, 0, 1:],
        result.gaps(runs.strategy) <= result.protocol.tolerance,
    )
    seen = np.arange(said.shape[1]) <= measures.first_stops(said, result.protocol)[:, None]
    return np.stack([said[seen], is_right[seen]])


def _draw_reliability(axes: Axes, said: np.ndarray, right: np.ndarray, **style: Any) -> None:
    means = stats.binned_statistic(said, [said, right], bins=_BINS).statistic
    axes.plot(*means[:, np.histogram(said, _BINS)[0] >= 100], **style)
