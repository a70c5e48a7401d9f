"""How the benchmark times the commands of a selection, and weighs its file."""

import csv
import dataclasses
import itertools
import shutil
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from timing import Timing, process

from jaxsel.data.collection import Collection
from jaxsel.formats.tables.files import write_delimited
from jaxsel.live.answers.requests import pick_ahead
from jaxsel.live.selection import Selection

_BATCH, _CYCLES = 10, 100


def commands(data: Collection, rounds: int) -> Iterator[str]:
    """`start`, and then a warm cycle from no labels and from a hundred."""
    with tempfile.TemporaryDirectory() as folder:
        table, store = Path(folder, "predictions.csv"), Path(folder, "pick.jaxsel")
        write_predictions(data, table)
        yield f"start, cold: {run_command(store, 'start', table, '--into', store)}"
        _cycle(store, data)  # compiles
        for labels in (0, 100):
            if labels:
                _answer(Selection(store), data, labels)
            cycles = [_cycle(store, data) for _ in range(rounds)]
            for place, name in enumerate(("ask", "tell", "status")):
                timings = [cycle[place] for cycle in cycles]
                low, high = min(timings).seconds, max(timings).seconds
                median = statistics.median_low(timings)
                yield f"{name}, after {labels} labels: {median} [{low:.2f}–{high:.2f} s]"


def growth_of_store(data: Collection, rounds: int) -> Iterator[str]:
    """What a cycle adds to the file, and how long it takes early and late in a selection."""
    with tempfile.TemporaryDirectory() as folder:
        early, late = Path(folder, "early.jaxsel"), Path(folder, "late.jaxsel")
        selection = Selection.start(dataclasses.replace(data, labels=None), late)
        sizes = [late.stat().st_size]
        for number in range(_CYCLES):
            _answer(selection, data, _BATCH)
            sizes.append(late.stat().st_size)
            if number == 0:
                shutil.copy(late, early)
        added = np.diff(sizes) / 1000
        yield f"{_CYCLES} cycles add {added.mean():.1f} KB each, and at most {added.max():.1f} KB"
        _cycle(early, data)  # compiles
        pairs = [(_cycle(early, data), _cycle(late, data)) for _ in range(rounds)]
        for number, cycles in zip((1, _CYCLES), zip(*pairs, strict=True), strict=True):
            ask, tell, status = np.median(cycles, axis=0)[:, 0]
            yield f"after cycle {number}: ask {ask:.2f} s, tell {tell:.2f} s, status {status:.2f} s"


def write_predictions(data: Collection, table: Path) -> Path:
    rows = ([*map(str, [n, *row.tolist()])] for n, row in enumerate(data.predictions))
    write_delimited(table, itertools.chain([["id", *data.model_names]], rows))
    return table


def cycle(
    store: Path, data: Collection, count: int = _BATCH, tree: str | None = None
) -> tuple[Timing, Timing]:
    """`ask` and `tell` on a copy, so that every round does the same work."""
    copy, batch = store.with_name("copy.jaxsel"), store.with_name("batch.csv")
    shutil.copy(store, copy)
    ask = run_command(copy, "ask", copy, "-n", count, "--out", batch, "--force", tree=tree)
    with batch.open(encoding="utf-8-sig", newline="") as file:
        answers = [[row["item_id"], _truth(data, row["item_id"])] for row in csv.DictReader(file)]
    write_delimited(batch, [["item_id", "label"], *answers])
    return ask, run_command(copy, "tell", copy, batch, tree=tree)


def _cycle(store: Path, data: Collection) -> tuple[Timing, Timing, Timing]:
    """With `status` at its end."""
    return *cycle(store, data), run_command(store, "status", store.with_name("copy.jaxsel"))


def run_command(store: Path, *arguments: object, tree: str | None = None) -> Timing:
    """With the cache beside the store."""
    return process("-m", "jaxsel", *arguments, cache=str(store.parent), tree=tree)


def _answer(selection: Selection, data: Collection, count: int) -> None:
    selection.tell({each.item_id: _truth(data, each.item_id) for each in selection.ask(count)})
    selection.status(overturn=False)
    pick_ahead(selection._file)  # as the command does


def _truth(data: Collection, item_id: str) -> str:
    assert data.labels is not None
    return data.class_names[data.labels[int(item_id)]]
