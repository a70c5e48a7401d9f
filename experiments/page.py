"""What it costs in labels that the page picks each item before the last answer is in."""

import dataclasses
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from experiments.output import Cell, write_table
from experiments.study import Study, collection
from jaxsel.data.collection import Collection
from jaxsel.live.answers.queue import WorkQueue
from jaxsel.live.selection import Selection


def labels_to_stop(data: Collection, share: float, seed: int, ahead: int) -> tuple[int, float]:
    """Also returns the chosen model's gap in points. The seed draws and orders the pool too."""
    assert data.labels is not None
    order = np.random.default_rng(seed).permutation(data.num_items)[: round(share * data.num_items)]
    truth = np.array(data.class_names)[data.labels[order]]
    shuffled = dataclasses.replace(
        data, predictions=data.predictions[order], labels=None, item_ids=None, embeddings=None
    )
    with tempfile.TemporaryDirectory() as folder:
        selection = Selection.start(shuffled, Path(folder, "pick.jaxsel"), seed=seed)
        desk = WorkQueue(selection)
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
    accuracy = 100 * np.mean(data.labels[order] == shuffled.predictions.T, axis=1)
    return status.labels, accuracy.max() - accuracy[data.model_names.index(status.best)]


def picking_ahead(study: Study) -> None:
    """On all items the picks hardly depend on the seed, so pools of 80% of them add variety."""
    data = collection("pacs")
    cells = [*_compare(data, 1, seeds=4), *_compare(data, 0.8, max(study.realisations // 10, 3))]
    write_table(study.folder / "picking_ahead", "Labels until the estimate says stop", cells)


def _compare(data: Collection, share: float, seeds: int) -> Iterator[Cell]:
    row, counts = f"{data.title}, {share:.0%} of the items, {seeds} seeds", []
    for ahead, name in enumerate(["single picks", "the page"]):
        labels, gaps = np.array([labels_to_stop(data, share, s, ahead) for s in range(seeds)]).T
        spread = f"{labels.min():.0f}–{labels.max():.0f}"
        yield Cell(row, f"{name}: mean labels", labels.mean(), source=data.source, interval=spread)
        yield Cell(row, f"{name}: largest gap", gaps.max(), source=data.source)
        counts.append(labels)
    single, page = counts
    resamples = np.random.default_rng(0).choice(seeds, (10_000, seeds))
    low, high = np.quantile(page[resamples].sum(1) / single[resamples].sum(1), [0.025, 0.975])
    ratio, interval = page.sum() / single.sum(), f"{low:.2f}–{high:.2f}"
    yield Cell(row, "the page ÷ single picks", ratio, source=data.source, interval=interval)
