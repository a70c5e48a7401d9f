"""The models' values, from a uniform sample of their own: the chosen items are the hard ones."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from jaxsel.core.metric import Metric
from jaxsel.core.settings import Settings
from jaxsel.core.status import Accuracy, Value
from jaxsel.data.pool import MISSING, Pool, distinct_rows, has_label
from jaxsel.kinds import bootstrap
from jaxsel.live.history.ledger import Ledger, ask_event
from jaxsel.live.history.store import Event

_FAVOURITES_SHARE = 0.8
_CONCEIVABLE = 1000  # items among which the best and the worst unseen one are sought
_LABELS_PER_CLASS = 5  # with fewer, a mean over the classes is too biased to show
_UNSEEN_ERROR = 2  # times the largest in the sample


def sample(settings: Settings, ledger: Ledger, count: int) -> Iterator[Event]:
    """Samples until `count` new items are asked for. One that has a label counts for free."""
    sampled = [item for batch in ledger.samples for item in batch["items"]]
    rest = np.setdiff1d(np.arange(settings.num_items), sampled)
    rng = np.random.default_rng([settings.seed, 0, len(sampled), ledger.withdrawn_samples])
    order = rng.permutation(rest)
    is_new = ~np.isin(order, list(ledger.touched))
    size = np.searchsorted(is_new.cumsum(), count) + 1
    asked = order[:size][is_new[:size]].tolist()
    if len(order):
        yield {"kind": "sample", "items": order[:size].tolist(), "asked": asked}
        yield from map(ask_event, asked)


def sampled_items(ledger: Ledger) -> np.ndarray:
    """The uniform sample, without the latest batches while none of their answers is back."""
    batches = list(ledger.samples)
    while batches and batches[-1]["asked"] and not ledger.answers.keys() & batches[-1]["asked"]:
        batches.pop()
    return np.array([item for batch in batches for item in batch["items"]], int)


def _surplus(ledger: Ledger) -> list[int]:
    """Sampled items that had a label already were picked for being hard, and are in at once.

    While others of their batch are out, only the same share of them may count in an estimate.
    """
    pending, surplus = set(ledger.pending), list[int]()
    for batch in ledger.samples:
        asked = set(batch["asked"])
        earlier = [item for item in batch["items"] if item not in asked]
        share_back = 1 - len(asked & pending) / max(len(asked), 1)
        surplus += earlier[math.ceil(share_back * len(earlier)) :]
    return surplus


def favourite(settings: Settings, ledger: Ledger) -> int | None:
    """The model that labels recommended before the sample began, if there were any."""
    earlier = ledger.before_sampling and ledger.before_sampling["verdict"]
    return settings.models.index(earlier["best"]) if earlier and earlier["labels"] else None


@dataclasses.dataclass(frozen=True, eq=False)
class Gauge:
    """Measures any model on one sample. The intervals of all models hold together."""

    metric: Metric
    pool: Pool
    labels: np.ndarray  # [N] with gaps
    sampled: np.ndarray  # items, in the order drawn
    confidence: float
    favourite: int | None = None
    surplus: Sequence[int] = ()  # sampled items that an estimate leaves out for now

    @classmethod
    def of(cls, metric: Metric, pool: Pool, settings: Settings, ledger: Ledger) -> "Gauge":
        labels, sampled = ledger.label_array(), sampled_items(ledger)
        chosen = favourite(settings, ledger)
        return cls(metric, pool, labels, sampled, settings.confidence, chosen, _surplus(ledger))

    @functools.cached_property
    def answered(self) -> np.ndarray:
        """The sampled items that have a label."""
        return self.sampled[has_label(self.labels[self.sampled])]

    @functools.cached_property
    def _balanced(self) -> np.ndarray:
        """Those that an estimate rests on. An interval takes all, and allows for the missing."""
        kept = self.answered[~np.isin(self.answered, self.surplus)]
        return kept if kept.size else self.answered

    @functools.cached_property
    def is_exact(self) -> bool:
        return bool(has_label(self.labels).all())

    def accuracy(self, model: int) -> Accuracy | None:
        """Clopper and Pearson's interval, widened to cover any answers that are still missing."""
        items = self.answered
        if self.metric.is_numeric or not items.size:
            return None
        from jaxsel.trials.intervals import clopper_pearson  # SciPy is slow to import

        is_right = self.pool.predictions[:, model] == self.labels
        right, unanswered = int(is_right[items].sum()), len(self.sampled) - len(items)
        low, high = clopper_pearson(right, len(items) - right, self._tail(model), unanswered)
        return Accuracy(
            estimate=float(is_right[self._balanced].mean().clip(low, high)),
            low=low,
            high=high,
            labels=len(items),
            unanswered=unanswered,
        )

    def value(self, model: int) -> Value | None:
        """Its value under the metric, or None if the sample is too small to give one."""
        if self.is_exact:
            everything = self._items(model, np.arange(len(self.labels)))
            return Value(estimate=self._estimate(everything), labels=len(self.labels))
        if self.metric.resolution:  # it counts right answers, which has an exact interval
            found = self.accuracy(model)
            return Value(**vars(found)) if found else None
        if not self._is_enough:
            return None
        seen, unanswered = self._items(model, self.answered), len(self.sampled) - len(self.answered)
        low, high = bootstrap.interval(
            self.metric, seen, self._conceivable(model), unanswered, self._tail(model)
        )
        if self.metric.is_loss:
            low, high = max(-high, 0.0), -low
        else:
            unknown = self._share_of_unseen_classes(model)
            low, high = max(low, 0.0) * (1 - unknown), min(high + unknown * (1 - high), 1.0)
        estimate = self._estimate(self._items(model, self._balanced))
        return Value(
            estimate=estimate,
            low=min(low, estimate),
            high=max(high, estimate),
            labels=len(self.answered),
            unanswered=unanswered,
            is_approximate=True,
        )

    def _estimate(self, items: bootstrap.Items) -> float:
        """A loss is given as people know it, without its minus sign."""
        value = self.metric.value(self.metric.totals(items.outputs, items.labels))
        return float(f"{abs(value[0]):.14g}")

    def _items(
        self, model: int, items: np.ndarray, labels: np.ndarray | None = None
    ) -> bootstrap.Items:
        """One model's outputs on these items, with their true labels unless others are given."""
        cells, pool = (items[:, None], [model]), self.pool
        part = Pool(
            predictions=pool.predictions[cells],
            groups=pool.groups[cells],
            num_classes=pool.num_classes,
            probabilities=None if pool.probabilities is None else pool.probabilities[cells],
        )
        labels = self.labels[items] if labels is None else labels
        return bootstrap.Items(self.metric.outputs(part), labels)

    def _conceivable(self, model: int) -> bootstrap.Items:
        """Items that the sample may have missed: some that the model gets right, and some wrong."""
        said = self.pool.predictions[:, model]
        if self.metric.is_numeric:
            # Errors have no bound. Where the model strays from the others, it may be that far off.
            seen = abs(said - self.labels)[self.answered].max()
            error = max(_UNSEEN_ERROR * seen, abs(said - self._consensus).max())
            return self._items(model, np.zeros(2, int), said[0] + np.array([0, error]))
        rng = np.random.default_rng(0)
        # One item of each predicted class comes first, so that a rare class is among them.
        _, firsts = np.unique(said, return_index=True)
        items = np.r_[firsts, rng.integers(len(said), size=_CONCEIVABLE)]
        any_class = rng.integers(self.pool.num_classes, size=len(items))
        return self._items(model, np.r_[items, items], np.r_[said[items].clip(min=0), any_class])

    @functools.cached_property
    def _consensus(self) -> np.ndarray:
        return np.median(self.pool.predictions, axis=1)

    @property
    def _is_enough(self) -> bool:
        labels = self.labels[self.answered]
        if self.metric.positive is not None:
            return bool(0 < (labels == self.metric.positive).sum() < len(labels))
        return len(labels) >= (_LABELS_PER_CLASS * self.pool.num_classes if self._by_class else 2)

    @property
    def _by_class(self) -> bool:
        """Whether the metric is a mean over the classes."""
        nothing = self._items(0, np.zeros(0, int))
        statistics = self.metric.statistics(nothing.outputs, nothing.labels[:, None])
        return any(statistic.of_class is not None for statistic in statistics.values())

    def _share_of_unseen_classes(self, model: int) -> float:
        """Of a mean over the classes, the share about which the sample says nothing."""
        if not self._by_class:
            return 0.0
        known = np.setdiff1d(np.r_[self.pool.predictions[:, model], self.labels], MISSING)
        return 1 - len(np.unique(self.labels[self.answered])) / len(known)

    def _tail(self, model: int) -> float:
        """The error rate of each end of the model's interval.

        The sample's own labels may have made this model the winner, and then they flatter it. So
        every distinct model gets a share that was fixed before the sample. Most of it goes to the
        model that earlier labels recommended, if there were any.
        """
        original_of, tail = self._original_of, (1 - self.confidence) / 2
        distinct = int(original_of.max()) + 1
        if distinct == 1 or self.favourite is None:
            return tail * (1 / distinct)
        if original_of[model] == original_of[self.favourite]:
            return tail * _FAVOURITES_SHARE
        return tail * ((1 - _FAVOURITES_SHARE) / (distinct - 1))

    @functools.cached_property
    def _original_of(self) -> np.ndarray:
        """[K] A number that models share if their outputs are the same."""
        outputs = self.pool.predictions
        if "probabilities" in self.metric.needs and self.pool.probabilities is not None:
            outputs = self.pool.probabilities
        return distinct_rows(outputs.swapaxes(0, 1).reshape(outputs.shape[1], -1))[1]
