"""Table 4.6 and Figures 4.6 to 4.8: Model Picker against its baselines."""

from experiments.output import cell, write_curves, write_table
from experiments.published import STRATEGIES, THESIS
from experiments.study import Study, collection


def table_4_6(study: Study) -> None:
    cells = []
    for name, thesis in THESIS.items():
        result = study.comparison(name)
        for row in result.summary():
            labels = thesis.labels_to_90[STRATEGIES.index(row["strategy"])]
            interval = f"{row['labels_to_90_low'] or ''}–{row['labels_to_90_high'] or ''}"
            cells.append(
                cell(result, row["strategy"], row["labels_to_90"], labels, 0.12 * labels, interval)
            )
    write_table(study.folder / "table_4_6", "Table 4.6: labels to 90% success", cells)


def figures_4_6_4_8(study: Study) -> None:
    curves = {collection(name).title: study.comparison(name).curves() for name in THESIS}
    title = "Figures 4.6 to 4.8: Model Picker and its baselines"
    write_curves(study.folder / "figures_4_6_4_8", title, curves, ("success", "gap_90"), False)
