"""A run as a person follows it in the terminal."""

import textwrap
from collections.abc import Mapping
from typing import Any

from rich import box
from rich.table import Table

from jaxsel.console import printable, stdout
from jaxsel.engine.protocol import Protocol
from jaxsel.engine.results.comparisons import Measure
from jaxsel.engine.results.result import Result
from jaxsel.kinds.registry import METRICS
from jaxsel.report.simulation.styles import measure_title, settings_of, spent
from jaxsel.tuning.methods import FIXED, Tuning


def print_result(result: Result) -> None:
    stdout.print(summary_table(result))
    if rows := result.paired():
        stdout.print(paired_table(rows, result.protocol))


def summary_table(result: Result) -> Table:
    protocol, rows = result.protocol, result.summary()
    whose = "a pool's" if protocol.scope == "pool" else "the whole collection's"
    answers = f"{protocol.kind.words.answer}s"
    legend = [
        f"Success is finding {whose} best model by {protocol.metric}. Regret is the gap to it in "
        f"{METRICS[protocol.metric].unit()}, summed over the first "
        f"{min(protocol.budget, protocol.regret_horizon)} {answers}."
    ]
    if protocol.is_in_rounds:
        legend = [
            f"Success is finding {whose} best model. The final gap is the mean distance to it in "
            f"{METRICS[protocol.metric].unit()}, after {protocol.budget:,} {answers}."
        ]
    marks = {name: _mark(result, name) for name in result.runs}
    if "*" in marks.values():
        legend.append("* marks the best of a grid, on these pools.")
    if "+" in marks.values():
        legend.append("+ marks a choice that was made on other pools.")
    if any("stop_labels" in row for row in rows):
        legend.append(f"A strategy with a belief stops at {100 * protocol.confidence:g}%.")
    if any("own_stop_labels" in row for row in rows):
        legend.append("Model Picker stops when no item has a positive gain.")
    title = f"{result.title}: {protocol.realisations:,} pools of {protocol.pool_size:,} items"
    table = _table(title, legend)

    cells = [_cells(row, protocol) for row in rows]
    headings = list(dict.fromkeys(heading for row in cells for heading in row))
    for heading in headings:
        table.add_column(heading, justify="right", no_wrap=True)
    signs = []
    for name, runs in result.runs.items():
        best = result.best_variant(name)
        signs += [marks[name] if variant == best else "" for variant in range(len(runs.variants))]
    for row, texts, sign in zip(rows, cells, signs, strict=True):
        name = f"{variant_name(row)} {sign}".strip()
        table.add_row(name, *map(texts.get, headings), style="bold" if sign else None)
    return table


def paired_table(rows: list[dict[str, Any]], protocol: Protocol) -> Table:
    """The rows of `Result.paired`, with a column for each measure."""
    reference = {key: rows[0][f"against_{key}"] for key in ("epsilon", "variant")}
    legend = ["Below zero is better. Brackets hold 95% intervals, and p has Holm's correction."]
    if any(row["pairs"] > 1 for row in rows):
        legend.append("Both allow for the best of a grid having been picked on these pools.")
    if any(None in (row["difference"], row["low"], row["high"]) for row in rows):
        legend.append("? is a value that the budget or the number of pools leaves open.")
    name = variant_name(reference | {"strategy": rows[0]["against"]})
    table = _table(f"Differences from {name}, on the same pools", legend)

    cells: dict[str, dict[str, str]] = {}
    for row in rows:
        cells.setdefault(variant_name(row), {})[row["measure"]] = _contrast(row)
    measures = list(dict.fromkeys(row["measure"] for row in rows))
    for measure in measures:
        heading = textwrap.fill(measure_title(Measure.named(measure), protocol), 14)
        table.add_column(heading, justify="right", no_wrap=True)
    for name, texts in cells.items():
        table.add_row(name, *map(texts.get, measures))
    return table


def print_tuning(method: str, tuning: Tuning) -> None:
    if tuning.check:
        stdout.print(f"The choice beside the fixed {FIXED}, on fresh pools with true labels:")
        print_result(tuning.check)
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


def _table(title: str, legend: list[str]) -> Table:
    table = Table(
        title=printable(title),
        caption=" ".join(legend),
        caption_justify="left",
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
        min_width=60,  # so that a narrow table does not squeeze its caption
    )
    table.add_column("Strategy", overflow="fold")  # the one column that may give way
    return table


def _mark(result: Result, strategy: str) -> str:
    runs = result.runs[strategy]
    if runs.is_tuned:
        return "+"
    return "*" if len(runs.variants) > 1 else ""


def _contrast(row: Mapping[str, Any]) -> str:
    digits = Measure.named(row["measure"]).digits
    difference, low, high = (
        "?" if row[key] is None else f"{row[key]:+.{digits}f}"
        for key in ("difference", "low", "high")
    )
    p = "<0.001" if row["p"] < 0.001 else f"={row['p']:.3f}"
    return f"{difference} p{p}\n[{low}, {high}]"


def _cells(row: Mapping[str, Any], protocol: Protocol) -> dict[str, str]:
    def count(key: str) -> str:
        return f">{protocol.budget}" if row[key] is None else str(row[key])

    reach, stay, gap = (measure.name for measure in Measure.usual(protocol))
    cells = {
        f"{spent(protocol)} to\n{100 * protocol.success_level:g}% success": count(reach),
        "95%\ninterval": f"{count(f'{reach}_low')}–{count(f'{reach}_high')}",
        "Stays\nfrom": count(stay),
    }
    if gap == "final_gap":
        cells["Final\ngap"] = f"{row[gap]:.2f}"
    else:
        cells["Regret"] = f"{row[gap]:.1f}"
    for stop in ("stop", "own_stop"):
        if f"{stop}_labels" in row:
            right = row[f"{stop}_correct"]
            cells["Stops\nafter"] = "never" if right is None else f"{row[f'{stop}_labels']:.0f}"
            cells["Right\nthen"] = "" if right is None else f"{right:.0%}"
    if "stop_share" in row and protocol.scope == "population":
        cells["Runs\nthat stop"] = f"{row['stop_share']:.0%}"
    if "stop_cost" in row:
        cells["Cost\nthen" if "final_gap" in row else "Answers\nthen"] = f"{row['stop_cost']:.4g}"
    if "confirm_labels" in row:
        cells["Confirming\nadds"] = f"{row['confirm_labels']:.0f}"
    return cells


def variant_name(row: Mapping[str, Any]) -> str:
    return printable(f"{row['strategy']} {settings_of(row)}".strip())
