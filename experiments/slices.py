"""Flags on slices, in live selections on real predictions. The slices themselves are simulated."""

import dataclasses
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from experiments.output import cell, write_table
from experiments.study import Study, collection
from jaxsel.core.status import Slice
from jaxsel.data.collection import Collection
from jaxsel.live.selection import Selection

_COLLECTIONS = "pacs", "emotion", "cifar10_30", "imagenet_v2_27"
_POOL, _LABELS, _BATCH = 2000, 400, 50
_WEAKNESS = 0.1


def slice_flags(study: Study) -> None:
    """Random slices all have the same true gap. A weak one is made by spoiling predictions."""
    cells, runs = [], study.realisations // 2
    for data in map(collection, _COLLECTIONS):
        assert data.labels is not None
        ranked = np.argsort(-(data.predictions == data.labels[:, None]).sum(axis=0))
        best, found = data.model_names[ranked[0]], []
        for rng in map(np.random.default_rng, range(runs)):
            pool = data.take(rng.choice(data.num_items, _POOL, replace=False))
            *early, complete = map(_any_flag, _looks(pool, 20))
            (tested,) = _looks(pool, 20, best)
            (weak,) = _looks(_with_weak_slice(pool, ranked[0], rng), 10, best)
            found.append(
                {
                    "false flag at any look up to 400 labels": any(early),
                    "false flag with all labels": complete,
                    "false flag under a test of each slice": _any_flag(tested),
                    "weak slice flagged": _any_flag([each for each in weak if each.name == "0"]),
                }
            )
        cells += [cell(data, key, 100 * np.mean([run[key] for run in found])) for key in found[0]]
    write_table(study.folder / "slice_flags", f"Percent of {runs} runs on each collection", cells)


def _with_weak_slice(pool: Collection, model: int, rng: np.random.Generator) -> Collection:
    """On every tenth item, the model trails the best of the others by ten points."""
    assert pool.labels is not None
    rows, predictions = np.arange(0, pool.num_items, 10), pool.predictions.copy()
    hits = predictions[rows] == pool.labels[rows, None]
    lead = hits[:, model].sum() - np.delete(hits, model, axis=1).sum(axis=0).max()
    spoilt = rng.choice(rows[hits[:, model]], lead + int(_WEAKNESS * len(rows)), replace=False)
    predictions[spoilt, model] += rng.integers(1, pool.num_classes, len(spoilt))
    predictions[spoilt, model] %= pool.num_classes
    return dataclasses.replace(pool, predictions=predictions)


def _any_flag(slices: list[Slice]) -> bool:
    return any(each.flagged for each in slices)


def _looks(pool: Collection, num_slices: int, tested: str | None = None) -> Iterator[list[Slice]]:
    """After each batch and then with all labels or, under a test of each slice, only at the end."""
    assert pool.labels is not None
    ids = np.arange(pool.num_items).astype(str)
    truth = dict(zip(ids.tolist(), np.array(pool.class_names)[pool.labels].tolist(), strict=True))
    details = {"part": (np.arange(pool.num_items) % num_slices).astype(str).astype(object)}
    unlabelled = dataclasses.replace(pool, labels=None, item_ids=ids, details=details)
    with tempfile.TemporaryDirectory() as folder:
        selection = Selection.start(unlabelled, Path(folder, "pick"), slice_by="part", tolerance=1)
        if tested:
            selection.confirm(tested, each_slice=True)
        for _ in range(_LABELS // _BATCH):
            selection.tell({each.item_id: truth[each.item_id] for each in selection.ask(_BATCH)})
            if not tested:
                yield selection.status(overturn=False).slices
        if not tested:
            selection.tell(truth)
        yield selection.status(overturn=False).slices
