"""Bayes Race and its rivals on the twelve graded collections."""

import dataclasses
from typing import Any

import numpy as np

from experiments.output import Cell, cell, write_table
from experiments.study import Study, real_collections
from jaxsel.data.collection import Collection
from jaxsel.engine.results.measures import first_stops, right_at
from jaxsel.engine.results.result import Result
from jaxsel.strategies.bandits import ucb_e
from jaxsel.strategies.bayes_race import bayes_race
from jaxsel.strategies.sampling import uniform
from jaxsel.strategies.successive_rejects import successive_rejects

SHARES = 0.05, 0.1, 0.2
SYSRS = {
    "swebench_verified": (0.57, 0.15, 0.08),
    "wmt24_enzh": (0.84, 0.57, 0.25),
    "alpaca_eval1": (0.43, 0.07, 0.00),
    "helm_math": (0.35, 0.13, 0.00),
    "gsm8k": (0.50, 0.23, 0.02),
    "humaneval_plus": (3.40, 1.73, 0.25),
    "mqm20_zhen": (0.31, 0.18, 0.09),
    "helm_gsm": (0.30, 0.02, 0.00),
    "helm_narrative_qa": (0.73, 0.21, 0.01),
    "helm_med_qa": (0.39, 0.03, 0.00),
    "mqm23_zhen": (0.18, 0.09, 0.05),
    "helm_legalbench": (0.31, 0.04, 0.00),
}
"""The gap at those shares of the cells, from 600 runs of the code of SySRs' authors."""


def graded_gaps(study: Study) -> None:
    """Bayes Race makes one run that knows no budget, and successive rejects one for each."""
    cells, totals = [], dict[str, float]()
    for data in real_collections("graded", list(SYSRS)):
        budgets = _budgets(data)
        others = run(study, data, ucb_e(), uniform(), budget=budgets[-1])
        gaps = {name: others.gaps(name) for name in others.runs}
        gaps = {"bayes_race": _race(study, data).gaps("bayes_race")} | gaps
        sums = {name: found[:, budgets - 1].mean(axis=0).sum() for name, found in gaps.items()}
        for name, total in (sums | {"SySRs": sum(SYSRS[data.name])}).items():
            cells.append(cell(data, name, total))
            totals[name] = totals.get(name, 0) + total
    cells += [Cell("Share of SySRs'", name, totals[name] / totals["SySRs"]) for name in totals]
    write_table(study.folder / "graded_gaps", "The gap in points, summed over three budgets", cells)


def graded_rejects(study: Study) -> None:
    """Ours agrees if it is within three standard errors of the difference, plus the rounding."""
    cells = []
    for data in real_collections("graded", list(SYSRS)):
        for share, budget, theirs in zip(SHARES, _budgets(data), SYSRS[data.name], strict=True):
            result = run(study, data, successive_rejects(), budget=int(budget))
            gaps = result.gaps("successive_rejects")[:, -1]
            # With few misses their spread is unknown, so one more of the least kind is supposed.
            least = result.model_gaps[0][result.model_gaps[0] > 0].min()
            error = np.sqrt((gaps.var() + least**2 / len(gaps)) * (1 / len(gaps) + 1 / 600))
            cells.append(cell(data, f"{share:.0%}", gaps.mean(), theirs, 3 * error + 0.005))
    write_table(study.folder / "graded_rejects", "The gap of successive rejects", cells)


def graded_stops(study: Study) -> None:
    """A run that has not stopped by the end of its budget is judged there."""
    cells, spent, right = [], [], []
    for data in real_collections("graded", list(SYSRS)):
        result = _race(study, data)
        grades, is_right = stops(result)
        spent.append(grades / data.predictions.size)
        right.append(is_right)
        cells.append(cell(data, "stop_share", result.summary()[0]["stop_share"]))
        cells.append(cell(data, "median share of the cells", np.median(spent[-1])))
        cells.append(cell(data, "right", is_right.mean()))
    cells.append(Cell("All runs", "median share of the cells", float(np.median(spent))))
    cells.append(Cell("All runs", "right", float(np.mean(right))))
    write_table(study.folder / "graded_stops", "Bayes Race's 95% stop, within a point", cells)


def graded_savings(study: Study) -> None:
    """What equal outputs and known costs save."""
    cells = []
    for data in real_collections("graded", ["gsm8k", "gsm8k_outputs", "swebench_verified"]):
        results = {data.title: _race(study, data)}
        if data.costs is not None:
            blind = dataclasses.replace(bayes_race(use_costs=False), name="without_costs")
            results[f"{data.title}, without costs"] = run(study, data, blind, budget=_ample(data))
        for name, result in results.items():
            (grades, is_right), (row,) = stops(result), result.summary()
            figures = {"mean grades": grades.mean(), "median": np.median(grades)}
            figures |= {"right": is_right.mean(), "dollars": row.get("stop_cost")}
            cells += [Cell(name, key, value) for key, value in figures.items() if value is not None]
    write_table(study.folder / "graded_savings", "Until the 95% stop, within a point", cells)


def _budgets(data: Collection) -> np.ndarray:
    return np.array([int(share * data.num_items) * data.num_models for share in SHARES])


def _ample(data: Collection) -> int:
    """A budget within which nearly every run stops."""
    return min(data.predictions.size, max(int(0.3 * data.predictions.size), 12_000))


def _race(study: Study, data: Collection) -> Result:
    return run(study, data, bayes_race(), budget=_ample(data))


def run(study: Study, data: Collection, *strategies: Any, budget: int) -> Result:
    runs = 2 * study.realisations
    return study.run(data, strategies, realisations=runs, budget=int(budget), tolerance=1)


def stops(result: Result) -> tuple[np.ndarray, np.ndarray]:
    """[R] The grades at each run's stop, and whether its model was within the tolerance then."""
    (runs,) = result.runs.values()
    assert runs.confidence is not None
    grades = first_stops(runs.confidence[:, 0], result.protocol)
    return grades, right_at(result.gaps(runs.strategy), grades - 1, result.protocol)
