"""Stops under the scope "population": how often they come, and hold on the whole collection."""

from collections.abc import Iterator

import numpy as np

from experiments.bayes import write_reliability
from experiments.output import Cell, cell, write_table
from experiments.study import Study, collection, real_collections
from jaxsel.data.collection import Collection
from jaxsel.engine.results.result import Result
from jaxsel.kinds.registry import kind_of
from jaxsel.strategies import registry

_CLASSES = "pacs", "emotion", "domain_drift", "qnli", "cifar10_30", "imagenet_v2_27", "mmlu_pro"
_BINARY = "bank_marketing", "defects_openstack", "match_amazon_google"
_GRADED = "gsm8k", "helm_gsm", "helm_med_qa", "helm_legalbench", "mqm20_zhen"
_TIMES_THE_POOL = 5


def jobs() -> Iterator[tuple[Collection, str]]:
    """Real collections of every kind, each with its metric."""
    yield from ((collection(name), "accuracy") for name in _CLASSES)
    yield from ((data, "f1") for data in real_collections("probabilities", _BINARY))
    yield from ((data, "mae") for data in real_collections("regression", ("bandgap", "m3")))
    yield from ((data, "grade") for data in real_collections("graded", _GRADED))


def population_stops(study: Study) -> None:
    """Within one point or percent, at 95%, with every label of the pool to spend."""
    cells, results = list[Cell](), list[Result]()
    for size in (200, 1000):
        runs = stops = right = 0.0
        for data, metric in jobs():
            if data.num_items < _TIMES_THE_POOL * size:
                continue
            strategy = registry.build(kind_of(data).forecasting.strategy)
            result = study.run(
                data,
                [strategy],
                realisations=2 * study.realisations,
                pool_size=size,
                metric=metric,
                tolerance=1,
                scope="population",
            )
            (row,), pools = result.summary(), result.protocol.realisations
            correct = row["stop_correct"] and 100 * row["stop_correct"]
            cells += [
                cell(data, f"{size}: stops", pools * row["stop_share"]),
                cell(data, f"{size}: right %", correct),
            ]
            runs, stops = runs + pools, stops + pools * row["stop_share"]
            right += pools * row["stop_share"] * (row["stop_correct"] or 0)
            results.append(result)
        cells += [
            Cell("all", f"{size}: stops", stops),
            Cell("all", f"{size}: right %", 100 * right / np.maximum(stops, 1)),
            Cell("all", f"{size}: runs", runs),
        ]
    write_table(study.folder / "population_stops", "Stops about new items", cells)
    write_reliability(study, "population_reliability", results)
