"""`plan` against the labels that simulated selections then need, on real collections."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from experiments.output import Cell, cell, write_table
from experiments.population import jobs
from experiments.study import Study
from jaxsel.data.collection import Collection
from jaxsel.engine.pools import Realisations
from jaxsel.engine.results.measures import first_stops
from jaxsel.kinds.registry import kind_of
from jaxsel.live.plan import Plan, plan
from jaxsel.strategies import registry

_MOST_GRADES = 20_000


def planned_labels(study: Study) -> None:
    """With other pools, pool sizes and tolerances than the constants were fitted to."""
    cells, widths = [], list[float]()
    held: dict[str, list[bool]] = {"estimate": [], "confirmation": []}
    for data, metric in jobs():
        size, tolerance = (250, 1) if data.scores is not None else (1200, 0.5)
        runs = list(plans_and_needs(study, data, metric, size, tolerance))
        for number, aim in enumerate(held):
            ranges = np.array([dataclasses.astuple(getattr(found, aim)) for found, _ in runs])
            needed = np.array([needs[number] for _, needs in runs])
            holds = (ranges[:, 0] <= needed) & (needed <= ranges[:, 2])
            held[aim] += holds.tolist()
            widths += (ranges[:, 2] / ranges[:, 0]).tolist()
            cells += [
                cell(data, f"{aim}: forecast", np.median(ranges[:, 1])),
                cell(data, f"{aim}: needed", np.median(needed)),
                cell(data, f"{aim}: in range %", 100 * holds.mean()),
            ]
    cells += [Cell("all", f"{aim}: in range %", 100 * np.mean(held[aim])) for aim in held]
    cells.append(Cell("all", "widest range, high / low", max(widths)))
    write_table(study.folder / "planned_labels", f"Plans for {len(widths) // 2} pools", cells)


def plans_and_needs(
    study: Study, data: Collection, metric: str, size: int, tolerance: float
) -> Iterator[tuple[Plan, tuple[int, int]]]:
    """For each pool, the labels to the stop, and those in all until its confirmation ends."""
    kind = kind_of(data)
    result = study.run(
        data,
        [registry.build(kind.forecasting.strategy)],
        realisations=study.realisations // 8,
        pool_size=size,
        budget=min(kind.queries(size, data.num_models).size, _MOST_GRADES),
        seed=1,
        metric=metric,
        tolerance=tolerance,
        confirm=True,
    )
    (runs,), pools = result.runs.values(), Realisations(data, result.protocol)
    assert runs.confidence is not None and runs.confirm_labels is not None
    for number, stop in enumerate(first_stops(runs.confidence[:, 0], result.protocol).tolist()):
        pool = data.take(pools.draw(number).items)
        scores = None if pool.scores is None else np.full(pool.scores.shape, np.nan)
        found = plan(
            dataclasses.replace(pool, labels=None, scores=scores),
            metric=metric,
            tolerance=tolerance,
        )
        yield found, (stop, stop + int(runs.confirm_labels[number, 0]))
