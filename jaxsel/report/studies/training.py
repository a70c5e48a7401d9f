"""The tables and figures of the two studies that train models."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.table import Table

from jaxsel.console import plain_table
from jaxsel.zoo.selection_bias import EARLY, RANGES, SAMPLERS, by_seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Rows = Sequence[Mapping[str, Any]]


def shift_table(models: Rows) -> Table:
    headings = ("Mean on\nvalidation", "Mean\non test", "Best on\nvalidation", "Its test\naccuracy")
    table = plain_table("Architecture", *headings, "Best\non test", "Points\nlost")
    table.title = "Accuracy in %, and what choosing by validation accuracy costs"
    for name, own in (_by_architecture(models) | {"all": list(models)}).items():
        validation, test = np.array([(model["validation"], model["test"]) for model in own]).T
        chosen = test[validation == validation.max()].mean()
        values = validation.mean(), test.mean(), validation.max(), chosen, test.max()
        table.add_row(name, *(f"{value:.1f}" for value in (*values, test.max() - chosen)))
    return table


def plot_shift(models: Rows, title: str) -> "Figure":
    figure = _figure(f"{title}: each model on its own mixture of domains, and on the test's", 7, 6)
    axes = figure.subplots()
    for name, own in _by_architecture(models).items():
        axes.plot(*np.array([(m["validation"], m["test"]) for m in own]).T, "o", label=name)
    middle = np.mean([model["test"] for model in models])
    axes.axline((middle, middle), slope=1, color="0.3", lw=0.8, ls=":", label="No shift")
    axes.set(xlabel="Validation accuracy (%)", ylabel="Test accuracy (%)")
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    return figure


def bias_table(summary: Rows) -> Table:
    headings = ("Correlation\nwith accuracy", "Below the\nmiddle", "Mean\naccuracy")
    table = plain_table(
        "Sampler and\nparameter", *headings, f"Best\nat {EARLY}", "Best at\nthe end"
    )
    table.caption = "Means over the seeds, ± 95% intervals."
    for row in summary:
        correlation = (
            f"{row['correlation']:+.2f} ± {row['correlation_high'] - row['correlation']:.2f}"
        )
        accuracies = (f"{row[key]:.1f}" for key in ("mean_accuracy", f"best_at_{EARLY}", "best"))
        name = f"{row['sampler']}, {row['parameter']}"
        table.add_row(name, correlation, f"{row['below_middle']:.0%}", *accuracies)
    return table


def plot_bias(trials: Rows, title: str) -> "Figure":
    figure = _figure(f"{title}: where each sampler's trials go, over all seeds", 14, 7)
    panels = figure.subplot_mosaic([[*(f"{p} counts" for p in RANGES), "best"], [*RANGES, "best"]])
    for sampler in SAMPLERS:
        accuracy = by_seed(trials, sampler, "accuracy")
        for parameter, (low, high) in RANGES.items():
            values = by_seed(trials, sampler, parameter).ravel()
            is_log = parameter == "learning_rate"
            bins = np.geomspace(low, high, 16) if is_log else np.linspace(0, high, 17) + low / 2
            counts, scores = panels[f"{parameter} counts"], panels[parameter]
            counts.hist(values, bins.tolist(), alpha=0.5)
            scores.plot(values, accuracy.ravel(), ".", alpha=0.6)
            for axes, label in ((counts, "Trials"), (scores, "Accuracy (%)")):
                scale, name = "log" if is_log else "linear", parameter.replace("_", " ")
                axes.set(xscale=scale, xlabel=name.capitalize(), ylabel=label)
        best = np.maximum.accumulate(accuracy, axis=1)
        numbers = 1 + np.arange(best.shape[1])
        panels["best"].plot(numbers, best.mean(axis=0), label=sampler)
        panels["best"].fill_between(numbers, best.min(axis=0), best.max(axis=0), alpha=0.2, lw=0)
    panels["best"].set(xlabel="Trials", ylabel="Best accuracy so far (%): mean and range")
    panels["best"].legend(frameon=False, loc="lower right")
    return figure


def _by_architecture(models: Rows) -> dict[str, list[Mapping[str, Any]]]:
    names = dict.fromkeys(model["architecture"] for model in models)
    return {name: [model for model in models if model["architecture"] == name] for name in names}


def _figure(title: str, width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height), dpi=110, layout="constrained")
    figure.suptitle(title, parse_math=False)
    return figure
