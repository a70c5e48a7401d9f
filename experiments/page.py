"""What it costs in labels that the page picks each item before the last answer is in."""

import dataclasses
import tempfile
from pathlib import Path

import numpy as np

from experiments.output import cell, write_table
from experiments.study import Study, collection
from jaxsel.data.collection import Collection
from jaxsel.live.desk import Desk
from jaxsel.live.selection import Selection

_AHEAD = {"single picks": 0, "the page, 1 ahead": 1}


def labels_to_stop(data: Collection, seed: int, ahead: int) -> tuple[int, float]:
    """Also returns the chosen model's gap in points. The seed shuffles the items too."""
    assert data.labels is not None
    order = np.random.default_rng(seed).permutation(data.num_items)
    truth = np.array(data.class_names)[data.labels[order]]
    shuffled = dataclasses.replace(
        data, predictions=data.predictions[order], labels=None, item_ids=None, embeddings=None
    )
    with tempfile.TemporaryDirectory() as folder:
        selection = Selection.start(shuffled, Path(folder, "pick.jaxsel"), seed=seed)
        desk = Desk(selection)
        if ahead:
            desk.restock(1 + ahead)
        while not (status := selection.status()).can_stop:
            if ahead:  # as the page's worker does, while the labeller looks at the item
                question = desk.take("simulated")
                assert question
                if desk.spare() < ahead:
                    desk.restock(ahead - desk.spare())
                desk.answer(question.ticket, "simulated", str(truth[int(question.item_id)]))
            else:
                selection.tell({q.item_id: truth[int(q.item_id)] for q in selection.ask(1)})
    accuracy = 100 * np.mean(data.labels == data.predictions.T, axis=1)
    return status.labels, accuracy.max() - accuracy[data.model_names.index(status.best)]


def picking_ahead(study: Study) -> None:
    data, seeds, cells = collection("pacs"), range(max(study.realisations // 10, 3)), []
    runs = {
        name: np.array([labels_to_stop(data, seed, ahead) for seed in seeds]).T
        for name, ahead in _AHEAD.items()
    }
    single = runs["single picks"][0]
    resamples = np.random.default_rng(0).choice(len(seeds), (10_000, len(seeds)))
    for name, (labels, gaps) in runs.items():
        ratios = labels[resamples].mean(axis=1) / single[resamples].mean(axis=1)
        low, high = np.quantile(ratios, [0.025, 0.975])
        figures = {
            "mean labels": (labels.mean(), f"{labels.min():.0f}–{labels.max():.0f}"),
            "÷ single picks": (labels.mean() / single.mean(), f"{low:.2f}–{high:.2f}"),
            "largest gap": (gaps.max(), ""),
        }
        for column, (value, interval) in figures.items():
            found = cell(data, column, value, interval=interval)
            cells.append(dataclasses.replace(found, row=f"{data.title}, {name}"))
    title = f"Labels until the estimate says stop, {len(seeds)} orders and seeds"
    write_table(study.folder / "picking_ahead", title, cells)
