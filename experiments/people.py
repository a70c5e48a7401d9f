"""What people's mistakes do to a selection on cifar10h, and how much a review repairs."""

import dataclasses
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from experiments.output import Cell, write_table
from experiments.study import Study, real_collections
from jaxsel.data.collection import Collection
from jaxsel.formats.exchange.batches import Question
from jaxsel.live.selection import Selection
from jaxsel.strategies.bayes_picker import bayes_picker

TOLERANCE = 0.1
_BATCH = 10


class Crowd:
    """Each answer is drawn from those that people gave on the item, and comes under a new name."""

    def __init__(self, data: Collection, seed: int) -> None:
        self._data, self._rng, self.answers = data, np.random.default_rng(seed), 0

    def answer(self, selection: Selection, questions: Sequence[Question]) -> None:
        assert self._data.label_counts is not None
        counts = {q.item_id: self._data.label_counts[int(q.item_id)] for q in questions}
        said = {
            item: self._rng.choice(self._data.class_names, p=row / row.sum())
            for item, row in counts.items()
        }
        self.answers += len(said)
        if said:
            selection.tell(said, by=f"simulated person {self.answers}")


def reviewing(study: Study) -> None:
    """Live selections on all items. Each run is judged at its first stop, and after its review."""
    for data in real_collections("", ["cifar10h"]):
        assert data.labels is not None
        accuracies = 100 * (data.predictions == data.labels[:, None]).mean(axis=0)
        gaps = dict(zip(data.model_names, accuracies.max() - accuracies, strict=True))
        with tempfile.TemporaryDirectory() as folder:
            runs = [_run(data, Path(folder), seed) for seed in range(2 * study.realisations)]
        cells = []
        for name, stops in zip(
            ("Single answers", "With review"), zip(*runs, strict=True), strict=True
        ):
            wrong = sum(gaps[best] > TOLERANCE + 1e-9 for best, _ in stops)
            cells.append(Cell(name, "wrong stops", wrong))
            cells.append(Cell(name, "mean answers", float(np.mean([count for _, count in stops]))))
        write_table(study.folder / "reviewing", f"{len(runs)} selections on cifar10h", cells)


def simulated_people(study: Study) -> None:
    """The same in the compiled loop, which reviews an answer at once if most models doubt it."""
    for data in real_collections("", ["cifar10h"]):
        cells = []
        for people in (0, 1, 3):
            (row,) = study.run(
                data,
                [bayes_picker()],
                realisations=2 * study.realisations,
                pool_size=data.num_items,
                budget=500,
                tolerance=TOLERANCE,
                people=people,
            ).summary()
            keys = (key for key in ("stop_share", "stop_labels", "stop_cost") if key in row)
            cells += [Cell(f"people={people}", key, row[key]) for key in (*keys, "stop_correct")]
        write_table(study.folder / "simulated_people", "Bayes Picker on cifar10h", cells)


def _run(data: Collection, folder: Path, seed: int) -> list[tuple[str, int]]:
    """The model and the answers so far, at the first stop and at the last."""
    unlabelled, crowd = dataclasses.replace(data, labels=None, item_ids=None), Crowd(data, seed)
    selection = Selection.start(unlabelled, folder / f"{seed}", tolerance=TOLERANCE, seed=seed)
    stops = []
    while True:
        while not (status := selection.status()).can_stop:
            crowd.answer(selection, selection.ask(_BATCH))
        stops.append((status.best, crowd.answers))
        if not (questions := selection.ask(data.num_items, review=True)):
            return [stops[0], stops[-1]]
        crowd.answer(selection, questions)
        while disputed := selection.status().disputed:
            crowd.answer(selection, selection.ask(len(disputed), review=True))
