"""Makes the table and the figure of a study of samplers."""

import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.table import Table

from jaxsel.console import plain_table, printable
from jaxsel.data.catalogue import fetch_command
from jaxsel.trials.benchmarks import Benchmark

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Rows = Sequence[Mapping[str, Any]]


def note(benchmark: Benchmark) -> str | None:
    if benchmark.source == "real":
        return None
    return f"Simulated data, not the real NATS-Bench. To get that: {fetch_command(benchmark.name)}"


def summary_table(benchmark: Benchmark, rows: Rows) -> Table:
    first, second = benchmark.group_names[:2]
    formats = {
        "trials": ("Trials", "{}"),
        "mean_error": ("Error of\nthe mean", "{:+.2f}"),
        "best_error": ("Error of\nthe best", "{:+.2f}"),
        "sampling_bias": ("Sampling\nbias", "{:+.0f}%"),
        "wrong_conclusion": ("Wrong\nconclusion", "{:.0%}"),
        "interval_misses": ("Interval\nmisses", "{:.0%}"),
    }
    table = plain_table("Sampler", *(heading for heading, _ in formats.values()))
    table.title = printable(benchmark.title)
    table.caption = printable(
        f"Errors are the estimate less the truth. The bias is toward {first}, whose mean is "
        f"{benchmark.means[0] - benchmark.means[1]:.3g} above that of {second}. A conclusion "
        "is wrong if Welch's test fails to find that. "
        "The last column says how often Welch's 95% interval misses that gap."
    )
    # The table shows the largest budget and every second one below it, up to three.
    shown = sorted({row["trials"] for row in rows})[::-2][:3]
    for row in rows:
        if row["trials"] in shown:
            cells = [template.format(row[key]) for key, (_, template) in formats.items()]
            table.add_row(row["sampler"], *cells)
    return table


def plot(benchmark: Benchmark, rows: Rows) -> "Figure":
    from matplotlib.figure import Figure

    measures = {
        "mean_error": "Error of the groups' mean scores",
        "best_error": "Error of the groups' best scores",
        "sampling_bias": f"Sampling bias toward {benchmark.group_names[0]} (%)",
        "wrong_conclusion": "Share of tests that fail to find the better group",
    }
    figure = Figure(figsize=(12, 8), dpi=110, layout="constrained")
    figure.suptitle(
        f"{benchmark.title}: what a budget of trials shows, with 95% bands", parse_math=False
    )
    if text := note(benchmark):
        figure.supxlabel(text, color="firebrick", fontsize="medium")
    for axes, (key, title) in zip(figure.subplots(2, 2).flat, measures.items(), strict=True):
        for name, own in itertools.groupby(rows, lambda row: row["sampler"]):
            keys = ("trials", key, f"{key}_low", f"{key}_high")
            trials, values, low, high = np.array([[row[k] for k in keys] for row in own]).T
            axes.plot(trials, values, marker="o", ms=4, label=name)
            axes.fill_between(trials, low, high, alpha=0.15, lw=0)
        axes.axhline(0, color="0.3", lw=0.8, ls=":")
        axes.set_xscale("log", base=2)
        axes.set_xticks(trials, [f"{count:.0f}" for count in trials])
        axes.set_title(title, parse_math=False)
        axes.set_xlabel("Trials")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure
