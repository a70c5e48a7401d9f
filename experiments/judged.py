"""What a judge's scores save, on the five collections that have people's grades too."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from experiments.graded import run, stops
from experiments.output import Cell, cell, write_table
from experiments.study import Study, real_collections
from jaxsel.data.collection import Collection
from jaxsel.strategies.bayes_race import bayes_race

NAMES = "summeval_coherence", "summeval_consistency", "evouna_nq", "nq301_gpt4", "hanna"
BUDGETS = np.array([60, 120, 240])
_MOST_GRADES = 3000


def judged_gaps(study: Study) -> None:
    cells, ratios = [], dict[str, list[float]]()
    for data in real_collections("judged", NAMES):
        alone = _gap(study, dataclasses.replace(data, judge=None))
        cells.append(cell(data, "gap without a judge", alone))
        for name, judge in _judges(data):
            ratio = _gap(study, dataclasses.replace(data, judge=judge)) / alone
            ratios.setdefault(name, []).append(ratio)
            cells.append(cell(data, name, ratio))
    for name, found in ratios.items():
        cells.append(Cell("Geometric mean", name, float(np.exp(np.log(found).mean()))))
    title = "The gap at 60, 120 and 240 grades, and each judge's as a share of that"
    write_table(study.folder / "judged_gaps", title, cells)


def judged_stops(study: Study) -> None:
    """A run that has not stopped by the end of its budget is judged there."""
    cells, right = [], []
    for data in real_collections("judged", NAMES):
        budget = min(data.predictions.size, _MOST_GRADES)
        for name, judge in {"alone": None, "with the judge": data.judge}.items():
            given = dataclasses.replace(data, judge=judge)
            grades, is_right = stops(run(study, given, bayes_race(), budget=budget))
            cells.append(cell(data, f"median grades {name}", np.median(grades)))
            cells.append(cell(data, f"right {name}", is_right.mean()))
        right.append(is_right)
    cells.append(Cell("All runs", "right with the judge", float(np.mean(right))))
    write_table(study.folder / "judged_stops", "Bayes Race's 95% stop, within a point", cells)


def _judges(data: Collection) -> Iterator[tuple[str, np.ndarray]]:
    """The real one, and two simulated bad ones."""
    assert data.scale and data.judge is not None and data.scores is not None
    low, high = data.scale
    yield "the real judge", data.judge
    yield "simulated noise", np.random.default_rng(0).uniform(low, high, data.judge.shape)
    is_worst = np.arange(data.num_models) == data.scores.mean(axis=0).argmin()
    yield "20 points more for the worst", (data.judge + is_worst * (high - low) / 5).clip(max=high)


def _gap(study: Study, data: Collection) -> float:
    thrice = dataclasses.replace(study, realisations=3 * study.realisations)
    gaps = run(thrice, data, bayes_race(), budget=BUDGETS[-1]).gaps("bayes_race")
    return float(gaps[:, BUDGETS - 1].mean(axis=0).sum())
