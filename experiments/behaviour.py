"""Tables 4.10 and A.2 to A.4, Figures 4.9 and 5.1, and §5.1: how Model Picker behaves."""

from pathlib import Path

import jax
import numpy as np
from scipy import stats

import jaxsel
from experiments.output import Cell, cell, panels, save, write_table
from experiments.published import BELIEFS, GAINS, THESIS
from experiments.study import Study, collection
from jaxsel.strategies import model_picker


def table_4_10(study: Study) -> None:
    """The thesis gives three of each belief's 80 values. The others share the rest evenly here.

    Nor does it give ε. Of the grid's values, 0.41 comes closest under the uniform belief.
    """
    epsilon, rng, cells = 0.41, np.random.default_rng(0), []
    for (others, top_votes), gains in GAINS.items():
        votes = np.r_[
            np.zeros(77, int) if others == "agree" else rng.integers(10, size=77), top_votes
        ]
        pool = jaxsel.load({"predictions": votes[None], "class_names": range(10)}).pool()
        data = model_picker.expand(jax.device_put(model_picker.prepare(pool)))
        for (name, top), gain in zip(BELIEFS.items(), gains, strict=True):
            belief = np.r_[np.full(77, (1 - sum(top)) / 77), top]
            hits = jax.device_put(np.log(belief) / np.log(1 / epsilon - 1))
            (nats,) = model_picker.score(data, {"epsilon": jax.device_put(epsilon)}, hits)
            bits = round(float(nats) / 10 / np.log(2), 5)
            cells.append(Cell(f"{others} {top_votes}", name, bits, gain, source="simulated"))
    title = f"Table 4.10: information gain in bits, on made-up items at ε = {epsilon}"
    write_table(study.folder / "table_4_10", title, cells)


def tables_a_2_a_4(study: Study) -> None:
    data, grid = collection("cifar10_high"), [0.3, 0.4, 0.49]
    result = study.run(data, [model_picker.model_picker(grid)], budget=250, trace=True)
    posteriors, accuracies = result.runs["model_picker"].records, jaxsel.describe(data).accuracies
    assert posteriors is not None and accuracies is not None
    top_ten = posteriors.mean(axis=0)[:, :, np.argsort(-accuracies)[:10]]
    thesis = np.loadtxt(
        Path(__file__).with_name("published_posteriors.csv"), delimiter=",", skiprows=1
    )
    for variant, epsilon in enumerate(grid):
        cells = [
            Cell(
                f"{labels:g} labels",
                f"model {rank + 1}",
                round(float(ours), 4),
                theirs,
                0.05,
                data.source,
            )
            for _, labels, *row in thesis[thesis[:, 0] == epsilon]
            for rank, (ours, theirs) in enumerate(
                zip(top_ten[variant, int(labels)], row, strict=True)
            )
        ]
        title = f"Table A.{variant + 2}: the mean posterior on {data.title} at ε = {epsilon}"
        write_table(study.folder / f"table_a_{variant + 2}", title, cells)


def own_stop(study: Study) -> None:
    cells = []
    for name, thesis in THESIS.items():
        strategy = model_picker.model_picker(thesis.epsilon)
        result = study.run(collection(name), [strategy], own_stop=True)
        (row,) = result.summary()
        cells.append(cell(result, "ε", thesis.epsilon))
        cells.append(cell(result, "labels", row["own_stop_labels"]))
        cells.append(cell(result, "right %", 100 * row["own_stop_correct"]))
    write_table(study.folder / "own_stop", "§5.1: where Model Picker stops by itself", cells)


def figure_4_9(study: Study) -> None:
    """Of two models, the first is always right and the second always wrong."""
    labels = np.arange(16)
    now, if_first, if_second = (
        stats.entropy([1.5 ** (labels + lead), np.ones(16)], base=2) for lead in (0, 1, -1)
    )
    expected = (if_first + if_second) / 2
    figure, (axes,) = panels("Figure 4.9: two models at ε = 0.4", 1, columns=1)
    axes.plot(labels, now, "k", label="Now")
    axes.plot(labels, if_first, "r", label="If the good model is right")
    axes.plot(labels, if_second, "b", label="If the bad model is right")
    axes.plot(labels, expected, "g", label="Expected")
    axes.axvline(int(np.argmax(expected > now)), ls=":", color="k", label="The gain turns negative")
    axes.set(xlabel="Labels", ylabel="Entropy (bits)")
    axes.legend()
    save(figure, study.folder / "figure_4_9")


def figure_5_1(study: Study) -> None:
    models = np.arange(1, 101)
    figure, (axes,) = panels("Figure 5.1: a reward of 1.5 on an even belief", 1, columns=1)
    axes.plot(models, 1.5 * models / (models + 0.5), label="After normalising")
    axes.axhline(1.5, color="r", label="Before")
    axes.set(xlabel="Models", ylabel="Factor on the rewarded model's probability")
    axes.legend()
    save(figure, study.folder / "figure_5_1")
