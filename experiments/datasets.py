"""Table 4.1 and Figures A.1 and A.2: what the collections are like."""

from collections.abc import Iterator

from experiments.output import Cell, cell, panels, save, write_table
from experiments.published import THESIS
from experiments.study import Study, collection
from jaxsel.kinds.registry import describe


def table_4_1(study: Study) -> None:
    def cells(name: str) -> Iterator[Cell]:
        data, thesis = collection(name), THESIS[name]
        ours = describe(data)
        assert ours.accuracies is not None
        yield cell(data, "models", data.num_models)
        yield cell(data, "classes", data.num_classes)
        yield cell(data, "worst %", 100 * ours.accuracies.min(), thesis.worst, 1)
        yield cell(data, "best %", 100 * ours.accuracies.max(), thesis.best, 1)
        yield cell(data, "Fleiss' κ", ours.kappa, thesis.kappa, 0.01)
        share = 100 * ours.disagreeing_items / data.num_items
        yield cell(data, "disagreeing %", share, thesis.disagreeing, 0.01)

    all_cells = (each for name in THESIS for each in cells(name))
    write_table(study.folder / "table_4_1", "Table 4.1: the collections", all_cells)


def figures_a_1_a_2(study: Study) -> None:
    figure, all_axes = panels("Figures A.1 and A.2: the models' accuracies", len(THESIS))
    for axes, data in zip(all_axes, map(collection, THESIS), strict=True):
        accuracies = describe(data).accuracies
        assert accuracies is not None
        axes.hist(100 * accuracies, bins=15, edgecolor="white")
        axes.set(title=data.title, xlabel="Accuracy (%)", ylabel="Models")
        axes.locator_params(axis="y", integer=True)
    save(figure, study.folder / "figures_a_1_a_2")
