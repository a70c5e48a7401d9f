"""Tables 4.3 to 4.5 and Figures 4.4, 4.5 and A.3: labels made from the models' votes."""

import numpy as np

from experiments import published
from experiments.output import Cell, cell, write_curves, write_table
from experiments.published import THESIS, TUNING_ORACLES
from experiments.study import Study, collection
from jaxsel.data.collection import Collection, require_labels
from jaxsel.engine.results import measures
from jaxsel.engine.results.result import Result
from jaxsel.tuning.methods import FIXED, best_epsilon
from jaxsel.tuning.oracles import ORACLES


def likeness(data: Collection, oracle: str, realisations: int) -> np.ndarray:
    """In percent: the labels that are true, and the pools whose first best model is the same."""
    rng, found = np.random.default_rng(0), []
    for _ in range(realisations):
        items = rng.choice(data.num_items, 1000, replace=False)
        labels = np.stack([require_labels(data)[items], ORACLES[oracle](data, items, rng)])
        best = (data.predictions[items] == labels[:, :, None]).sum(axis=1).argmax(axis=1)
        found.append([np.mean(labels[0] == labels[1]), best[0] == best[1]])
    return 100 * np.mean(found, axis=0)


def tables_4_3_4_4(study: Study) -> None:
    true_labels, same_best = [], []
    for name, thesis in THESIS.items():
        data = collection(name)
        realisations = study.realisations * (10 if data.source == "real" else 1)
        for column, oracle in enumerate(published.ORACLES):
            labels, best = likeness(data, oracle, realisations)
            true_labels.append(cell(data, oracle, labels, thesis.oracle_accuracy[column], 1))
            same_best.append(cell(data, oracle, best, thesis.oracle_finds_best[column], 5))
    write_table(study.folder / "table_4_3", "Table 4.3: noisy labels that are true, %", true_labels)
    write_table(
        study.folder / "table_4_4", "Table 4.4: pools with the same best model, %", same_best
    )


def table_4_5(study: Study) -> None:
    cells = [
        cell(collection(name), oracle, best_epsilon(study.noisy(name, oracle)), epsilon, 0.02)
        for name, thesis in THESIS.items()
        for oracle, epsilon in zip(TUNING_ORACLES, thesis.oracle_epsilon, strict=True)
    ]
    write_table(study.folder / "table_4_5", "Table 4.5: the ε that each oracle chooses", cells)


def table_4_5_by_rule(study: Study) -> None:
    """On domain_drift the rule decides, since the success of a high ε peaks early and collapses."""
    name, cells = "domain_drift", []
    for oracle, thesis in zip(TUNING_ORACLES, THESIS[name].oracle_epsilon, strict=True):
        search = study.noisy(name, oracle)
        cells += [
            Cell(rule, oracle, epsilon, thesis, 0.02, search.source)
            for rule, epsilon in _choices(search).items()
        ]
    title = f"Table 4.5: the ε that each rule chooses on {collection(name).title}"
    write_table(study.folder / "table_4_5_by_rule", title, cells)


def _choices(search: Result) -> dict[str, float]:
    success = search.success("model_picker")
    epsilons = [variant["epsilon"] for variant in search.runs["model_picker"].variants]
    first = measures.labels_to_reach(success)
    has_peaked = np.maximum.accumulate(success, axis=1) >= measures.TARGET
    collapses = np.asarray((has_peaked & (success < 0.6)).any(axis=1))
    steady = [None if out else int(labels) for labels, out in zip(first, collapses, strict=True)]
    return {
        "stays at 90% soonest": best_epsilon(search),
        "reaches 90% first": epsilons[first.argmin()],
        "highest mean success": epsilons[success.mean(axis=1).argmax()],
        "reaches 90% first, and never falls back below 60%": epsilons[
            measures.best_of_grid(steady, epsilons, success[:, -1].tolist())
        ],
    }


def figures_4_4_4_5(study: Study) -> None:
    curves = {}
    for name in THESIS:
        fine = study.fine(name)
        by_epsilon = {curve["epsilon"]: curve for curve in fine.curves()}
        choices = {"true labels": best_epsilon(fine), "fixed": FIXED}
        choices |= {oracle: best_epsilon(study.noisy(name, oracle)) for oracle in TUNING_ORACLES}
        curves[fine.title] = [by_epsilon[choices[how]] | {"strategy": how} for how in choices]
    title = "Figures 4.4 and 4.5: each choice of ε, judged on true labels"
    write_curves(study.folder / "figures_4_4_4_5", title, curves, graded=False)


def figure_a_3(study: Study) -> None:
    name = "cifar10_high"
    searches = {oracle: study.noisy(name, oracle) for oracle in published.ORACLES}
    searches["true labels"] = study.fine(name)
    curves = {f"{search.title}, {how}": search.curves() for how, search in searches.items()}
    write_curves(study.folder / "figure_a_3", "Figure A.3: the grid under each oracle", curves)
