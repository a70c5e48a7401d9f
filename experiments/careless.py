"""Whether overlap on the page finds a labeller who clicks at random, and what it costs."""

import dataclasses
import itertools
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from experiments.output import Cell, write_table
from experiments.study import Study, real_collections
from jaxsel.data.collection import Collection
from jaxsel.live.answers.queue import WorkQueue
from jaxsel.live.history.people import people
from jaxsel.live.selection import Selection

_TEAM = "first", "second", "third", "fourth"
_EACH, _ITEMS, _STOCK = 60, 2000, 24
_POOLS = 10


class Shift(NamedTuple):
    fourth_is_named: bool
    another_is_named: bool
    extra: float  # answers, as a share of the items that were answered


def careless_labellers(study: Study) -> None:
    """Honest answers are drawn from those that people gave on the item."""
    for data in real_collections("", ["cifar10h"]):
        cells = []
        for row, is_random in {"The fourth is random": True, "All are honest": False}.items():
            with tempfile.TemporaryDirectory() as folder:
                seeds = range(2 * study.realisations)
                shifts = np.array([_shift(data, Path(folder), seed, is_random) for seed in seeds])
            figures = dict(zip(Shift._fields, shifts.mean(axis=0), strict=True))
            figures["anyone_is_named"] = shifts[:, :2].any(axis=1).mean()
            cells += [Cell(row, name, value) for name, value in figures.items()]
        title = f"Four simulated labellers on cifar10h, within {_EACH} answers each"
        write_table(study.folder / "careless_labellers", title, cells)


def _shift(data: Collection, folder: Path, seed: int, is_random: bool) -> Shift:
    assert data.label_counts is not None
    if not (start := folder / f"pool {seed % _POOLS}").exists():
        rows = np.random.default_rng(seed).permutation(data.num_items)[:_ITEMS]
        numbered = dataclasses.replace(data, labels=None, item_ids=data.ids)
        Selection.start(numbered.take(rows), start, tolerance=0, seed=seed)
    selection, rng = Selection(shutil.copy(start, folder / "run")), np.random.default_rng(seed)
    queue, named = WorkQueue(selection), set[str]()
    row_of = {item_id: row for row, item_id in enumerate(data.ids.tolist())}
    for _, by in itertools.product(range(_EACH), _TEAM):
        while not (question := queue.take(by)):
            queue.restock(_STOCK)
        counts = data.label_counts[row_of[question.item_id]]
        chances = None if is_random and by == "fourth" else counts / counts.sum()
        queue.answer(question.ticket, by, rng.choice(data.class_names, p=chances))
        queue.bring_up_disputes()
        with selection._file.open() as (_, ledger):
            team, items = people(ledger.cases.values(), ledger.settings), len(ledger.answers)
        named |= {person.name for person in team if person.flagged}
    return Shift("fourth" in named, bool(named - {"fourth"}), _EACH * len(_TEAM) / items - 1)
