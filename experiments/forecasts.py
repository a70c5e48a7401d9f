"""Bayes Picker with probabilities, and under the metrics other than accuracy."""

import dataclasses
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from experiments.output import Cell, cell, write_table
from experiments.study import Study, collection, real_collections
from jaxsel.data.catalogue import find
from jaxsel.data.collection import Collection
from jaxsel.data.simulated import Recipe, generate
from jaxsel.loader import load
from jaxsel.strategies.bayes_picker import bayes_picker
from jaxsel.strategies.coda import coda
from jaxsel.strategies.sampling import uniform

BINARY = ("bank_marketing", "defects_openstack", "match_amazon_google")
WITH_PROBABILITIES = (*BINARY, "roman_numerals")
COSTS = {"0": {"1": 1}, "1": {"0": 5}}
"""A false alarm costs 1, and a miss 5."""


def other_metrics(study: Study) -> None:
    """The metrics on classes, with and without probabilities, on pools of 1,800."""
    cells = []
    for metric in ("f1", "balanced_accuracy", "macro_f1", "cost", "roc_auc", "log_loss"):
        names = BINARY if metric in ("f1", "cost", "roc_auc") else WITH_PROBABILITIES
        costs = COSTS if metric == "cost" else None
        for data in real_collections("probabilities", names):
            versions = [data] if metric in ("roc_auc", "log_loss") else [_votes_of(data), data]
            cells += _against_uniform(study, versions, metric=metric, costs=costs, pool_size=1800)
    write_table(study.folder / "other_metrics", "Bayes Picker on classes, within 1", cells)


def regression(study: Study) -> None:
    cells = []
    for metric in ("mae", "rmse"):
        for data in real_collections("regression", ("bandgap", "m3")):
            cells += _against_uniform(study, [data], metric=metric, pool_size=1000)
    write_table(study.folder / "regression", "Bayes Picker on numbers, within 1%", cells)


def probabilities(study: Study) -> None:
    """What probabilities are worth under accuracy, also if two models' are distorted."""
    cells = []
    for data in (*real_collections("probabilities", WITH_PROBABILITIES), *_digits(study)):
        settings: dict[str, Any] = {
            "realisations": 2 * study.realisations,
            "budget": 150,
            "tolerance": 0.5,
        }
        settings["pool_size"] = min(1000, data.num_items * 3 // 4)  # so that the pools differ
        versions = {"votes": _votes_of(data), "probabilities": data, "distorted": distorted(data)}
        for name, version in versions.items():
            (row,) = study.run(version, [bayes_picker()], **settings).summary()
            for key in ("regret_100", "stop_share", "stop_correct"):
                cells.append(cell(data, f"{name}: {key}", row[key]))
        settings["budget"] = 100
        (row,) = study.run(data, [coda()], **settings).summary()
        cells.append(cell(data, "coda: regret_100", row["regret_100"]))
    write_table(study.folder / "probabilities", "Accuracy, within 0.5 points", cells)


def many_classes(study: Study) -> None:
    """More classes than the forecast lists for an item, and more models than get a weight."""
    jobs = [(simulated(1000, 100, 1000), "accuracy", 300, 0.5)]
    for name, metric in {"cifar10_30": "macro_f1", "pacs": "balanced_accuracy"}.items():
        if find(name):
            jobs.append((collection(name), metric, 1000, 1))
    cells = []
    for data, metric, pool_size, tolerance in jobs:
        settings: dict[str, Any] = {
            "metric": metric,
            "pool_size": pool_size,
            "tolerance": tolerance,
        }
        runs = -(-study.realisations // 2)
        (row,) = study.run(
            data, [bayes_picker()], realisations=runs, budget=200, **settings
        ).summary()
        for key in ("regret_100", "stop_share", "stop_labels", "stop_correct"):
            cells.append(Cell(f"{metric}, {data.title}", key, row[key], source=data.source))
    write_table(study.folder / "many_classes", "Bayes Picker on many classes", cells)


def distorted(data: Collection) -> Collection:
    """The best model's probabilities are flattened, and the runner-up's saturated."""
    assert data.labels is not None and data.probabilities is not None
    best, second = np.argsort(-(data.predictions == data.labels[:, None]).mean(axis=0))[:2]
    raised = data.probabilities[np.arange(data.num_items)].astype(float)
    raised[:, best] **= 1 / 8
    raised[:, second] **= 8
    scores = (raised / raised.sum(axis=2, keepdims=True)).astype(np.float32)
    return dataclasses.replace(data, name=f"{data.name}, distorted", probabilities=scores)


def simulated(items: int, models: int, classes: int) -> Collection:
    """Simulated models that are surer when right, and whose doubts go to the others' votes."""
    recipe = Recipe(items, models, classes, (0.6, 0.72, 0.78, 0.82), (0.88, 0.87), 0.6, 0.6, 0.2)
    data, rng = generate("with_probabilities", recipe), np.random.default_rng(0)
    assert data.labels is not None
    is_right = data.predictions == data.labels[:, None]
    sureness = 0.5 + 0.5 * rng.beta(1 + 2 * is_right, 1).astype(np.float32)
    scores = np.empty((items, models, classes), np.float16)
    shares = np.stack([(data.predictions == c).mean(axis=1) for c in range(classes)], axis=1)
    doubts = 0.7 * shares + 0.3 / classes
    for k in range(models):
        votes = data.predictions[:, k, None] == np.arange(classes)
        scores[:, k] = sureness[:, k, None] * votes + (1 - sureness[:, k, None]) * doubts
    return dataclasses.replace(data, probabilities=scores)


def _against_uniform(study: Study, versions: list[Collection], **settings: Any) -> list[Cell]:
    """A row for each version of one collection. They all get the same pools."""
    settings |= {"realisations": 2 * study.realisations, "tolerance": 1}
    theirs = study.run(versions[0], [uniform()], budget=200, **settings).gaps("uniform").mean()
    cells = []
    for data in versions:
        result = study.run(data, [bayes_picker()], **settings)
        ours, (row,) = result.gaps("bayes_picker")[:, :200].mean(), result.summary()
        figures = {"gap": ours, "uniform's gap": theirs, "ratio": ours / theirs}
        figures |= {key: row[key] for key in ("stop_share", "stop_labels", "stop_correct")}
        name = f"{settings['metric']}, {data.title}"
        cells += [Cell(name, key, value, source=data.source) for key, value in figures.items()]
    return cells


def _votes_of(data: Collection) -> Collection:
    return dataclasses.replace(data, name=f"{data.name}, votes", probabilities=None)


def _digits(study: Study) -> Iterator[Collection]:
    if (path := study.folder / "shift" / "digits_shift").exists():
        yield load(path)
    else:
        command = f"python -m jaxsel.run +experiment=digits_shift hydra.run.dir={path.parent}"
        print(f"  digits_shift: left out. Make it with: {command}", file=sys.stderr)
