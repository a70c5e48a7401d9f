"""A run as a person follows it in the terminal."""

import re
from collections.abc import Mapping
from typing import Any

from rich import box
from rich.table import Table

from jaxsel.console import stdout
from jaxsel.engine.results import Result
from jaxsel.scoring.registry import METRICS
from jaxsel.tuning.methods import FIXED, Tuning


def summary_table(result: Result) -> Table:
    protocol, rows = result.protocol, result.summary()
    legend = [
        f"Success is finding a pool's best model by {protocol.metric}. Regret is the gap to it in "
        f"{METRICS[protocol.metric].unit()}, summed over the first "
        f"{min(protocol.budget, 100)} labels."
    ]
    if protocol.is_graded:
        legend = [
            "Success is finding a pool's best model. The final gap is the mean distance to it in "
            f"hundredths of the scale, after {protocol.budget:,} grades."
        ]
    if any(len(runs.variants) > 1 for runs in result.runs.values()):
        legend.append("* marks the best of a grid, on these pools.")
    if any("stop_labels" in row for row in rows):
        legend.append(f"A strategy with a belief stops at {100 * protocol.confidence:g}%.")
    if any("own_stop_labels" in row for row in rows):
        legend.append("Model Picker stops when no item has a positive gain.")
    table = Table(
        title=f"{result.title}: {protocol.realisations:,} pools of {protocol.pool_size:,} items",
        caption=" ".join(legend),
        caption_justify="left",
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
    )

    cells = [_cells(row, protocol.budget) for row in rows]
    headings = list(dict.fromkeys(heading for row in cells for heading in row))
    table.add_column("Strategy", overflow="fold")  # the one column that may give way
    for heading in headings:
        table.add_column(heading, justify="right", no_wrap=True)
    stars = []
    for name, runs in result.runs.items():
        best = result.best_variant(name) if len(runs.variants) > 1 else None
        stars += [variant == best for variant in range(len(runs.variants))]
    for row, texts, star in zip(rows, cells, stars, strict=True):
        name = f"{variant_name(row)} *" if star else variant_name(row)
        table.add_row(name, *map(texts.get, headings), style="bold" if star else None)
    return table


def print_tuning(method: str, tuning: Tuning) -> None:
    if tuning.check:
        stdout.print(f"The choice beside the fixed {FIXED}, on fresh pools with true labels:")
        stdout.print(summary_table(tuning.check))
    sentences = [
        f"{method} chooses ε = {tuning.epsilon:g}, and reads {tuning.labels:,} true labels for it."
    ]
    if tuning.thesis_labels:
        sentences.append(
            f"This is the thesis's experiment, which counts only one pool's {tuning.thesis_labels}."
            " To tune on a few labels that you have, use tuning=labelled."
        )
    first, lasting = tuning.total_labels, tuning.total_labels_to_stay
    if first and first == lasting:
        sentences.append(f"Tuning and reaching 90% success take {first:,} labels in all.")
    elif first:
        then = f"and stays there from {lasting:,}" if lasting else "but it does not stay there"
        sentences.append(f"Counting those, success first reaches 90% at {first:,} labels, {then}.")
    stdout.print(" ".join(sentences))


def _cells(row: Mapping[str, Any], budget: int) -> dict[str, str]:
    def count(key: str) -> str:
        return f">{budget}" if row[key] is None else str(row[key])

    cells = {
        "Labels to\n90% success": count("labels_to_90"),
        "95%\ninterval": f"{count('labels_to_90_low')}–{count('labels_to_90_high')}",
        "Stays\nfrom": count("labels_to_stay_90"),
    }
    if "final_gap" in row:
        cells = {heading.replace("Labels", "Grades"): text for heading, text in cells.items()}
        cells["Final\ngap"] = f"{row['final_gap']:.2f}"
    else:
        cells["Regret"] = f"{row['regret_100']:.1f}"
    for stop in ("stop", "own_stop"):
        if f"{stop}_labels" in row:
            right = row[f"{stop}_correct"]
            cells["Stops\nafter"] = "never" if right is None else f"{row[f'{stop}_labels']:.0f}"
            cells["Right\nthen"] = "" if right is None else f"{right:.0%}"
    if "stop_cost" in row:
        cells["Cost\nthen" if "final_gap" in row else "Answers\nthen"] = f"{row['stop_cost']:.4g}"
    if "confirm_labels" in row:
        cells["Confirming\nadds"] = f"{row['confirm_labels']:.0f}"
    return cells


def variant_name(row: Mapping[str, Any]) -> str:
    epsilon = "" if row["epsilon"] is None else f"ε={row['epsilon']:g}"
    others = re.sub(r"\.\d{6}\b", lambda digits: digits[0][:4], row["variant"])  # as in 1/3
    return " ".join(filter(None, [row["strategy"], epsilon, others]))
