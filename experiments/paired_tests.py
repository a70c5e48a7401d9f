"""How often the paired intervals cover, and how often a corrected p finds what is not there.

Many real pools are the population, whose measures are the truth. Sets of pools are drawn from it.
"""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from experiments.output import Cell, cell, write_table
from experiments.study import Study, collection, real_collections
from jaxsel.engine.results.comparisons import Measure, against, entrants
from jaxsel.engine.results.paired import ALPHA
from jaxsel.engine.results.result import Result
from jaxsel.engine.results.runs import Runs
from jaxsel.strategies.bayes_race import bayes_race
from jaxsel.strategies.model_picker import model_picker
from jaxsel.strategies.registry import STRATEGIES

SIZES = (20, 100)
SETS = 1000


def populations(study: Study) -> Iterator[Result]:
    others = [STRATEGIES[name]() for name in ("random", "qbc_margin", "vma")]
    strategies = [model_picker([0.37, 0.40, 0.43, 0.46, 0.49]), *others]
    for name in ("pacs", "emotion", "domain_drift"):
        yield study.run(collection(name), strategies, realisations=20 * study.realisations)
    blind = dataclasses.replace(bayes_race(use_costs=False), name="without_costs")
    for data in real_collections("graded", ["swebench_verified"]):
        racers = [bayes_race(), blind, STRATEGIES["uniform"]()]
        settings = {"budget": 1200, "tolerance": 3, "realisations": 5 * study.realisations}
        yield study.run(data, racers, None, **settings)


def paired_coverage(study: Study) -> None:
    covered, plain, false = [], [], []
    for population in populations(study):
        for size in SIZES:
            rng = np.random.default_rng(size)
            covered += _cells(population, size, _coverage(population, size, rng))
            false += _cells(population, size, _false_findings(population, size, rng))
            plain += without_grid(population, size)
    write_table(study.folder / "paired_coverage", "The share of intervals that cover", covered)
    write_table(study.folder / "paired_coverage_plain", "The same, without a grid", plain)
    title = "The share of sets with any p below 0.05, where no strategy differs"
    write_table(study.folder / "paired_errors", title, false)


def without_grid(population: Result, size: int) -> list[Cell]:
    """A grid widens every interval, which could hide one that is too short."""
    runs = {name: own for name, own in population.runs.items() if len(own.variants) == 1}
    single = dataclasses.replace(population, runs=runs)
    return _cells(population, size, _coverage(single, size, np.random.default_rng(size)))


def _cells(population: Result, size: int, shares: dict[str, float]) -> list[Cell]:
    cells = (cell(population, name, round(share, 3)) for name, share in shares.items())
    return [dataclasses.replace(each, row=f"{each.row}, {size} pools") for each in cells]


def _coverage(population: Result, size: int, rng: np.random.Generator) -> dict[str, float]:
    """For each measure, the coverage of the strategy whose interval covers least."""
    measures = [*Measure.usual(population.protocol), Measure.named("stop_labels")]
    values: dict[Any, float | None] = {}

    def truth(measure: Measure, entrant: Any) -> float | None:
        if (measure, entrant) not in values:
            values[measure, entrant] = measure.value(measure.outcomes(population, entrant))
        return values[measure, entrant]

    hits: dict[str, dict[str, list[bool]]] = {}
    for _ in range(SETS):
        sample = _take(population, rng.integers(len(population.model_gaps), size=size))
        base, *others = (entrants(sample, name)[0] for name in sample.runs)
        for measure in (m for m in measures if m.applies(sample, base.strategy)):
            rivals = [each for each in others if measure.applies(sample, each.strategy)]
            for each, found in zip(rivals, against(sample, base, rivals, measure), strict=True):
                ours, theirs = truth(measure, each), truth(measure, base)
                if ours is not None and theirs is not None:
                    own = hits.setdefault(measure.name, {}).setdefault(each.strategy, [])
                    own.append(_within(found.low, ours - theirs, found.high))
        if not sample.protocol.is_in_rounds:
            name, row = measures[2].name, sample.summary()[-1]
            regret: Any = truth(measures[2], others[-1])
            own = hits.setdefault(f"{name} alone", {}).setdefault(row["strategy"], [])
            own.append(_within(row[f"{name}_low"], regret, row[f"{name}_high"]))
    return {name: min(float(np.mean(own)) for own in by.values()) for name, by in hits.items()}


def _false_findings(population: Result, size: int, rng: np.random.Generator) -> dict[str, float]:
    """Each pool deals its runs out at random, so that all strategies are truly alike."""
    every = np.concatenate([runs.recommended for runs in population.runs.values()], axis=1)
    count, findings = every.shape[1], dict[str, int]()
    for _ in range(SETS):
        pools = rng.integers(len(every), size=size)
        dealt = every[pools[:, None], rng.random((size, count)).argsort(axis=1)]
        runs = {str(number): _runs(str(number), dealt[:, [number]]) for number in range(count)}
        rows = dataclasses.replace(_take(population, pools), runs=runs).paired()
        for name in dict.fromkeys(row["measure"] for row in rows):
            least = min(row["p"] for row in rows if row["measure"] == name)
            findings[name] = findings.get(name, 0) + (least < ALPHA)
    return {name: times / SETS for name, times in findings.items()}


def _within(low: float | None, value: float, high: float | None) -> bool:
    return (-math.inf if low is None else low) <= value <= (math.inf if high is None else high)


def _runs(name: str, recommended: np.ndarray) -> Runs:
    return Runs(
        strategy=name, variants=[{}], recommended=recommended, compile_seconds=0, run_seconds=0
    )


def _take(result: Result, pools: np.ndarray) -> Result:
    runs = {}
    for name, own in result.runs.items():
        arrays = {k: v[pools] for k, v in vars(own).items() if isinstance(v, np.ndarray)}
        runs[name] = Runs(**vars(own) | arrays)
    protocol = dataclasses.replace(result.protocol, realisations=len(pools))
    return dataclasses.replace(
        result, protocol=protocol, model_gaps=result.model_gaps[pools], runs=runs
    )
