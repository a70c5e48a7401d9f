"""The recommended model beside its rival: results by class, and items on which they differ."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from jaxsel.data.pool import MISSING, has_label
from jaxsel.live.history.store import Store
from jaxsel.live.verdict.sample import Gauge
from jaxsel.report.selection.wording import quantity

_MOST_CLASSES = 12
_RANGES = 4
_EXAMPLES = 3  # in each direction
_LONGEST = 600  # letters of an output

Basis = Literal["pool", "sample", "picked"]
Group = tuple[str, np.ndarray]
"""A name, and which of some items belong to it."""


class Row(NamedTuple):
    name: str
    size: int
    results: list[str]  # of each model


class Breakdown(NamedTuple):
    basis: Basis
    size: int
    rows: list[Row]


class Example(NamedTuple):
    item_id: str
    texts: list[str]  # of each detail column
    truth: str | None  # graded outputs have none
    predictions: list[str]  # of each model


def breakdown(gauge: Gauge, pair: list[int], classes: Sequence[str]) -> Breakdown | None:
    """On picked items it gives counts alone, which nobody takes for a measured rate."""
    basis: Basis = "pool" if gauge.is_exact else "sample" if gauge.answered.size else "picked"
    items = gauge.answered if basis == "sample" else np.flatnonzero(has_label(gauge.labels))
    if basis == "picked" and len(pair) < 2:
        return None
    labels, said = gauge.labels[items], gauge.pool.predictions[items][:, pair]
    describe: Callable[[np.ndarray], list[str]]
    if gauge.metric.is_numeric:
        groups, outcomes = _by_range(labels), abs(said - labels[:, None])
        describe = _times_closer if basis == "picked" else _mean_error
    else:
        groups, outcomes = _by_class(labels, classes), said == labels[:, None]
        describe = _times_right if basis == "picked" else _share_right
    rows = [Row(name, int(inside.sum()), describe(outcomes[inside])) for name, inside in groups]
    return Breakdown(basis, len(items), rows)


def _by_class(labels: np.ndarray, classes: Sequence[str]) -> Iterator[Group]:
    """The most frequent classes, and all others as one."""
    counts = np.bincount(labels)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    shown = order if len(order) <= _MOST_CLASSES else order[: _MOST_CLASSES - 1]
    yield from ((classes[label], labels == label) for label in shown)
    if rest := len(order) - len(shown):
        yield f"{rest:,} other classes", ~np.isin(labels, shown)


def _by_range(labels: np.ndarray) -> Iterator[Group]:
    """Ranges with about equally many items. Equal labels stay together."""
    place = np.searchsorted(np.quantile(labels, np.arange(1, _RANGES) / _RANGES), labels)
    for inside in (place == number for number in np.unique(place)):
        low, high = quantity(labels[inside].min()), quantity(labels[inside].max())
        yield (low if low == high else f"{low} to {high}"), inside


def _share_right(is_right: np.ndarray) -> list[str]:
    return [f"{right:,} ({right / len(is_right):.0%})" for right in is_right.sum(axis=0)]


def _times_right(is_right: np.ndarray) -> list[str]:
    return [f"{right:,}" for right in is_right.sum(axis=0)]


def _mean_error(errors: np.ndarray) -> list[str]:
    return [quantity(error) for error in errors.mean(axis=0)]


def _times_closer(errors: np.ndarray) -> list[str]:
    return _times_right(errors < errors[:, ::-1])


def examples(
    gauge: Gauge,
    pair: list[int],
    classes: Sequence[str],
    look_up: Callable[[int], tuple[str, list[str]]],
) -> list[list[Example]]:
    """Each model's clearest wins, or nothing if the two never differ. `look_up` gives an item."""
    if len(pair) < 2:
        return []
    items = np.flatnonzero(has_label(gauge.labels))
    labels, said = gauge.labels[items], gauge.pool.predictions[items][:, pair]
    chances = None  # [items, 2] of the true class, if the metric judges by probabilities
    if gauge.pool.probabilities is not None:
        chances = gauge.pool.probabilities[items[:, None], pair, labels[:, None]].astype(float)
    errors = abs(said - labels[:, None]) if gauge.metric.is_numeric else said != labels[:, None]
    merits = -errors.astype(float) if chances is None else chances
    leads = merits[:, 0] - merits[:, 1]

    def example(row: int) -> Example:
        item_id, texts = look_up(int(items[row]))
        answers = [_answer(prediction, classes) for prediction in said[row]]
        if chances is not None:
            notes = (f" ({chance:.0%} for the truth)" for chance in chances[row])
            answers = [answer + note for answer, note in zip(answers, notes, strict=True)]
        return Example(item_id, texts, _answer(labels[row], classes), answers)

    def wins(lead: np.ndarray) -> list[Example]:
        rows = np.argsort(-lead, kind="stable")[: (lead > 0).sum()]
        if classes:  # the first win of each class comes first, for variety
            firsts = rows[np.sort(np.unique(labels[rows], return_index=True)[1])]
            rows = np.r_[firsts, rows[~np.isin(rows, firsts)]]
        return [example(row) for row in rows[:_EXAMPLES]]

    return [wins(leads), wins(-leads)] if leads.any() else []


def graded_examples(grades: np.ndarray, pair: list[int], stored: Store) -> list[list[Example]]:
    """The same for graded outputs, from the grades [N, K]."""
    leads = np.nan_to_num(grades[:, pair[0]] - grades[:, pair[-1]])

    def example(row: int) -> Example:
        answers = [f"Grade {quantity(grades[row, model])}" for model in pair]
        if stored.settings().has_texts:
            texts = (stored.outputs(row)[model] for model in pair)
            shown = (text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…" for text in texts)
            answers = [f"{grade}: {text}" for grade, text in zip(answers, shown, strict=True)]
        return Example(*stored.row(row), None, answers)

    def wins(lead: np.ndarray) -> list[Example]:
        rows = np.argsort(-lead, kind="stable")[: min((lead > 0).sum(), _EXAMPLES)]
        return list(map(example, rows.tolist()))

    return [wins(leads), wins(-leads)] if leads.any() else []


def _answer(answer: np.number, classes: Sequence[str]) -> str:
    if not classes:
        return quantity(float(answer))
    return "no answer" if answer == MISSING else classes[int(answer)]
