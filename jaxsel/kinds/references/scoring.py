"""From texts to numbers: each item's likenesses, and its scores once it has a reference."""

import dataclasses
import functools
import hashlib
import os
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from jaxsel import cache, console
from jaxsel.core.metric import Metric
from jaxsel.data.collection import Collection, require_labels
from jaxsel.data.pool import as_rows, has_label
from jaxsel.data.reading import Reading
from jaxsel.errors import InputError, naming
from jaxsel.formats.columns.texts import EMPTY
from jaxsel.kinds.references.metrics import TextMetric
from jaxsel.kinds.references.scorers import OwnScorer, Scorer

LONGEST_TEXT = 100_000  # letters; an edit distance takes time with the square of that
_MOST_LIKENESSES = 100_000_000
_VERSION = 2  # of the scorers, so that the cache holds no result of an earlier one
_TRIES = 50
_QUICK = 200_000  # letters times models, which need no progress bar


def scorer_for(metric: type[Metric], reading: Reading, function: Callable | None) -> Scorer:
    assert issubclass(metric, TextMetric)
    if metric.scorer is OwnScorer:
        return OwnScorer(function=function, scale=tuple(reading.score_scale or (0, 1)))
    if function is not None:
        raise InputError(f"a score of your own cannot be used with the metric {metric.name}.")
    return metric.scorer(reading.normalises)


def as_meant(reference: str) -> str:
    return "" if reference.strip().lower() == EMPTY else reference


def label_row(scorer: Scorer, outputs: Sequence[str], reference: str) -> list[float]:
    """Each output's amount, and then the reference's size."""
    (truth,), units = _units(scorer, [as_meant(reference)]), _units(scorer, outputs)
    distinct = list(dict.fromkeys(units))
    amounts = dict(zip(distinct, scorer.amounts(distinct, [truth])[:, 0].tolist(), strict=True))
    return [*(float(amounts[each]) for each in units), len(truth)]


def prepared(collection: Collection, metric: type[Metric]) -> Collection:
    """With its likenesses. Outputs that are equal once they are normalised become one."""
    reading = dataclasses.replace(collection.reading, metric=metric.name)
    scorer = scorer_for(metric, reading, collection.score)
    size, num_models = collection.predictions.shape
    if size * num_models**2 > _MOST_LIKENESSES:
        raise InputError(
            f"references take up to {_MOST_LIKENESSES:,} items × models², and these are "
            f"{size * num_models**2:,}. Use fewer items or models."
        )
    is_same = collection.likeness is not None and collection.reading.metric == metric.name
    known = collection.likeness if is_same else None
    if known is not None and len(known) == size:
        return collection

    def compare(row: int) -> np.ndarray:
        assert collection.outputs is not None
        if known is not None and row < len(known):
            return np.c_[collection.predictions[row], known[row]].astype(np.float32)
        with naming(f"the item {str(collection.ids[row])!r}"):
            return _compared(scorer, collection.outputs[row].tolist())

    if isinstance(scorer, OwnScorer) and scorer.function:
        _warn_if_broken(scorer, collection)
    found = _for_each_item("Comparing the outputs", compare, collection, scorer)
    firsts = found[..., 0].astype(np.int16)
    return dataclasses.replace(
        collection, predictions=firsts, likeness=found[..., 1:], reading=reading
    )


def truth(collection: Collection, items: np.ndarray, metric: type[Metric]) -> np.ndarray:
    return _all_labels(collection, scorer_for(metric, collection.reading, collection.score))[items]


@functools.lru_cache(maxsize=1)
def _all_labels(collection: Collection, scorer: Scorer) -> np.ndarray:
    references, outputs = require_labels(collection), collection.outputs
    assert outputs is not None

    def score(row: int) -> np.ndarray:
        with naming(f"the item {str(collection.ids[row])!r}"):
            return np.array(label_row(scorer, outputs[row].tolist(), references[row]))

    return as_rows(_for_each_item("Scoring the outputs", score, collection, scorer))


def _warn_if_broken(scorer: OwnScorer, collection: Collection) -> None:
    """Its failures on pairs of outputs are passed over, since an output may be no reference."""
    assert collection.outputs is not None
    for text in collection.outputs.flat[:_TRIES]:
        try:
            scorer.amounts([text], [text])
            return
        except InputError as error:
            failure = error
    warnings.warn(f"Your score takes no output for a reference: {failure}", stacklevel=2)


def _compared(scorer: Scorer, outputs: Sequence[str]) -> np.ndarray:
    """[K, K + 2] Each output's first model, its likeness to every output, and its length."""
    units = _units(scorer, outputs)
    distinct = list(dict.fromkeys(units))
    places, firsts = list(map(distinct.index, units)), list(map(units.index, units))
    likeness = scorer.likeness(distinct)[np.ix_(places, places)]
    return np.c_[firsts, likeness, list(map(len, units))].astype(np.float32)


def _units(scorer: Scorer, texts: Sequence[str]) -> list:
    if (longest := max(map(len, texts))) > LONGEST_TEXT:
        raise InputError(f"a text has {longest:,} letters, and the limit is {LONGEST_TEXT:,}.")
    return list(map(scorer.units, texts))


def _for_each_item(
    title: str, work: Callable[[int], np.ndarray], collection: Collection, scorer: Scorer
) -> np.ndarray:
    """On all cores. The commands keep the result for a collection that can be simulated."""
    assert collection.outputs is not None
    is_own, rows = isinstance(scorer, OwnScorer), range(collection.num_items)
    is_slow = is_own or sum(map(len, collection.outputs.flat)) * collection.num_models > _QUICK

    def compute() -> np.ndarray:
        threads = ThreadPoolExecutor(os.cpu_count())
        with console.progress(is_slow) as bars, threadpool_limits(1):
            try:
                # A user's function need not be safe in threads.
                results = map(work, rows) if is_own else threads.map(work, rows)
                return np.array(list(console.counted(bars, title, results, len(rows))))
            finally:
                threads.shutdown(cancel_futures=True)

    if is_own or not is_slow or collection.labels is None or not has_label(collection.labels).all():
        return compute()
    name = hashlib.sha256(repr([title, scorer, collection.sha256, _VERSION]).encode()).hexdigest()
    return cache.kept_array(name, compute)
