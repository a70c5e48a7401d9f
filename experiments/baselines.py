"""Table 4.6 and Figures 4.6 to 4.8: Model Picker against its baselines."""

import dataclasses

from experiments.output import cell, write_curves, write_table
from experiments.published import STRATEGIES, THESIS
from experiments.study import Study, collection
from jaxsel.strategies import amc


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


def amc_without_drawing(study: Study) -> None:
    """The authors' code has this variant as a comment. It may be what the thesis ran."""
    by_weight = dataclasses.replace(
        amc.amc(), name="amc_by_weight", order=lambda backing, params, key: amc.weights(backing)
    )
    cells = []
    for name in ("pacs", "emotion", "domain_drift"):
        strategies = [amc.amc(), by_weight]
        result = study.run(collection(name), strategies, realisations=10 * study.realisations)
        labels = THESIS[name].labels_to_90[STRATEGIES.index("amc")]
        cells += [
            cell(result, row["strategy"], row["labels_to_90"], labels, 0.12 * labels)
            for row in result.summary()
        ]
    title = "Table 4.6: AMC drawing items by weight, and taking the heaviest first"
    write_table(study.folder / "amc_without_drawing", title, cells)


def figures_4_6_4_8(study: Study) -> None:
    curves = {collection(name).title: study.comparison(name).curves() for name in THESIS}
    title = "Figures 4.6 to 4.8: Model Picker and its baselines"
    write_curves(study.folder / "figures_4_6_4_8", title, curves, ("success", "gap_90"), False)
