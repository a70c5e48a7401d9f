"""Table 4.2 and Figures 4.1 to 4.3 and A.4: grid searches with true labels."""

from experiments.output import cell, write_curves, write_table
from experiments.published import THESIS
from experiments.study import Study, collection
from jaxsel.strategies.model_picker import model_picker
from jaxsel.tuning.methods import FIXED, best_epsilon


def table_4_2(study: Study) -> None:
    cells = []
    for name, thesis in THESIS.items():
        data, epsilon = collection(name), best_epsilon(study.fine(name))
        cells.append(cell(data, "best ε", epsilon, thesis.epsilon, 0.02))
        rivals = {"ours": epsilon, "the thesis's": thesis.epsilon, f"{FIXED}": FIXED}
        fresh = study.run(data, [model_picker(list(rivals.values()))], seed=1)
        needed = {row["epsilon"]: row["labels_to_stay_90"] for row in fresh.summary()}
        cells += [cell(data, f"labels at {which}", needed[rivals[which]]) for which in rivals]
    title = "Table 4.2: the best ε, and labels to stay at 90% on fresh pools"
    write_table(study.folder / "table_4_2", title, cells)


def figures_4_1_4_2(study: Study) -> None:
    curves = {collection(name).title: study.fine(name).curves() for name in THESIS}
    title = "Figures 4.1 and 4.2: the fine grid"
    write_curves(study.folder / "figures_4_1_4_2", title, curves, ("success", "gap_90"))


def figure_4_3(study: Study) -> None:
    data = collection("cifar10_high")
    curves = {
        f"{data.title}, {size} items": study.run(data, [model_picker()], pool_size=size).curves()
        for size in (50, 100, 300, 500)
    }
    write_curves(study.folder / "figure_4_3", "Figure 4.3: subset sampling", curves)


def figure_a_4(study: Study) -> None:
    curves = {collection(name).title: study.wide(name).curves() for name in THESIS}
    write_curves(study.folder / "figure_a_4", "Figure A.4: the wide grid", curves)
