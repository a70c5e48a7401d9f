"""The models' values, from a sample of their own: the chosen items are the hard ones."""

import abc
import dataclasses
import functools
import math

import numpy as np

from jaxsel.core.ranges import Range
from jaxsel.core.status import Value
from jaxsel.data.pool import MISSING, Pool, distinct_rows, has_label
from jaxsel.kinds.scorecard import LEAST_DOUBT, Basis, Breakdown, Scorecard, Stakes
from jaxsel.kinds.shared import bootstrap, weighted_sample
from jaxsel.kinds.shared.weighted_sample import Foreseen, Guess

_FAVOURITES_SHARE = 0.8
_LABELS_PER_CLASS = 5  # with fewer, a mean over the classes is too biased to show
_FEWEST_WEIGHTED = 30  # labels, since that interval rests on their own spread
_MOST_VOTERS = 32
_MOST_TRIED = 10  # classes; among more, only the two models' predictions are tried


Group = tuple[str, np.ndarray]
"""A name, and which of some items belong to it."""


class LabelScorecard(Scorecard):
    """Measures any model on one sample. The intervals of all models hold together."""

    takes_sample = True

    @abc.abstractmethod
    def _conceivable(self, model: int) -> bootstrap.Items:
        """Items that the sample may have missed: some that the model gets right, and some wrong."""

    @abc.abstractmethod
    def _doubt(self, said: np.ndarray, given: np.ndarray) -> np.ndarray:
        """[n] From 0 to 1, how far the predictions [n, K] speak against the labels [n]."""

    @abc.abstractmethod
    def _by_group(self, basis: Basis, said: np.ndarray, given: np.ndarray) -> Breakdown | None:
        """From two models' predictions [n, 2] and the labels [n]."""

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
        return bool(has_label(self.labels).all()) and self.metric.scope == "pool"

    @functools.cached_property
    def _is_weighted(self) -> bool:
        return self.weighted is not None and len(self.weighted.items) > len(self.sampled)

    @functools.cached_property
    def _measured(self) -> np.ndarray:
        """The labelled items of the sample that is used."""
        if not (self.weighted and self._is_weighted):
            return self.answered
        return self.weighted.items[has_label(self.labels[self.weighted.items])]

    def value(self, model: int, finals: np.ndarray | None = None) -> Value | None:
        """Its value under the metric, from the larger sample. None if that is too small."""
        if self.is_exact:
            everything = self._items(model, np.arange(len(self.labels)))
            return Value(estimate=self._estimate(everything), labels=len(self.labels))
        if self._is_weighted:
            return self._from_weighted_sample(model) if self._is_enough else None
        if not (found := self._from_uniform_sample(model)) or self.metric.scope == "pool":
            return found
        # It is a sample of the population too, but for items that come from the same group.
        assert found.low is not None and found.high is not None
        stretch = math.sqrt(1 + (self.group_size - 1) * found.labels / len(self.labels))
        ends = (Range(found.low, found.high) - found.estimate) * stretch + found.estimate
        ends = ends.clip(0, np.inf if self.metric.is_negated() else 1)
        return dataclasses.replace(found, low=float(ends.least), high=float(ends.most))

    def weights(self, model: int) -> np.ndarray:
        return self._foreseen(model).weights

    def _from_uniform_sample(self, model: int) -> Value | None:
        if self.metric.name == "accuracy":  # which has an exact interval
            found = self.accuracy(model)
            return Value(**vars(found)) if found else None
        if not self._is_enough:
            return None
        seen, unanswered = self._items(model, self.answered), len(self.sampled) - len(self.answered)
        ends = bootstrap.interval(
            self.metric, seen, self._conceivable(model), unanswered, self._tail(model)
        )
        estimate = self._estimate(self._items(model, self._balanced))
        return self._approximate(model, estimate, Range(*ends), len(self.answered), unanswered)

    def _from_weighted_sample(self, model: int) -> Value:
        assert self.weighted
        value, ends = weighted_sample.estimate(
            self.metric,
            self._items(model, np.arange(len(self.labels))),
            self.weighted,
            self._foreseen(model),
            self._conceivable(model),
            self._tail(model),
            luck=self.group_size if self.metric.scope == "population" else 0,
        )
        estimate = max(-value, 0.0) if self.metric.is_negated() else min(max(value, 0.0), 1.0)
        unanswered = int((~has_label(self.labels[self.weighted.items])).sum())
        found = self._approximate(model, estimate, ends, len(self._measured), unanswered)
        return dataclasses.replace(found, is_weighted=True)

    def _approximate(
        self, model: int, estimate: float, ends: Range, labels: int, unanswered: int
    ) -> Value:
        if self.metric.is_negated():
            low, high = max(-ends.most, 0.0), -ends.least
        else:
            unknown = self._share_of_unseen_classes(model)
            low = max(ends.least, 0.0) * (1 - unknown)
            high = min(ends.most + unknown * (1 - ends.most), 1.0)
        return Value(
            estimate=estimate,
            low=min(float(low), estimate),
            high=max(float(high), estimate),
            labels=labels,
            unanswered=unanswered,
            is_approximate=True,
        )

    def _foreseen(self, model: int) -> Foreseen:
        """Weak models vote too. The best ones alone would often all be wrong together."""
        num_models = self.pool.predictions.shape[1]
        voters = list(range(0, num_models, -(-num_models // _MOST_VOTERS)))
        outputs = self._items(model, np.arange(len(self.labels))).outputs
        return Foreseen.of(self.metric, outputs, self._guesses(voters))

    def _guesses(self, voters: list[int]) -> list[Guess]:
        """Each voter's prediction is as likely as the others' to be the label."""
        chances, votes = np.full(len(self.labels), 1 / len(voters)), self.pool.predictions.T[voters]
        return [Guess(np.where(has_label(said), said, 0), chances) for said in votes]

    def stakes(self, outputs: np.ndarray, model: int, rival: int) -> Stakes:
        metric, items = self.metric, np.flatnonzero(has_label(self.labels))
        given, said, outputs = self.labels[items], self.pool.predictions[items], outputs[items]

        def values_if(other: np.ndarray, of_model: int) -> np.ndarray:
            """[n] A model's value on the labelled items, if each alone had the other label."""
            now, then = (
                bootstrap.totals_by_group(
                    metric, bootstrap.Items(outputs[:, [of_model]], each), len(items)
                )
                for each in (given, other)
            )
            return metric.value({key: now[key].sum(axis=0) - now[key] + then[key] for key in now})

        others = [given, *self._other_labels(items, [rival, model])]
        leads = np.stack([values_if(other, model) - values_if(other, rival) for other in others])
        worst = np.stack(others)[leads.argmin(axis=0), np.arange(len(items))]
        if metric.is_loss:  # so that the rounding below does not depend on its unit
            leads /= abs(values_if(given, model)).max(initial=0) or 1
        # Labels on both sides count. To review only the leader's wins would tilt the verdict.
        worth = np.ptp(leads, axis=0).round(12) * (self._doubt(said, given) + LEAST_DOUBT)
        return Stakes(items, worst, (leads[0] - leads.min(axis=0)).round(12), worth)

    def _other_labels(self, items: np.ndarray, models: list[int]) -> list[np.ndarray]:
        """Each [n]: labels that these items might have had, such as these models' predictions."""
        given, num_classes = self.labels[items], self.metric.num_classes
        said = self.pool.predictions[items].T[models]
        classes = range(num_classes if num_classes <= _MOST_TRIED else 0)
        others = [np.where(has_label(own), own, given) for own in said]
        return others + [np.full_like(given, label) for label in classes]

    def breakdown(self, pair: list[int]) -> Breakdown | None:
        """On picked items it gives counts alone, which nobody takes for a measured rate."""
        basis: Basis = "pool" if self.is_exact else "sample" if self.answered.size else "picked"
        items = self.answered if basis == "sample" else np.flatnonzero(has_label(self.labels))
        if basis == "picked" and len(pair) < 2:
            return None
        return self._by_group(basis, self.pool.predictions[items][:, pair], self.labels[items])

    def _estimate(self, items: bootstrap.Items) -> float:
        """A loss is given as people know it, without its minus sign."""
        value = self.metric.value(self.metric.totals(items.outputs, items.labels))
        return float(f"{abs(value[0]) if self.metric.is_negated() else value[0]:.14g}")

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

    @property
    def _is_enough(self) -> bool:
        labels = self.labels[self._measured]
        if self.weighted and self._is_weighted:
            is_drawn = has_label(self.labels[self.weighted.items]) & (self.weighted.chances < 1)
            if is_drawn.sum() < _FEWEST_WEIGHTED and len(self.weighted.items) < len(self.labels):
                return False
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
        return 1 - len(np.unique(self.labels[self._measured])) / len(known)

    def _tail(self, model: int) -> float:
        """The error rate of each end of the model's interval.

        The sample's own labels may have made this model the winner, and then they flatter it. So
        every distinct model gets a share that was fixed before the sample. Most of it goes to the
        model that earlier labels recommended, if there were any.
        """
        original_of, tail = self._original_of, (1 - self.confidence) / 2
        distinct = int(original_of.max()) + 1
        favourite = self.weighted.model if self.weighted and self._is_weighted else self.favourite
        if distinct == 1 or favourite is None:
            return tail * (1 / distinct)
        if original_of[model] == original_of[favourite]:
            return tail * _FAVOURITES_SHARE
        return tail * ((1 - _FAVOURITES_SHARE) / (distinct - 1))

    @functools.cached_property
    def _original_of(self) -> np.ndarray:
        """[K] A number that models share if their outputs are the same."""
        outputs = self.pool.predictions
        if "probabilities" in self.metric.needs and self.pool.probabilities is not None:
            outputs = self.pool.probabilities
        return distinct_rows(outputs.swapaxes(0, 1).reshape(outputs.shape[1], -1))[1]
